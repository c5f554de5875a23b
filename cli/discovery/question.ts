// These functions turn the flags of `chandler query` into a Discovery's spec.
import type { Question } from "../../registry/discovery/question.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../../registry/generic/names.ts";
import type { ConnectionFlags } from "../connection.ts";
import { inFlagTerms } from "../requests.ts";
import { parseSelector } from "./selector-text.ts";

export type Pair = [key: string, value: string];

export interface QueryFlags extends ConnectionFlags {
  reference?: string[];
  component?: string[];
  resource?: string[];
  referenceExpression?: string;
  componentExpression?: string;
  resourceExpression?: string;
  field?: Pair[];
  byResource?: Pair[];
  byComponent?: Pair[];
  extract?: string;
  name?: string;
  output: string;
}

export const discoveryApiVersion = "discovery.chandler.dev/v1alpha1";

export const flagOfField: Record<string, string> = {
  componentRef: "the Component's name",
  ...Object.fromEntries(
    ["reference", "component", "resource"].flatMap((name) => [
      [`${name}Selector`, `--${name}`],
      [`${name}Selector.expression`, `--${name}-expression`],
    ]),
  ),
  discoveryFields: "--field",
  "extract.byResources": "--by-resource",
  "extract.byComponents": "--by-component",
  "extract.expression": "--extract",
};

export function buildQuestion(name: string, flags: QueryFlags): Question {
  const extract = {
    byResources: buildColumns(flags.byResource),
    byComponents: buildColumns(flags.byComponent),
    expression: flags.extract,
  };
  return {
    componentRef: { name },
    referenceSelector: parseSelector("--reference", flags.reference, flags.referenceExpression),
    componentSelector: parseSelector("--component", flags.component, flags.componentExpression),
    resourceSelector: parseSelector("--resource", flags.resource, flags.resourceExpression),
    discoveryFields: buildColumns(flags.field && withKeys(flags.field)),
    extract: Object.values(extract).some((value) => value !== undefined) ? extract : undefined,
  };
}

/** A path without a key goes by its last word, or whole if another column has that word. */
function withKeys(fields: Pair[]): Pair[] {
  const short = fields.map(([key, path]) => key || path.replace(/.*\./, ""));
  return fields.map(([key, path], index) => {
    const word = short[index] ?? path;
    return [key || (short.indexOf(word) === short.lastIndexOf(word) ? word : path), path];
  });
}

function buildColumns(pairs: Pair[] | undefined): Record<string, string> | undefined {
  const twice = pairs?.find(([key], index) => pairs.findIndex(([other]) => other === key) < index);
  if (twice) throw new Error(`two columns are named ${twice[0]}`);
  return pairs && Object.fromEntries(pairs);
}

export function checkNamespace(namespace: string): void {
  const problem = dnsLabelProblem(namespace);
  if (problem) throw new Error(`the namespace "${namespace}" ${problem}`);
}

/** No server sees this manifest, so it is checked here by the server's rules. */
export async function buildDiscovery(spec: Question, { name, namespace }: QueryFlags): Promise<object> {
  // The schema library is slow to load, and only this output needs it.
  const { questionCauses } = await import("../../registry/discovery/question.ts");
  const [cause] = questionCauses(spec);
  if (cause) throw new Error(inFlagTerms(`${cause.field}: ${cause.message}`, flagOfField));
  const nameProblem = name !== undefined && dnsSubdomainProblem(name);
  if (nameProblem) throw new Error(`--name: "${name}" ${nameProblem}`);
  if (namespace) checkNamespace(namespace);
  return {
    apiVersion: discoveryApiVersion,
    kind: "Discovery",
    metadata: { name: name ?? spec.componentRef.name, namespace },
    spec,
  };
}

// Webhooks, policies and bindings choose their writes with the same rules and selectors.
import { apiVersionName } from "../generic/kind.ts";
import { type LabelSelector, selects } from "../generic/selectors/label-selector.ts";
import { type Attributes, operationOf, subjectOf } from "../generic/writes/admission.ts";
import type { Namespaces } from "./namespaces.ts";

export interface Rule {
  operations?: string[];
  apiGroups?: string[];
  apiVersions?: string[];
  resources?: string[];
  scope?: string;
  /** Only the rules of policies and bindings have names. */
  resourceNames?: string[];
}

export interface Selectors {
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

export interface MatchResources extends Selectors {
  resourceRules?: Rule[];
  excludeResourceRules?: Rule[];
}

/** `matchesRule` gives the same answer for all writes with the same key. */
export function ruleKey(write: Attributes): string {
  const { kind, options } = write;
  return `${operationOf(write)} ${kind.group} ${kind.plural} ${options.writer?.subresource ?? ""}`;
}

/** Ignores the rule's `resourceNames`. */
export function matchesRule(rule: Rule, write: Attributes): boolean {
  const { kind, options } = write;
  const has = (names: string[] | undefined, name: string): boolean =>
    names?.some((other) => other === "*" || other === name) ?? false;
  return (
    has(rule.operations, operationOf(write)) &&
    has(rule.apiGroups, kind.group) &&
    has(rule.apiVersions, apiVersionName) &&
    has([rule.scope ?? "*"], kind.namespaced ? "Namespaced" : "Cluster") &&
    (rule.resources ?? []).some((pattern) => {
      const [resource = "", subresource = ""] = pattern.split("/");
      return has([resource], kind.plural) && has([subresource], options.writer?.subresource ?? "");
    })
  );
}

export async function matchesSelectors(
  { objectSelector = {}, namespaceSelector = {} }: Selectors,
  write: Attributes,
  namespaces: Namespaces,
): Promise<boolean> {
  const { namespace } = subjectOf(write);
  return (
    [write.object, write.old].some((object) => object && selects(objectSelector, object.metadata.labels)) &&
    (!namespace || selects(namespaceSelector, (await namespaces.find(namespace))?.metadata.labels))
  );
}

/** Without `resourceRules`, every resource that is not excluded matches. */
export async function matchesResources(
  match: MatchResources,
  write: Attributes,
  namespaces: Namespaces,
): Promise<boolean> {
  const { resourceRules = [], excludeResourceRules = [] } = match;
  const names = (rule: Rule): boolean =>
    matchesRule(rule, write) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(subjectOf(write).name));
  return (
    (resourceRules.length === 0 || resourceRules.some(names)) &&
    !excludeResourceRules.some(names) &&
    matchesSelectors(match, write, namespaces)
  );
}

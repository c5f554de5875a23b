import type { Problem } from "../../lib/errors/reason-error.ts";
import { isJsonObject, type JsonObject, member } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { shorten } from "../../lib/text/shorten.ts";
import { ageColumn, type DetailTable, type Row, type ViewKind, viewKind } from "../generic/kind.ts";
import { answerFields, encodeAnswer, encodeBrief, notReadyError, observedGeneration } from "./answer.ts";
import { components } from "./component.ts";
import { discoveries } from "./discovery.ts";
import type { DiscoveryEvaluator } from "./evaluator.ts";
import { discoveryGroupName } from "./polled-fields.ts";

export function discoveryResults(evaluator: DiscoveryEvaluator): ViewKind {
  /** A watch asks for a row as it was and then as it is. Given the same row twice, it need not compare them. */
  let latest: { inputs: string; row: Row } | undefined;
  return viewKind({
    group: discoveryGroupName,
    kind: "DiscoveryResult",
    plural: "discoveryresults",
    shortNames: ["dres"],
    namespaced: true,
    description: "The current answer to the Discovery of the same name, computed when it is read. Read-only.",
    properties: { observedGeneration, ...answerFields },
    columns: [
      { name: "Component", description: "The root of the graph.", value: ({ component }) => component?.name },
      { name: "Version", description: "The root's version.", value: ({ component }) => component?.version },
      {
        name: "Results",
        type: "integer",
        description: "The number of results.",
        value: ({ total }) => total,
      },
      { name: "Error", description: "Why there is no answer.", value: ({ error }) => error?.reason ?? "" },
      ageColumn,
      {
        name: "Unresolved",
        type: "integer",
        wide: true,
        description: "The number of missing components.",
        value: ({ unresolved }) => unresolved?.length,
      },
      {
        name: "Message",
        wide: true,
        description: "The error in full.",
        value: ({ error }) => error?.message ?? "",
      },
    ],
    detailTable: ({ results, error }) => (results ? resultsTable(results) : errorTable(error)),
    source: discoveries,
    inputs: [
      {
        kind: components,
        bearsOn: (component, { spec }) => component.metadata.name === spec.componentRef.name,
      },
    ],
    rows({ metadata: { namespace = "", name, uid, labels, generation }, spec }, reader) {
      const component = reader.get(components, namespace, spec.componentRef.name);
      const { graph, component: root } = component?.status ?? {};
      const source = notReadyError("", component) ?? [
        graph?.digest,
        root?.component,
        root?.version,
        root?.digest,
      ];
      const inputs = JSON.stringify([uid, generation, labels, source]);
      if (latest?.inputs === inputs) return [latest.row];
      const head = { observedGeneration: generation };
      const row: Row = {
        name,
        labels,
        body: async (signal) => encodeAnswer(head, await evaluator.answer(spec, component, signal)),
        brief: async (signal) => encodeBrief(head, await evaluator.answer(spec, component, signal)),
      };
      latest = { inputs, row };
      return [row];
    },
  });
}

const maxColumns = 64;
const maxCellLength = 256;

function errorTable(error: Problem | undefined): DetailTable {
  const columns = [
    { name: "Error", description: "Why there is no answer." },
    { name: "Message", description: "The error in full." },
  ];
  return { columns, rows: [[error?.reason, error?.message]] };
}

function resultsTable(results: JsonObject[]): DetailTable {
  // Without a row, a watch could not show that the results have become empty.
  if (results.length === 0)
    return {
      columns: [{ name: "Results", type: "integer", description: "The number of results." }],
      rows: [[0]],
    };
  const rows = results.map((result) =>
    valueAt(result, "meta.schemaVersion") && isJsonObject(result.component)
      ? summarizeComponent(result.component)
      : result,
  );
  const keys = [...new Set(rows.flatMap((row) => Object.keys(row)))].slice(0, maxColumns);
  return {
    columns: keys.map((name) => ({ name, description: "A field of the result." })),
    rows: rows.map((row) => keys.map((key) => formatCell(member(row, key)))),
  };
}

function summarizeComponent({ name, version, resources }: JsonObject): JsonObject {
  return { component: name, version, resources: Array.isArray(resources) ? resources.length : undefined };
}

function formatCell(value: unknown): string | undefined {
  if (value === undefined || typeof value === "string") return value;
  return shorten(JSON.stringify(value), maxCellLength);
}

import { readFileSync } from "node:fs";
import { LRUCache } from "lru-cache";
import type { UnresolvedComponent } from "../../../artifacts/formats/ocm/types.ts";
import { Budget, type BudgetLimits } from "../../../lib/cel/budget.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { serveTasks } from "../../../lib/threads/serve-tasks.ts";
import { decodeGraph, type Graph } from "../graph-file.ts";
import type { Question } from "../question.ts";
import { project } from "./project.ts";
import { selectNodes } from "./select.ts";

export interface EvaluationInput {
  /** The file is in the content store, so it never changes. */
  graphFile: string;
  namespace: string;
  question: Question;
}

export interface Evaluation {
  /** The results are JSON objects with commas between them. */
  results: string;
  /** Each offset says where one result ends in `results`. */
  ends: Uint32Array;
  unresolved: UnresolvedComponent[];
}

type SizedGraph = Graph & { size: number };

const largestQuickAnswer = 32 * 2 ** 20;

const graphs = new LRUCache<string, SizedGraph>({ max: 64, maxSize: 128 * 2 ** 20 });

function loadGraph({ graphFile, namespace }: EvaluationInput): SizedGraph {
  const key = `${namespace} ${graphFile}`;
  const known = graphs.get(key);
  if (known) return known;
  const text = readFileSync(graphFile, "utf8");
  try {
    const graph = { size: text.length, ...decodeGraph(text, namespace) };
    graphs.set(key, graph, { size: graph.size });
    return graph;
  } catch {
    // The file may be anyone's, and a parser's message would quote it.
    throw new ReasonError(
      "ComponentNotResolved",
      `the Component's status names no graph of the namespace ${namespace}`,
    );
  }
}

/** Encodes a row member by member, so that one which repeats a large value is refused before it is built. */
function encodeRow(row: object, output: Budget): string {
  if (isSmall(row)) {
    const json = JSON.stringify(row);
    output.chargeOutput(Buffer.byteLength(json) - 1);
    return json;
  }
  const members = Object.entries(row)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      const json = `${JSON.stringify(key)}:${JSON.stringify(value)}`;
      output.chargeOutput(Buffer.byteLength(json) + 1);
      return json;
    });
  return `{${members.join(",")}}`;
}

/** The usual row is small enough to be written in one step, and charged afterwards. */
function isSmall(row: object): boolean {
  return Object.values(row).every((value) =>
    typeof value === "string" ? value.length < 1024 : typeof value !== "object",
  );
}

serveTasks({
  evaluate({ input, limits }: { input: EvaluationInput; limits: BudgetLimits }): Evaluation {
    const { nodes, unresolved, size } = loadGraph(input);
    // An answer no larger than its graph costs no more than reading that did, so it needs no second attempt.
    const outputBytes = Math.max(limits.outputBytes, Math.min(size, largestQuickAnswer));
    // Expressions pay for their values too, which must not count twice.
    const [budget, output] = [new Budget({ ...limits, outputBytes }), new Budget({ ...limits, outputBytes })];
    const rows = project(selectNodes(nodes, input.question, budget), input.question, budget);
    const results = Array.from(rows, (row) => encodeRow(row, output));
    let end = -1;
    const ends = Uint32Array.from(results, (json) => (end += 1 + json.length));
    return { results: results.join(","), ends, unresolved };
  },
});

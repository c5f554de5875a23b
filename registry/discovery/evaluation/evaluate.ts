import { Budget, type BudgetLimits } from "../../../lib/cel/budget.ts";
import type { Graph } from "../graph-file.ts";
import type { Criteria } from "../question.ts";
import { compileProjection, evaluateList } from "./project.ts";
import { type EncodedRows, RowWriter } from "./rows.ts";
import { compileResourceFilter, selectNodes } from "./select.ts";

export interface Rows extends EncodedRows {
  /**
   * For each node of the graph in result order, this has the number of its first row and of the row after its
   * last, or -1 twice if it is not selected. Only rows that another question may reuse have spans.
   */
  spans?: Int32Array;
}

/** EarlierRows describe the answer to a question that differed only in which components it selected. */
export type EarlierRows = Required<Pick<Rows, "ends" | "spans">>;

export function evaluate(
  graph: Graph,
  criteria: Criteria,
  limits: BudgetLimits,
  earlier?: EarlierRows,
): Rows {
  // Expressions pay for their values too, so the rows have a budget of their own.
  const [budget, writer] = [new Budget(limits), new RowWriter(limits)];
  const selected = selectNodes(graph, criteria, budget);
  const filter = compileResourceFilter(criteria, budget);
  const { resourceSelector, extract } = criteria;
  if (extract?.expression !== undefined) {
    const nodes = Array.from(selected, ([, node]) => filter(node));
    for (const row of evaluateList(graph, nodes, extract.expression, budget)) writer.add(row);
    return writer.finish();
  }
  const project = compileProjection(graph, criteria, budget);
  const spans = new Int32Array(2 * graph.nodes.length).fill(-1);
  // These rows of the earlier answer are due next. They wait, so that neighbours become one run.
  let [first, end] = [0, 0];
  for (const [position, node] of selected) {
    const reused = earlier?.spans[2 * position] ?? -1;
    spans[2 * position] = writer.count + end - first;
    if (earlier && reused !== end) {
      writer.reuse(earlier.ends, first, end);
      first = end = Math.max(reused, 0);
    }
    if (earlier && reused >= 0) end = earlier.spans[2 * position + 1] as number;
    else for (const row of project(filter(node))) writer.add(row);
    spans[2 * position + 1] = writer.count + end - first;
  }
  if (earlier) writer.reuse(earlier.ends, first, end);
  // Rows that CEL has a part in are never reused, or a question's cost would depend on earlier questions.
  return extract || resourceSelector?.expression ? writer.finish() : { ...writer.finish(), spans };
}

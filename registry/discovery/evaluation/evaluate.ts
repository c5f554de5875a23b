// Many Discoveries on one graph ask for the same fields of different components. A component's rows do not
// depend on which others are selected, so a question copies those that an earlier one has encoded.
import { LRUCache } from "lru-cache";
import { Budget, type BudgetLimits } from "../../../lib/cel/budget.ts";
import { memoryShare } from "../../../lib/memory/limit.ts";
import type { Graph, StoredNode } from "../graph-file.ts";
import type { Criteria } from "../question.ts";
import { compileProjection, evaluateList } from "./project.ts";
import { type EncodedRows, RowWriter } from "./rows.ts";
import { compileResourceFilter, selectNodes } from "./select.ts";

/** A Span is a run of rows, from `first` up to `end`. */
interface Span {
  first: number;
  end: number;
}

interface EarlierAnswer extends EncodedRows {
  spans: Map<StoredNode, Span>;
}

/** A span and its node take about this many bytes. */
const spanBytes = 400;

const earlierAnswers = new LRUCache<string, EarlierAnswer>({
  maxSize: Math.floor(memoryShare("descriptors") / 2),
});

/** `graphKey` must be the same only for graphs of the same content. */
export function evaluate(
  graph: Graph,
  graphKey: string,
  criteria: Criteria,
  limits: BudgetLimits,
): EncodedRows {
  // Expressions pay for their values too, so the rows have a budget of their own.
  const [budget, writer] = [new Budget(limits), new RowWriter(limits)];
  const nodes = selectNodes(graph, criteria, budget);
  const filter = compileResourceFilter(criteria, budget);
  const { resourceSelector, discoveryFields, extract } = criteria;
  if (extract?.expression !== undefined) {
    for (const row of evaluateList(graph, Array.from(nodes, filter), extract.expression, budget))
      writer.add(row);
    return writer.finish();
  }
  const project = compileProjection(graph, criteria, budget);
  const addRows = (node: StoredNode): void => {
    for (const row of project(filter(node))) writer.add(row);
  };
  // Rows that CEL has a part in are never reused, or a question's cost would depend on earlier questions.
  if (extract || resourceSelector?.expression) {
    for (const node of nodes) addRows(node);
    return writer.finish();
  }
  return writeReusing(JSON.stringify([graphKey, resourceSelector, discoveryFields]), nodes, writer, addRows);
}

function writeReusing(
  key: string,
  nodes: Iterable<StoredNode>,
  writer: RowWriter,
  addRows: (node: StoredNode) => void,
): EncodedRows {
  const earlier = earlierAnswers.get(key);
  const selected: StoredNode[] = [];
  const ends: number[] = [];
  let encoded = 0;
  // Neighbouring spans are copied as one.
  let run: Span = { first: 0, end: 0 };
  const copyRun = (next: number): void => {
    if (earlier) writer.copy(earlier, run.first, run.end);
    run = { first: next, end: next };
  };
  for (const node of nodes) {
    const span = earlier?.spans.get(node);
    if (span?.first !== run.end) copyRun(span?.first ?? 0);
    if (span) run.end = span.end;
    else {
      addRows(node);
      encoded++;
    }
    selected.push(node);
    ends.push(writer.count + run.end - run.first);
  }
  copyRun(0);
  const rows = writer.finish();
  const size = key.length + rows.results.length + rows.ends.byteLength + spanBytes * selected.length;
  // The answer is handed to another thread, so the cache needs a copy. That is worth it if most of it is new.
  if (encoded > selected.length / 2 && size <= earlierAnswers.maxSize) {
    const spans = new Map(
      selected.map((node, at) => [node, { first: ends[at - 1] ?? 0, end: ends[at] ?? 0 }]),
    );
    earlierAnswers.set(key, { results: rows.results.slice(), ends: rows.ends, spans }, { size });
  }
  return rows;
}

import type { UnresolvedComponent } from "../../../artifacts/formats/ocm/types.ts";
import type { BudgetLimits } from "../../../lib/cel/budget.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import type { TaskContext } from "../../../lib/threads/protocol.ts";
import { serveTasks } from "../../../lib/threads/serve-tasks.ts";
import { openGraph } from "../graph-file.ts";
import type { Criteria } from "../question.ts";
import { type EarlierRows, evaluate, type Rows } from "./evaluate.ts";

export interface EvaluationInput {
  /** The file is in the content store, so it never changes. */
  graphFile: string;
  namespace: string;
  question: Criteria;
  /** The rows of this answer need not be encoded again. */
  earlier?: EarlierRows;
  /** An answer of this size needs no second attempt, whatever the limits say. */
  quickAnswerBytes: number;
}

export interface Evaluated extends Rows {
  unresolved: UnresolvedComponent[];
}

serveTasks({
  async evaluate(
    { input, limits }: { input: EvaluationInput; limits: BudgetLimits },
    { handOver }: TaskContext,
  ): Promise<Evaluated> {
    const { graphFile, namespace, question, earlier, quickAnswerBytes } = input;
    const graph = await openGraph(graphFile, namespace);
    if (!graph)
      throw new ReasonError(
        "ComponentNotResolved",
        `the Component's status names no graph of the namespace ${namespace}`,
      );
    const allowed = { ...limits, outputBytes: Math.max(limits.outputBytes, quickAnswerBytes) };
    const rows = evaluate(graph, question, allowed, earlier);
    handOver([rows.encoded]);
    return { ...rows, unresolved: graph.unresolved };
  },
});

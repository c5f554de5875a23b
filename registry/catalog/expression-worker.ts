import { splitLines } from "../../artifacts/sources/fbc/lines.ts";
import { Budget, type BudgetLimits } from "../../lib/cel/budget.ts";
import { FieldExpression } from "../../lib/cel/field-expression.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";

export interface ExpressionInput {
  expression: string;
  /** The CatalogBundle specs are sent as lines of JSON, so that only one is parsed at a time. */
  bundles: Uint8Array;
}

serveTasks({
  evaluate({ input, limits }: { input: ExpressionInput; limits: BudgetLimits }): boolean[] {
    const expression = new FieldExpression(
      "evaluation failed",
      input.expression,
      ["bundle"],
      "ExpressionFailed",
    );
    const budget = new Budget(limits);
    const { buffer, byteOffset, length } = input.bundles;
    return Array.from(splitLines(Buffer.from(buffer, byteOffset, length)), (line) =>
      expression.holds({ bundle: JSON.parse(line.toString()) }, budget),
    );
  },
});

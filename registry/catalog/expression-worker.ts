import { Budget, type BudgetLimits } from "../../lib/cel/budget.ts";
import { FieldExpression } from "../../lib/cel/field-expression.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";

export interface ExpressionInput {
  expression: string;
  /** The CatalogBundle specs are sent as a JSON array, which crosses threads faster than objects do. */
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
    return (JSON.parse(new TextDecoder().decode(input.bundles)) as unknown[]).map((bundle) =>
      expression.holds({ bundle }, budget),
    );
  },
});

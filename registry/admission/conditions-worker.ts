import { Budget, type BudgetLimits } from "../../lib/cel/budget.ts";
import { compileExpression, type Expression } from "../../lib/cel/compile.ts";
import { BudgetError, ExpressionError } from "../../lib/cel/errors.ts";
import { kubernetesDialect } from "../../lib/cel/kubernetes/dialect.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import { authorizerFunctions, buildAuthorizer, UnknownDecision } from "./authorizer-functions.ts";
import type { ConditionsInput, ConditionsOutcome } from "./match-conditions.ts";

const variables = ["object", "oldObject", "request", "authorizer"];

serveTasks({
  evaluate({ input, limits }: { input: ConditionsInput; limits: BudgetLimits }): ConditionsOutcome {
    const bindings = {
      ...(JSON.parse(input.bindings) as object),
      authorizer: buildAuthorizer(input.requestResource, input.decisions),
    };
    const budget = new Budget(limits);
    const outcome: ConditionsOutcome = { isMatch: true, errors: [], unsupported: [] };
    for (const { name, expression: source } of input.conditions) {
      let expression: Expression | undefined;
      try {
        expression = compileExpression(source, variables, {
          ...kubernetesDialect,
          name: "admission",
          functions: [...kubernetesDialect.functions, ...authorizerFunctions],
        });
        const value = expression.evaluate(bindings, budget);
        if (value === false) return { isMatch: false, errors: [], unsupported: [] };
        if (value !== true) throw new ExpressionError("it must give true or false");
      } catch (error) {
        if (error instanceof UnknownDecision) return { ...outcome, check: error.check };
        if (error instanceof BudgetError || !(error instanceof ExpressionError)) throw error;
        (expression ? outcome.errors : outcome.unsupported).push(
          `match condition "${name}": ${error.message}`,
        );
      }
    }
    return outcome;
  },
});

// A user's CEL is checked when it is written, and evaluated under a budget.
import { LRUCache } from "lru-cache";
import { Budget, maxEvaluationCost } from "./budget.ts";
import { ExpressionError, MissingDataError } from "./errors.ts";
import type { Overload } from "./functions/overload.ts";
import { withStandardLibrary } from "./functions/standard.ts";
import { fromJson, JsonWriter } from "./json.ts";
import { Planner } from "./planner.ts";
import { parseSource } from "./syntax.ts";
import { Optional } from "./values.ts";

export interface Expression {
  /**
   * Takes and returns JSON. A binding must not change once it was used, and an absent binding is null.
   * Throws MissingDataError, BudgetError or a plain ExpressionError.
   */
  evaluate(bindings: Record<string, unknown>, budget: Budget): unknown;
}

const compiled = new LRUCache<string, Expression>({
  max: 1000,
  maxSize: 256 * 1024,
  sizeCalculation: (_, key) => key.length,
});

/** Throws ExpressionError for faults that show without data. Callers keep one `functions` per set of variables. */
export function compileExpression(
  source: string,
  variables: string[],
  functions: readonly Overload[] = [],
): Expression {
  const key = `${variables.join()}\n${source}`;
  const expression = compiled.get(key) ?? build(source, [...variables], functions);
  compiled.set(key, expression);
  return expression;
}

function build(source: string, names: string[], functions: readonly Overload[]): Expression {
  const planner = new Planner(names, new Budget({ cost: maxEvaluationCost, outputBytes: 0 }), functions);
  const run = planner.plan(parseSource(source));
  return {
    evaluate: (bindings, budget) =>
      withStandardLibrary(() => {
        budget.startEvaluation();
        try {
          const result = run({ budget, variables: names.map((name) => fromJson(bindings[name])) });
          if (result instanceof Optional && result.value === undefined)
            throw new MissingDataError("the optional has no value");
          return new JsonWriter(budget).write(result);
        } catch (error) {
          throw error instanceof RangeError
            ? new ExpressionError(`the data is too large or too deep: ${error.message}`)
            : error;
        }
      }),
  };
}

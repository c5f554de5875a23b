// A user's CEL is checked when it is written, and evaluated under a budget.
import { LRUCache } from "lru-cache";
import { Budget, maxEvaluationCost } from "./budget.ts";
import { ExpressionError, MissingDataError } from "./errors.ts";
import type { Overload } from "./functions/overload.ts";
import { withStandardLibrary } from "./functions/standard.ts";
import { fromJson, JsonWriter } from "./json.ts";
import { Planner } from "./planner.ts";
import { parseSource } from "./syntax.ts";
import { Optional, type Value } from "./values.ts";

export interface Expression {
  /**
   * Takes and returns JSON. A binding must not change once it was used, and an absent binding is null.
   * Throws MissingDataError, BudgetError or a plain ExpressionError.
   */
  evaluate(bindings: Record<string, unknown>, budget: Budget): unknown;
  /** Like `evaluate`, on CEL's own values. A binding that is an error fails the expression only if it is read. */
  run(bindings: Record<string, Value | ExpressionError>, budget: Budget): Value;
}

export interface Dialect {
  /** The name keeps the compiled expressions of different dialects apart. */
  name: string;
  /** These functions add to those that every expression has, or replace them. */
  functions: readonly Overload[];
  maxSourceLength: number;
}

const defaultDialect: Dialect = { name: "", functions: [], maxSourceLength: 4096 };

const compiled = new LRUCache<string, Expression>({
  max: 1000,
  maxSize: 256 * 1024,
  sizeCalculation: (_, key) => key.length,
});

/** Throws ExpressionError for faults that show without data. */
export function compileExpression(source: string, variables: string[], dialect = defaultDialect): Expression {
  const key = `${dialect.name} ${variables.join()}\n${source}`;
  const expression = compiled.get(key) ?? build(source, [...variables], dialect);
  compiled.set(key, expression);
  return expression;
}

function build(source: string, names: string[], { functions, maxSourceLength }: Dialect): Expression {
  const planner = new Planner(names, new Budget({ cost: maxEvaluationCost, outputBytes: 0 }), functions);
  const step = planner.plan(parseSource(source, maxSourceLength));
  return {
    run: (bindings, budget) =>
      runGuarded(budget, () => step({ budget, variables: names.map((name) => bindings[name] ?? null) })),
    evaluate: (bindings, budget) =>
      runGuarded(budget, () => {
        const result = step({ budget, variables: names.map((name) => fromJson(bindings[name])) });
        if (result instanceof Optional && result.value === undefined)
          throw new MissingDataError("the optional has no value");
        return new JsonWriter(budget).write(result);
      }),
  };
}

function runGuarded<T>(budget: Budget, evaluate: () => T): T {
  return withStandardLibrary(() => {
    budget.startEvaluation();
    try {
      return evaluate();
    } catch (error) {
      throw error instanceof RangeError
        ? new ExpressionError(`the data is too large or too deep: ${error.message}`)
        : error;
    }
  });
}

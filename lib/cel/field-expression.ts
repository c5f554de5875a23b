import { ReasonError } from "../errors/reason-error.ts";
import type { Budget } from "./budget.ts";
import type { Expression } from "./compile.ts";
import { BudgetError, ExpressionError, MissingDataError } from "./errors.ts";
import { compileExpression } from "./on-demand.ts";

/** A FieldExpression is the CEL in one field of a user's object, and its failures name that field. */
export class FieldExpression {
  readonly #field: string;
  readonly #reason: string;
  readonly #expression: Expression;

  constructor(field: string, source: string, variables: string[], reason: string) {
    this.#field = field;
    this.#reason = reason;
    this.#expression = compileExpression(source, variables);
  }

  value(bindings: Record<string, unknown>, budget: Budget): unknown {
    try {
      return this.#expression.evaluate(bindings, budget);
    } catch (error) {
      throw this.#explain(error);
    }
  }

  /** Returns undefined when the data lacks something that the expression reads. */
  optionalValue(bindings: Record<string, unknown>, budget: Budget): unknown {
    try {
      return this.#expression.evaluate(bindings, budget);
    } catch (error) {
      if (error instanceof MissingDataError) return undefined;
      throw this.#explain(error);
    }
  }

  holds(bindings: Record<string, unknown>, budget: Budget): boolean {
    const value = this.optionalValue(bindings, budget) ?? false;
    if (typeof value !== "boolean") throw this.failure("the expression must give true or false");
    return value;
  }

  failure(why: string): ReasonError {
    return new ReasonError(this.#reason, `${this.#field}: ${why}`);
  }

  #explain(error: unknown): unknown {
    if (error instanceof BudgetError)
      return new ReasonError(error.reason, `${this.#field}: ${error.message}`);
    return error instanceof ExpressionError ? this.failure(error.message) : error;
  }
}

import type { Budget } from "./budget.ts";
import { BudgetError, ExpressionError } from "./errors.ts";
import type { Expr } from "./syntax.ts";
import type { Value } from "./values.ts";

/** A Frame is the state of one evaluation. A loop's result may hold an error, which a later turn can still clear. */
export interface Frame {
  budget: Budget;
  variables: (Value | ExpressionError)[];
}

/** A Step is a part of an expression that is ready to run. */
export type Step = (frame: Frame) => Value;

export interface Scope {
  /** The variables in scope are listed in the order of `Frame.variables`. */
  readonly names: readonly string[];
  /** Plans an operand. The added variables take the places after `names`. */
  plan(expr: Expr | undefined, ...added: string[]): Step;
}

/** Throwing takes far longer than a step. */
const errorCost = 20;

/** Returns the step's value, or its error if CEL lets an expression recover from it. */
export function attempt(step: Step, frame: Frame): Value | ExpressionError {
  try {
    return step(frame);
  } catch (error) {
    if (!(error instanceof ExpressionError) || error instanceof BudgetError) throw error;
    frame.budget.charge(errorCost);
    return error;
  }
}

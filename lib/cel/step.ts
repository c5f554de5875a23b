import type { Budget } from "./budget.ts";
import { catchExpressionError, ExpressionError } from "./errors.ts";
import { type Expr, identifierOf } from "./syntax.ts";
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

/** A Macro plans a call from its unevaluated operands, or declines by returning undefined. */
export type Macro = (operands: Expr[], scope: Scope) => Step | undefined;

/** Throwing takes far longer than a step. */
const errorCost = 20;

/** Returns the step's value, or its error if CEL lets an expression recover from it. */
export function attempt(step: Step, frame: Frame): Value | ExpressionError {
  const value = catchExpressionError(() => step(frame));
  if (value instanceof ExpressionError) frame.budget.charge(errorCost);
  return value;
}

/** Evaluates `||` if `decisive` is true, else `&&`. A decisive operand settles the answer even if another fails. */
export function decide(tests: Iterable<Step>, decisive: boolean, frame: Frame): boolean {
  let failure: ExpressionError | undefined;
  for (const test of tests) {
    const value = attempt(test, frame);
    if (value === decisive) return decisive;
    if (value instanceof ExpressionError) failure ??= value;
  }
  if (failure) throw failure;
  return !decisive;
}

/** A Lambda is a part of an expression that takes the values of its own variables. */
export type Lambda = (frame: Frame, ...values: Value[]) => Value;

export function planLambda(variables: (Expr | undefined)[], body: Expr | undefined, scope: Scope): Lambda {
  const names = variables.map((variable) => {
    const name = identifierOf(variable);
    if (name === undefined)
      throw new ExpressionError("the first argument must be the name of a new variable");
    return name;
  });
  const step = scope.plan(body, ...names);
  return (frame, ...values) => {
    for (const [index, value] of values.entries()) frame.variables[scope.names.length + index] = value;
    return step(frame);
  };
}

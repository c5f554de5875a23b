import { shorten } from "../text/shorten.ts";

/** An expression is invalid, or failed on its input. */
export class ExpressionError extends Error {
  override readonly name: string = "ExpressionError";

  constructor(
    message: string,
    /** kube-apiserver reports the same failure in these words, which are those of cel-go. */
    readonly kubernetesMessage: string = message,
  ) {
    super(message);
  }
}

/** The input lacks a key, field or index that the expression reads. */
export class MissingDataError extends ExpressionError {
  override readonly name = "MissingDataError";
}

/** An expression cost too much or returned too much. Nothing in the expression can suppress it. */
export class BudgetError extends ExpressionError {
  override readonly name = "BudgetError";

  constructor(
    /** The reason names the budget that was spent. */
    readonly reason: "TooCostly" | "PayloadTooLarge",
    message: string,
  ) {
    super(message, "operation cancelled: actual cost limit exceeded");
  }
}

export const noSuchOverload = "no such overload";

/** Returns what `action` returns, or the ExpressionError that an expression could recover from. */
export function catchExpressionError<T>(action: () => T): T | ExpressionError {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof ExpressionError) || error instanceof BudgetError) throw error;
    return error;
  }
}

/** Shortens and quotes a user's text for a message. */
export function quoted(text: string): string {
  return JSON.stringify(shorten(text, 80));
}

import { shorten } from "../text/shorten.ts";

/** An expression is invalid, or failed on its input. */
export class ExpressionError extends Error {
  override readonly name: string = "ExpressionError";
}

/** The input lacks a key, field or index that the expression reads. */
export class MissingDataError extends ExpressionError {
  override readonly name = "MissingDataError";
}

/** An expression cost too much or returned too much. Nothing in the expression can suppress it. */
export class BudgetError extends ExpressionError {
  override readonly name = "BudgetError";

  constructor(
    /** Which budget was spent, as the reason of the answer's error. */
    readonly reason: "TooCostly" | "PayloadTooLarge",
    message: string,
  ) {
    super(message);
  }
}

/** Users' text for a message, cut short. */
export function quoted(text: string): string {
  return JSON.stringify(shorten(text, 80));
}

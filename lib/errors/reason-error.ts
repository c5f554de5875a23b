import { messageOf } from "./message.ts";

/** A Problem says why something cannot go ahead, in the form of a condition. */
export interface Problem {
  reason: string;
  message: string;
}

/** Found holds an object that was looked for, or the reason why there is none. */
export type Found<T> = { object: T; problem?: undefined } | { object?: undefined; problem: Problem };

/** A ReasonError is a Problem that is thrown. Its reason survives the way between threads. */
export class ReasonError extends Error implements Problem {
  override readonly name = "ReasonError";
  readonly reason: string;
  /** A stalled error lasts until a person acts. The controller still decides whether to retry it. */
  readonly isStalled: boolean;

  constructor(reason: string, message: string, options?: ErrorOptions & { isStalled?: boolean }) {
    super(message, options);
    this.reason = reason;
    this.isStalled = options?.isStalled ?? false;
  }
}

/** Returns the error with a reason: its own, or else the given one. */
export function withReason(error: unknown, reason: string): ReasonError {
  return error instanceof ReasonError ? error : new ReasonError(reason, messageOf(error), { cause: error });
}

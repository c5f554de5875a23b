/** A failure whose reason, fit for a condition, survives the way between threads. */
export class ReasonError extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Why something cannot go ahead, as a condition says it. */
export interface Problem {
  reason: string;
  message: string;
}

/** An object that was looked for, or why there is none. */
export type Found<T> = { object: T; problem?: undefined } | { object?: undefined; problem: Problem };

import { setTimeout as delay } from "node:timers/promises";

/** A server said, with Retry-After, when to come back. The wait survives the way between threads. */
export class RetryLaterError extends Error {
  constructor(
    message: string,
    readonly waitMs: number,
  ) {
    super(message);
  }
}

export interface RetryPolicy {
  /** Without a limit on attempts, only `isRetriable` and `signal` end them. */
  attempts?: number;
  isRetriable(error: unknown): boolean;
  /** Returns the pause after a failed attempt. The first attempt has the number 1. */
  pauseMs(attempt: number, error: unknown): number;
  /** An abort ends a pause at once, and the retry fails with the signal's reason. */
  signal?: AbortSignal;
}

/** Repeats `call`, which must be safe to repeat, until it succeeds or the policy gives up on its error. */
export async function retry<T>(policy: RetryPolicy, call: (attempt: number) => Promise<T>): Promise<T> {
  const { signal } = policy;
  for (let attempt = 1; ; attempt++) {
    try {
      return await call(attempt);
    } catch (error) {
      if (attempt === policy.attempts || !policy.isRetriable(error)) throw error;
      await delay(policy.pauseMs(attempt, error), undefined, { signal }).catch(() =>
        signal?.throwIfAborted(),
      );
    }
  }
}

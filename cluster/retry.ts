import { retry } from "../lib/async/retry.ts";
import { ClusterError } from "./client.ts";

const maxBackoffMs = 5000;
/** API Priority and Fairness asks for at most 32 seconds, so a much longer wait is a fault. */
const maxRetryAfterMs = 60_000;

/** Returns a pause that grows with each failure, and is no shorter than the cluster asked for. */
export function backoffMs(failures: number, error?: unknown): number {
  const asked = error instanceof ClusterError ? Math.min(error.retryAfterMs, maxRetryAfterMs) : 0;
  return Math.max(asked, Math.min(100 * 2 ** failures, maxBackoffMs));
}

/** Repeats `call` while the cluster is unreachable or overloaded, until `signal` is aborted. */
export function retryTransient<T>(
  attempts: number,
  call: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const isRetriable = (error: unknown): boolean => error instanceof ClusterError && error.isTransient;
  return retry({ attempts, isRetriable, pauseMs: backoffMs, signal }, call);
}

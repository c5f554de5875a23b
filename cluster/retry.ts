import { retry } from "../lib/async/retry.ts";
import { ClusterError } from "./client.ts";

/** Repeats `call`, with growing pauses, while the cluster is unreachable or overloaded. */
export function retryTransient<T>(attempts: number, call: () => Promise<T>): Promise<T> {
  return retry(
    {
      attempts,
      isRetriable: (error) => error instanceof ClusterError && error.isTransient,
      pauseMs: (attempt) => Math.min(100 * 2 ** attempt, 5000),
    },
    call,
  );
}

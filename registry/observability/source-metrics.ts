import { Histogram } from "prom-client";
import type { StoredKind } from "../generic/kind.ts";

const durations = new Histogram({
  name: "chandler_source_duration_seconds",
  help: "Contacts with a registry, repository or folder on behalf of an object.",
  labelNames: ["kind", "operation", "result"],
  buckets: [0.05, 0.25, 1, 5, 30, 120, 600],
});

/** Times `contact` and returns its result. A contact that `signal` aborted says nothing of the source. */
export async function observeFetch<T>(
  { kind }: Pick<StoredKind, "kind">,
  operation: "poll" | "load" | "push",
  signal: AbortSignal | undefined,
  contact: Promise<T>,
): Promise<T> {
  const observe = durations.startTimer({ kind, operation });
  try {
    const outcome = await contact;
    observe({ result: "success" });
    return outcome;
  } catch (error) {
    if (!signal?.aborted) observe({ result: "failure" });
    throw error;
  }
}

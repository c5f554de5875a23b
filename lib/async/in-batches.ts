import { messageOf } from "../errors/message.ts";

/** A batch is large enough to share syncs, and small enough to let requests in between. */
const batchSize = 32;

/** Runs every write, starting them in order. Returns the messages of those that failed. */
export async function inBatches(writes: (() => Promise<unknown>)[], signal: AbortSignal): Promise<string[]> {
  const failures: string[] = [];
  for (let start = 0; start < writes.length; start += batchSize) {
    signal.throwIfAborted();
    const results = await Promise.allSettled(writes.slice(start, start + batchSize).map((write) => write()));
    for (const result of results) if (result.status === "rejected") failures.push(messageOf(result.reason));
  }
  return failures;
}

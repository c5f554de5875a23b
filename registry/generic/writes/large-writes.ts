// Writing a large object of many small values holds the serving thread for long, and needs much memory.
// So such writes take turns, whoever makes them, and leave most of the thread to other namespaces.
import { setTimeout as delay } from "node:timers/promises";
import { FairSemaphore } from "../../../lib/threads/fair-semaphore.ts";
import { registerLimit } from "../../observability/limit-metrics.ts";

export const largeWriteBytes = 32 * 1024;

/** The write of a client that leaves before its turn is dropped. */
export interface Client {
  readonly signal: AbortSignal;
}

/** After a write, the namespace's next one waits this many times as long as the thread was busy. */
const pauseFactor = 7;
const maxPauseMs = 3000;
/** A namespace counts as active for this long after a request. */
const activeMs = 1000;

/** Of three seats a namespace gets one, so a slow webhook in one namespace holds up no other. */
const seats = new FairSemaphore(3, 1);
registerLimit("large_writes", () => ({ limit: seats.capacity, used: seats.used }));

let lastRequest = { namespace: "", time: -Infinity };
/** This is the time of the last request in another namespace than that of `lastRequest`. */
let lastOtherTime = -Infinity;

export function noteRequest(namespace: string): void {
  if (namespace !== lastRequest.namespace) lastOtherTime = lastRequest.time;
  lastRequest = { namespace, time: performance.now() };
}

function areOthersActive(namespace: string): boolean {
  return (
    performance.now() - (namespace === lastRequest.namespace ? lastOtherTime : lastRequest.time) < activeMs
  );
}

/** Runs a write that handles this many bytes of JSON: at once if they are few, and else in its turn. */
export async function writeInTurn<T>(
  namespace: string,
  bytes: number,
  write: () => Promise<T>,
  client?: Client,
): Promise<T> {
  if (bytes < largeWriteBytes) return write();
  const release = await seats.acquire(1, { tenant: namespace, signal: client?.signal });
  const busyBefore = performance.eventLoopUtilization().active;
  try {
    return await write();
  } finally {
    const busyMs = performance.eventLoopUtilization().active - busyBefore;
    void pause(namespace, Math.min(pauseFactor * busyMs, maxPauseMs)).then(release);
  }
}

async function pause(namespace: string, milliseconds: number): Promise<void> {
  // Requests that arrived during the write are read first, and may show that others are active.
  await delay(1);
  if (areOthersActive(namespace)) await delay(milliseconds);
}

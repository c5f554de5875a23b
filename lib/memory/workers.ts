// Worker threads share one part of the memory limit. Work that is known to be large reserves its part first.
import type { ResourceLimits } from "node:worker_threads";
import { FairSemaphore, type UseOptions } from "../threads/fair-semaphore.ts";
import { mebibyte, memoryLimit, memoryShare } from "./limit.ts";

let reservations: FairSemaphore | undefined;

function currentReservations(): FairSemaphore {
  const share = memoryShare("workers");
  if (reservations?.capacity !== share) reservations = new FairSemaphore(share, share / 2);
  return reservations;
}

/** Runs `work` once its bytes are free. A tenant gets at most half of the share, which leaves room for others. */
export function withWorkerMemory<R>(bytes: number, work: () => Promise<R>, options?: UseOptions): Promise<R> {
  const semaphore = currentReservations();
  return semaphore.use(Math.floor(Math.min(bytes, semaphore.capacity / 2)), work, options);
}

export function workerMemoryUsage(): { used: number; limit: number } {
  const { used, capacity } = currentReservations();
  return { used, limit: capacity };
}

export function workerHeapLimits(): ResourceLimits {
  const mebibytes = memoryLimit() / mebibyte;
  return {
    // V8 may abort the whole process when a heap is full, so `checkHeap` or eviction must come first.
    maxOldGenerationSizeMb: mebibytes,
    // Every busy thread fills its young generation. A larger one is faster, and V8's own choice is 48 MiB.
    maxYoungGenerationSizeMb: mebibytes < 2048 ? 12 : mebibytes < 4096 ? 24 : 48,
  };
}

// This file decides how much memory, and so how many threads, the load of a catalog may use.
import { availableParallelism } from "node:os";
import { mebibyte, memoryShare } from "../../lib/memory/limit.ts";
import { withWorkerMemory } from "../../lib/memory/workers.ts";

const loadBytes = 128 * mebibyte;
/** A thread takes about this much, or twice the largest file that it compiles. */
const threadBytes = 64 * mebibyte;
/** A thread takes as long to start as this much takes to compile. */
const minBytesPerThread = 4 * mebibyte;

/** Reserves what compiling a full-size catalog takes. Catalogs count as one tenant, which no namespace can be. */
export function withLoadMemory<R>(work: () => Promise<R>, signal?: AbortSignal): Promise<R> {
  return withWorkerMemory(loadBytes, work, { tenant: "/catalogs", signal });
}

/** Returns how many threads should compile inputs of these sizes, within what `withLoadMemory` reserves. */
export function countLoadThreads(sizes: number[]): number {
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const bytesEach = sizes.reduce((most, size) => Math.max(most, 2 * size), threadBytes);
  const reserved = Math.min(loadBytes, memoryShare("workers") / 2);
  const most = Math.min(
    availableParallelism(),
    sizes.length,
    total / minBytesPerThread,
    reserved / bytesEach,
  );
  return Math.max(1, Math.floor(most));
}

// The memory limit belongs to the process, as resident memory does. Worker threads inherit it when they start.
import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";
import { getEnvironmentData, setEnvironmentData } from "node:worker_threads";
import { ReasonError } from "../errors/reason-error.ts";

export const mebibyte = 2 ** 20;
/** Node, the program and a few worker threads need this much before any data. */
export const minMemoryLimit = 256 * mebibyte;
/** This reason says that work did not fit just now, so a failure with it must never be cached. */
export const memoryLimitExceeded = "MemoryLimitExceeded";

const environmentKey = "chandler.dev/memory-limit";

/** Each share is a fraction of the limit, up to the most that is of any use. The rest is left to Node. */
const shares = {
  // Objects lie on the serving thread's heap, whose size V8 has fixed before any flag is read.
  objects: { fraction: 1 / 4, most: getHeapStatistics().heap_size_limit / 2 },
  history: { fraction: 1 / 32, most: 64 * mebibyte },
  parsed: { fraction: 1 / 32, most: 128 * mebibyte },
  requests: { fraction: 1 / 32, most: 256 * mebibyte },
  replies: { fraction: 1 / 8, most: 1024 * mebibyte },
  answers: { fraction: 1 / 16, most: 256 * mebibyte },
  catalogs: { fraction: 1 / 8, most: 512 * mebibyte },
  bundles: { fraction: 1 / 64, most: 64 * mebibyte },
  // Each thread that reads graphs keeps the descriptors of this much JSON parsed.
  descriptors: { fraction: 1 / 128, most: 128 * mebibyte },
  workers: { fraction: 1 / 4, most: Infinity },
};

let limit = (getEnvironmentData(environmentKey) as number | undefined) ?? availableMemory();

/** Without a container's limit, Node reports nothing, zero or 2⁶⁴, depending on its version. */
function availableMemory(): number {
  return Math.min(process.constrainedMemory() || Infinity, totalmem());
}

/** Call this before anything is sized from the limit. */
export function setMemoryLimit(bytes: number = availableMemory()): void {
  limit = bytes;
  setEnvironmentData(environmentKey, bytes);
}

export function memoryLimit(): number {
  return limit;
}

export function memoryShare(name: keyof typeof shares): number {
  return Math.floor(Math.min(limit * shares[name].fraction, shares[name].most));
}

export function describeMemoryLimit(): string {
  const mebibytes = Math.round(limit / mebibyte);
  return `--memory-limit (${mebibytes % 1024 === 0 ? `${mebibytes / 1024}Gi` : `${mebibytes}Mi`})`;
}

export function isMemoryLimitError(error: unknown): error is ReasonError {
  return error instanceof ReasonError && error.reason === memoryLimitExceeded;
}

export function memoryLimitError(what: string): ReasonError {
  const message = `${what} needs more memory than ${describeMemoryLimit()} leaves for it; ask for less, or raise the limit`;
  return new ReasonError(memoryLimitExceeded, message);
}

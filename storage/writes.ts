import type { LogReader } from "./log.ts";

/** A put, or without a value a removal. */
export interface Write {
  key: string;
  value: string | undefined;
  expectedRevision: number;
}

/** Those writes of one batch that are not stale. Of several to one key, the first wins. */
export function dropStaleWrites<W extends Write>(writes: readonly W[], log: LogReader): W[] {
  const writtenKeys = new Set<string>();
  return writes.filter(({ key, value, expectedRevision }) => {
    const previous = log.get(key);
    const isStale = writtenKeys.has(key) || (previous?.revision ?? 0) !== expectedRevision;
    if (isStale || (!previous && value === undefined)) return false;
    writtenKeys.add(key);
    return true;
  });
}

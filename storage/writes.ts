import type { LogReader } from "./log.ts";

/** A Write without a value is a removal. */
export interface Write {
  key: string;
  value: string | undefined;
  expectedRevision: number;
}

/** Returns the writes of a batch that are not stale. Of several writes to one key, the first wins. */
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

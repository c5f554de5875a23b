// Objects of one kind repeat much of each other's JSON, such as their field sets and conditions, and a version
// repeats most of the one before it. A packed entry holds its text in parts, and shares those that repeat.
import { LRUCache } from "lru-cache";
import type { Entry } from "./log.ts";

/** A smaller log is not worth the few microseconds that packing adds to each write and read. */
export const packingStartsAtBytes = 32 * 2 ** 20;

const separator = "},";
/** A larger value is sent in slices of the log's own text, which joining would copy for each reader. */
const maxValueLength = 16 * 1024;
/** Each part costs a pointer, and a part of its own a header too, so short parts would save nothing. */
const maxParts = 128;

const recentParts = new LRUCache<string, string>({
  maxSize: 2 ** 18,
  sizeCalculation: (part) => part.length + 32,
});

class PackedEntry implements Entry {
  constructor(
    readonly key: string,
    readonly revision: number,
    readonly parts: readonly string[],
  ) {}

  get value(): string {
    return this.parts.join(separator);
  }
}

/** Returns an entry that reads the same. Parts that `previous` has are shared with it. */
export function packEntry(entry: Entry, previous?: Entry): Entry {
  const { key, revision, value } = entry;
  const parts = value.length < maxValueLength && value.isWellFormed() && value.split(separator, maxParts);
  if (!parts || parts.length === maxParts) return entry;
  const earlier = previous instanceof PackedEntry ? previous.parts : [];
  const share = (part: string): string =>
    recentParts.get(part) ?? earlier[earlier.indexOf(part)] ?? remember(part);
  return new PackedEntry(key, revision, parts.map(share));
}

/** The part is copied, because a slice would keep the whole text alive. */
function remember(part: string): string {
  const copy = Buffer.from(part).toString();
  recentParts.set(copy, copy);
  return copy;
}

import type { LogReader } from "../../storage/log.ts";
import type { StoredKind } from "./kind.ts";
import { keyPrefix, StoredItem } from "./reads/item.ts";

/** Returns the digests that objects publish now, or, with "retained", at any revision that history still holds. */
export function referencedContent(
  log: LogReader,
  kinds: readonly StoredKind[],
  when: "range" | "retained",
): Set<string> {
  const digests = new Set<string>();
  for (const kind of kinds) {
    if (!kind.content) continue;
    for (const entry of log[when](keyPrefix(kind))) {
      for (const digest of kind.content(StoredItem.of(entry).object)) if (digest) digests.add(digest);
    }
  }
  return digests;
}

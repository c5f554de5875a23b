import { stringifySorted } from "../../lib/json/sorted.ts";

/** Groups items by a key of any JSON type, in the order in which the keys first appear. */
export function groupBy<T>(items: T[], keyOf: (item: T) => unknown): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = stringifySorted(keyOf(item) ?? null);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}

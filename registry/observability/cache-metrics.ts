import { Counter, Gauge } from "prom-client";

/** A cache counts here in plain numbers, which are copied out when the metrics are read. */
export interface CacheMetrics {
  lookups: number;
  misses: number;
}

const caches = new Map<string, { tally: CacheMetrics; bytes(): number }>();

/** Reports a cache behind views under `name`, in place of any earlier one of that name. */
export function registerCacheMetrics(name: string, bytes: () => number): CacheMetrics {
  const tally = { lookups: 0, misses: 0 };
  caches.set(name, { tally, bytes });
  return tally;
}

for (const [field, help] of [
  ["lookups", "Look-ups in a cache behind views."],
  ["misses", "Look-ups that made the cache load or compute an entry."],
] as const) {
  new Counter({
    name: `chandler_view_cache_${field}_total`,
    help,
    labelNames: ["cache"],
    collect() {
      this.reset();
      for (const [cache, { tally }] of caches) this.inc({ cache }, tally[field]);
    },
  });
}

new Gauge({
  name: "chandler_view_cache_bytes",
  help: "The size of a cache behind views, as it is counted against its limit.",
  labelNames: ["cache"],
  collect() {
    for (const [cache, entry] of caches) this.set({ cache }, entry.bytes());
  },
});

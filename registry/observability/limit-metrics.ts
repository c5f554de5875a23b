import { Counter, Gauge } from "prom-client";

/** A LimitState says how near one limit is, in the limit's own unit: bytes or seats. */
export interface LimitState {
  limit: number;
  used: number;
  waiting?: number;
}

const limits = new Map<string, () => LimitState>();

/** Reports a limit under `name`, in place of any earlier one of that name. */
export function registerLimit(name: string, read: () => LimitState): void {
  limits.set(name, read);
}

for (const [name, field, help] of [
  ["chandler_limit", "limit", "A limit, in bytes or seats."],
  ["chandler_limit_used", "used", "How much of a limit is in use."],
  ["chandler_limit_waiting", "waiting", "Work that waits for room under a limit."],
] as const) {
  new Gauge({
    name,
    help,
    labelNames: ["limit"],
    collect() {
      for (const [limit, read] of limits) this.set({ limit }, read()[field] ?? 0);
    },
  });
}

const refusals = new Counter({
  name: "chandler_limit_refusals_total",
  help: "Requests and writes that were refused at a limit.",
  labelNames: ["limit"],
});

export function countRefusal(limit: string): void {
  refusals.inc({ limit });
}

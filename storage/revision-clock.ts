import { setTimeout as delay } from "node:timers/promises";

// At ten revisions a millisecond, a view's resourceVersion (revision × 10⁶) fits 63 bits until 2055.
const origin = Date.UTC(2026, 0, 1);
const revisionsPerMs = 10;
export const maxRevision = Math.floor(2 ** 63 / 1e6);

/**
 * The clock ties revisions to the time of day. Each run starts at the clock and never outruns it, so a
 * later run starts past every revision ever issued, even if its folder was lost or rolled back.
 */
export class RevisionClock {
  readonly first: number;
  readonly #startedAt = performance.now();

  constructor(lastStored: number) {
    this.first = Math.max(lastStored + 1, (Date.now() - origin) * revisionsPerMs);
  }

  /** Resolves once a run that started now would start past `revision`. */
  async pass(revision: number): Promise<void> {
    for (;;) {
      const aheadMs = (revision - this.first) / revisionsPerMs + 1 - (performance.now() - this.#startedAt);
      if (aheadMs <= 0) return;
      await delay(aheadMs);
    }
  }
}

import { setTimeout as delay } from "node:timers/promises";

/** This many repairs within the window are a fight with another controller. */
const fight = { repairs: 5, windowMs: 10_000, pauseMs: 2000 };

/** The limiter slows repairs down while something undoes them as fast as they are made. */
export class RepairRateLimiter {
  #times: number[] = [];

  count(): void {
    this.#times.push(Date.now());
  }

  async wait(signal: AbortSignal): Promise<void> {
    this.#times = this.#times.filter((time) => Date.now() - time < fight.windowMs);
    if (this.#times.length >= fight.repairs) await delay(fight.pauseMs, undefined, { signal });
  }
}

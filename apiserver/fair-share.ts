/** A Flow is the work of one user in one namespace. */
export interface Flow {
  user: string;
  namespace: string;
}

export type Release = () => void;

interface Waiter {
  flow: Flow;
  amount: number;
  grant(release: Release): void;
}

/** A flow's key differs from every user's key, since both are counted in one map. */
const flowKey = ({ user, namespace }: Flow): string => `${namespace.length}:${namespace}${user}`;
const userKey = ({ user }: Flow): string => `:${user}`;

/**
 * A FairShare divides seats or bytes among flows. A flow may hold no more than it leaves free, and a user
 * three times that, so a newcomer finds room at once. Freed room goes to the waiting user who holds least.
 */
export class FairShare {
  readonly capacity: number;
  readonly #held = new Map<string, number>();
  readonly #queues = new Map<string, Set<Waiter>>();
  #used = 0;
  #waiting = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
  }

  get used(): number {
    return this.#used;
  }

  /** Counts the waiters of one flow, or of all. */
  waiting(flow?: Flow): number {
    return flow ? (this.#queues.get(flowKey(flow))?.size ?? 0) : this.#waiting;
  }

  /** Takes the amount if that needs no wait. */
  tryTake(flow: Flow, amount: number): Release | undefined {
    const isNext = this.#waiting === 0 || this.waiting(flow) === 0;
    return isNext && this.#fits(flow, amount) ? this.#grant(flow, amount) : undefined;
  }

  /** Waits for the amount. Returns undefined if the signal aborts or the time runs out first. */
  take(flow: Flow, amount: number, signal: AbortSignal, timeoutMs: number): Promise<Release | undefined> {
    return new Promise((resolve) => {
      const key = flowKey(flow);
      const queue = this.#queues.get(key) ?? new Set();
      const finish = (release?: Release): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", giveUp);
        queue.delete(waiter);
        this.#waiting--;
        // The queue moves to the end, so that flows which hold as much as each other take turns.
        this.#queues.delete(key);
        if (queue.size > 0) this.#queues.set(key, queue);
        resolve(release);
      };
      const giveUp = (): void => {
        finish();
        this.#dispatch();
      };
      const waiter: Waiter = { flow, amount, grant: finish };
      const timer = setTimeout(giveUp, timeoutMs);
      signal.addEventListener("abort", giveUp);
      this.#queues.set(key, queue.add(waiter));
      this.#waiting++;
      if (signal.aborted) giveUp();
      else this.#dispatch();
    });
  }

  #dispatch(): void {
    while (this.#waiting > 0) {
      let next: Waiter | undefined;
      for (const [head] of this.#queues.values()) {
        if (!head || !this.#fits(head.flow, head.amount)) continue;
        if (!next || this.#holding(userKey(head.flow)) < this.#holding(userKey(next.flow))) next = head;
      }
      if (!next) return;
      next.grant(this.#grant(next.flow, next.amount));
    }
  }

  #fits(flow: Flow, amount: number): boolean {
    const charge = this.#charge(amount);
    const left = this.capacity - this.#used - charge;
    const isWithin = (held: number, limit: number): boolean => held === 0 || held + charge <= limit;
    return (
      left >= 0 &&
      isWithin(this.#holding(flowKey(flow)), left) &&
      isWithin(this.#holding(userKey(flow)), 3 * left)
    );
  }

  #grant(flow: Flow, amount: number): Release {
    let charge = this.#charge(amount);
    this.#count(flow, charge);
    return () => {
      this.#count(flow, -charge);
      charge = 0;
      this.#dispatch();
    };
  }

  /** Something larger than a flow's share counts as that share, so that it can still be served, alone. */
  #charge(amount: number): number {
    return Math.min(amount, Math.ceil(this.capacity / 2));
  }

  #holding(key: string): number {
    return this.#held.get(key) ?? 0;
  }

  #count(flow: Flow, change: number): void {
    this.#used += change;
    for (const key of [flowKey(flow), userKey(flow)]) {
      const held = this.#holding(key) + change;
      if (held > 0) this.#held.set(key, held);
      else this.#held.delete(key);
    }
  }
}

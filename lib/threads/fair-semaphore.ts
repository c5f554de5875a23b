export interface UseOptions {
  /** A caller whose signal is aborted leaves the queue. */
  signal?: AbortSignal;
  /** The tenant is the namespace or user that the work is for. Work without one is the server's own. */
  tenant?: string;
}

interface Waiter {
  amount: number;
  admit(): void;
}

/**
 * A FairSemaphore shares a capacity among tenants, who take turns however many callers each has waiting.
 * An amount above a bound is not refused: its caller waits until it is alone under that bound.
 */
export class FairSemaphore {
  readonly capacity: number;
  readonly #perTenant: number;
  readonly #held = new Map<string, number>();
  /** The tenants are in the order of their next turns. */
  readonly #queues = new Map<string, Set<Waiter>>();
  #used = 0;

  constructor(capacity: number, perTenant = capacity) {
    this.capacity = capacity;
    this.#perTenant = perTenant;
  }

  get used(): number {
    return this.#used;
  }

  async use<R>(amount: number, work: () => Promise<R>, options?: UseOptions): Promise<R> {
    const release = await this.acquire(amount, options);
    try {
      return await work();
    } finally {
      release();
    }
  }

  /** Resolves to the function that gives the amount back, which must be called once. */
  acquire(amount: number, { signal, tenant = "" }: UseOptions = {}): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const queue = this.#queues.get(tenant) ?? new Set();
      const release = (): void => {
        this.#count(tenant, -amount);
        this.#admitWaiters();
      };
      const leave = (): void => {
        queue.delete(waiter);
        reject(signal?.reason);
        this.#admitWaiters();
      };
      const waiter = {
        amount,
        admit(): void {
          signal?.removeEventListener("abort", leave);
          resolve(release);
        },
      };
      signal?.addEventListener("abort", leave, { once: true });
      this.#queues.set(tenant, queue.add(waiter));
      this.#admitWaiters();
    });
  }

  /** A tenant that is admitted goes to the end of the map, where this loop meets it again. */
  #admitWaiters(): void {
    for (const [tenant, queue] of this.#queues) {
      const [waiter] = queue;
      if (!waiter) {
        this.#queues.delete(tenant);
        continue;
      }
      if (!fits(this.#held.get(tenant) ?? 0, waiter.amount, this.#perTenant)) continue;
      // Nobody overtakes this waiter, or small amounts could keep a large one waiting for ever.
      if (!fits(this.#used, waiter.amount, this.capacity)) return;
      this.#count(tenant, waiter.amount);
      queue.delete(waiter);
      this.#queues.delete(tenant);
      if (queue.size > 0) this.#queues.set(tenant, queue);
      waiter.admit();
    }
  }

  #count(tenant: string, amount: number): void {
    const held = (this.#held.get(tenant) ?? 0) + amount;
    if (held > 0) this.#held.set(tenant, held);
    else this.#held.delete(tenant);
    this.#used += amount;
  }
}

function fits(held: number, amount: number, bound: number): boolean {
  return held === 0 || held + amount <= bound;
}

import { type Etcd, put, repeat, stillIs } from "./client.ts";

/** A key outlives a killed replica by this long. */
export const leaseSeconds = 10;
/** A holder gives up this much before etcd would. */
const marginMs = 2000;
const renewalMs = 1000;

/** A Lease is a key that this replica holds in etcd for as long as it keeps renewing. */
export class Lease {
  readonly #etcd: Etcd;
  readonly #id: number;
  readonly #ending = new AbortController();
  #validUntil = 0;
  #expiry: NodeJS.Timeout | undefined;

  /** Returns undefined when another replica holds the key. */
  static async take(etcd: Etcd, key: string, value: string): Promise<Lease | undefined> {
    const askedAt = performance.now();
    const lease = new Lease(etcd, await etcd.grant(leaseSeconds));
    let isTaken = false;
    try {
      isTaken = (await etcd.txn([stillIs(key, undefined)], [put(key, value, lease.#id)])).succeeded;
    } finally {
      if (!isTaken) await lease.release();
    }
    if (!isTaken) return undefined;
    lease.#extendFrom(askedAt);
    void repeat(() => lease.#renew(key, value), renewalMs, lease.signal);
    return lease;
  }

  private constructor(etcd: Etcd, id: number) {
    this.#etcd = etcd;
    this.#id = id;
  }

  /** The signal is aborted when the lease ends. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  /** This reads the clock, since no timer has fired yet just after the process was frozen. */
  get isHeld(): boolean {
    return !this.signal.aborted && performance.now() < this.#validUntil;
  }

  /** Stops renewing. The key stays until `release`, or until the lease runs out. */
  end(): void {
    clearTimeout(this.#expiry);
    this.#ending.abort();
  }

  async release(): Promise<void> {
    this.end();
    await this.#etcd.revoke(this.#id).catch(() => {});
  }

  async #renew(key: string, value: string): Promise<void> {
    const askedAt = performance.now();
    const [isAlive, [pair]] = await Promise.all([this.#etcd.renew(this.#id), this.#etcd.read({ key })]);
    if (isAlive && pair?.value.toString() === value && this.isHeld) this.#extendFrom(askedAt);
    else this.end();
  }

  #extendFrom(askedAt: number): void {
    this.#validUntil = askedAt + leaseSeconds * 1000 - marginMs;
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.end(), this.#validUntil - performance.now());
  }
}

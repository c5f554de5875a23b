import { type Etcd, put, repeat, stillIs } from "./client.ts";

/** How long a key outlives a replica that was killed. */
export const leaseSeconds = 10;
/** A holder gives up this much before etcd would. */
const marginMs = 2000;
const renewalMs = 1000;

/** A key that this replica holds in etcd for as long as it can renew its lease. */
export class Lease {
  readonly #etcd: Etcd;
  readonly #lease: number;
  readonly #ending = new AbortController();
  #validUntil = 0;
  #expiry: NodeJS.Timeout | undefined;

  /** Undefined when another has the key. */
  static async take(etcd: Etcd, key: string, value: string): Promise<Lease | undefined> {
    const askedAt = performance.now();
    const claim = new Lease(etcd, await etcd.grant(leaseSeconds));
    let isTaken = false;
    try {
      isTaken = (await etcd.txn([stillIs(key, undefined)], [put(key, value, claim.#lease)])).succeeded;
    } finally {
      if (!isTaken) await claim.release();
    }
    if (!isTaken) return undefined;
    claim.#extendFrom(askedAt);
    void repeat(() => claim.#renew(key, value), renewalMs, claim.signal);
    return claim;
  }

  private constructor(etcd: Etcd, lease: number) {
    this.#etcd = etcd;
    this.#lease = lease;
  }

  /** Aborted when the claim ends. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  /** Goes by the clock, since no timer has fired yet just after the process was frozen. */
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
    await this.#etcd.revoke(this.#lease).catch(() => {});
  }

  async #renew(key: string, value: string): Promise<void> {
    const askedAt = performance.now();
    const [isAlive, [pair]] = await Promise.all([this.#etcd.renew(this.#lease), this.#etcd.read({ key })]);
    if (isAlive && pair?.value.toString() === value && this.isHeld) this.#extendFrom(askedAt);
    else this.end();
  }

  #extendFrom(askedAt: number): void {
    this.#validUntil = askedAt + leaseSeconds * 1000 - marginMs;
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.end(), this.#validUntil - performance.now());
  }
}

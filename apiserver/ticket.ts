import { describeMemoryLimit } from "../lib/memory/limit.ts";
import { ApiError } from "../registry/generic/errors.ts";
import { lengthOf, type Pieces } from "../registry/generic/pieces.ts";
import { countRefusal, registerLimit } from "../registry/observability/limit-metrics.ts";
import { FairShare, type Flow, type Release } from "./fair-share.ts";

/** The number of seats already bounds what bodies and replies below this size can hold. */
export const minCountedBytes = 16 * 1024;

const clientLeft = new Error("the client has left");

/** A Pool is one limit on requests in flight. A request that finds no room waits, and then gets 429. */
export class Pool {
  readonly share: FairShare;

  /** `maxWaiting` requests of one flow may wait, and three times as many in all. */
  constructor(
    readonly name: string,
    capacity: number,
    readonly unit: "seats" | "bytes",
    readonly waitMs: number,
    readonly maxWaiting = 300,
  ) {
    const share = (this.share = new FairShare(capacity));
    registerLimit(name, () => ({ limit: capacity, used: share.used, waiting: share.waiting() }));
  }

  async wait(flow: Flow, amount: number, signal: AbortSignal): Promise<Release> {
    const { share, name, waitMs, maxWaiting } = this;
    const mayWait = waitMs > 0 && share.waiting(flow) < maxWaiting && share.waiting() < 3 * maxWaiting;
    const release = mayWait && (await share.take(flow, amount, signal, waitMs));
    if (release) return release;
    signal.throwIfAborted();
    countRefusal(name);
    const origin = this.unit === "bytes" ? ` that ${describeMemoryLimit()} allows` : "";
    const message = `Too many requests: your share of the ${share.capacity} ${this.unit}${origin} for ${name} is in use, please try again later.`;
    throw new ApiError("TooManyRequests", message, { retryAfterSeconds: 1 });
  }
}

/** A Ticket holds the seat and the memory of one request, until its reply has closed and its handler has ended. */
export class Ticket {
  readonly #flow: Flow;
  readonly #replies: Pool;
  readonly #releases: Release[];
  #releaseReply: Release | undefined;
  #controller: AbortController | undefined;
  #isClosed = false;
  #isRunning = false;

  constructor(flow: Flow, replies: Pool, onEnd: () => void) {
    this.#flow = flow;
    this.#replies = replies;
    this.#releases = [onEnd];
  }

  /** The signal aborts when the client leaves or the reply ends. Most requests never need one. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#isClosed) this.#controller.abort(clientLeft);
    return this.#controller.signal;
  }

  /** Tells whether this reply holds memory for which other replies of its flow wait. */
  get isInTheWay(): boolean {
    return !!this.#releaseReply && this.#replies.share.waiting(this.#flow) > 0;
  }

  async take(pool: Pool, amount: number): Promise<void> {
    const flow = this.#flow;
    this.#releases.push(pool.share.tryTake(flow, amount) ?? (await pool.wait(flow, amount, this.signal)));
    this.#releaseIfOver();
  }

  async takeBytes(pool: Pool, bytes: number): Promise<void> {
    if (bytes >= minCountedBytes) await this.take(pool, bytes);
  }

  /** Runs the handler. A client that leaves does not free its seat while its work goes on. */
  async run(handler: () => Promise<void>): Promise<void> {
    if (this.#isClosed) throw clientLeft;
    this.#isRunning = true;
    try {
      await handler();
    } finally {
      this.#isRunning = false;
      this.#releaseIfOver();
    }
  }

  /**
   * Loads a part of the reply and sends it, counted against the memory for replies. The size is known only
   * once the part is loaded, so a part that finds no room is dropped for the wait, and loaded again.
   */
  async sendCounted(
    load: () => Pieces | Promise<Pieces>,
    send: (pieces: Pieces) => Promise<void>,
  ): Promise<void> {
    let pieces: Pieces | undefined = await load();
    const bytes = lengthOf(pieces);
    if (bytes < minCountedBytes) return send(pieces);
    this.#releaseReply = this.#replies.share.tryTake(this.#flow, bytes);
    if (!this.#releaseReply) pieces = undefined;
    this.#releaseReply ??= await this.#replies.wait(this.#flow, bytes, this.signal);
    try {
      await send(pieces ?? (await load()));
    } finally {
      this.#releaseReply();
      this.#releaseReply = undefined;
    }
  }

  /** Notes that the reply has ended, or that the client has left. */
  close(): void {
    this.#isClosed = true;
    this.#controller?.abort(clientLeft);
    this.#releaseIfOver();
  }

  #releaseIfOver(): void {
    if (this.#isClosed && !this.#isRunning) for (const release of this.#releases.splice(0)) release();
  }
}

import { setTimeout as delay } from "node:timers/promises";
import { countRequest } from "../lib/async/request-load.ts";
import { memoryLimit, memoryShare } from "../lib/memory/limit.ts";
import { ApiError } from "../registry/generic/errors.ts";
import { noteRequest } from "../registry/generic/writes/large-writes.ts";
import { maxBodyBytes } from "../registry/generic/writes/request-body.ts";
import { isClosed, onClose, type Reply, type Request } from "./http.ts";
import { Pool, Ticket } from "./ticket.ts";

/** Tests may set these limits, which have no flag. */
export type Limits = Partial<Record<Level | "requests" | "replies" | "waitMs", number>>;

/** Each level has seats of its own, so that a flood of one leaves the others alone. */
type Level = "reads" | "writes" | "queries" | "watches";

const levelsByVerb: Record<string, Level> = { watch: "watches", get: "reads", list: "reads" };
/** The memory limit allows one watch for each of this many bytes. */
const limitPerWatch = 128 * 1024;
const uploadTimeoutMs = 60_000;
const drainTimeoutMs = 5000;

/** Shares seats and memory among the requests in flight, and lets those requests finish before shutdown. */
export class Traffic {
  readonly #seats: Record<Level, Pool>;
  readonly #requests: Pool;
  readonly #replies: Pool;
  readonly #drainListeners = new Set<() => void>();
  #tickets = 0;
  #isDraining = false;
  #onEmpty: (() => void) | undefined;

  constructor({ waitMs = 15_000, ...limits }: Limits = {}) {
    const watches = Math.min(20_000, Math.floor(memoryLimit() / limitPerWatch));
    this.#seats = {
      reads: new Pool("reads", limits.reads ?? 400, "seats", waitMs),
      writes: new Pool("writes", limits.writes ?? 200, "seats", waitMs),
      queries: new Pool("queries", limits.queries ?? 16, "seats", waitMs),
      // Watches last for minutes, so waiting for the seat of one is pointless.
      watches: new Pool("watches", limits.watches ?? watches, "seats", 0),
    };
    this.#requests = new Pool("requests", limits.requests ?? memoryShare("requests"), "bytes", waitMs);
    // A reply may have to wait until several stalled ones were cut.
    this.#replies = new Pool(
      "replies",
      limits.replies ?? memoryShare("replies"),
      "bytes",
      4 * waitMs,
      Infinity,
    );
  }

  inFlight(level: Level): number {
    return this.#seats[level].share.used;
  }

  /** Discovery needs no seat: the aggregator's probe must pass at any load, or the whole API goes dark. */
  async takeSeat(request: Request, reply: Reply): Promise<void> {
    const { info, served, user } = request;
    if (!info.resource) return;
    const { verb, namespace } = info.resource;
    if (this.#isDraining) {
      const message = "The server is shutting down, please try again later.";
      throw new ApiError("TooManyRequests", message, { retryAfterSeconds: 1 });
    }
    countRequest();
    noteRequest(namespace);
    this.#tickets++;
    const ticket = (request.ticket = new Ticket({ user: user.username, namespace }, this.#replies, () => {
      if (--this.#tickets === 0) this.#onEmpty?.();
    }));
    if (isClosed(reply)) ticket.close();
    else onClose(reply, () => ticket.close());
    const level = levelsByVerb[verb] ?? (served?.kind.resourceType === "query" ? "queries" : "writes");
    await ticket.take(this.#seats[level], 1);
  }

  /** Waits until the request's body has room in memory, before any of it is read. */
  async makeRoomForBody({ headers, raw, ticket }: Request, reply: Reply): Promise<void> {
    const hasBody = raw.stream ? !raw.stream.endAfterHeaders : "transfer-encoding" in headers;
    const bytes = Number(headers["content-length"] ?? (hasBody ? maxBodyBytes : 0));
    // A body over the limit is refused unread.
    if (!ticket || bytes === 0 || bytes > maxBodyBytes) return;
    await ticket.takeBytes(this.#requests, bytes);
    if (isClosed(reply)) return;
    // A client that never finishes its body must not keep its seat.
    const timer = setTimeout(() => raw.complete || reply.raw.destroy(), uploadTimeoutMs);
    onClose(reply, () => clearTimeout(timer));
  }

  /** Lets a watch hear that it must end. Returns the function that removes the listener. */
  onDrain(listener: () => void): () => void {
    if (this.#isDraining) listener();
    this.#drainListeners.add(listener);
    return () => this.#drainListeners.delete(listener);
  }

  endWatches(): void {
    for (const listener of this.#drainListeners) listener();
  }

  async drain(): Promise<void> {
    this.#isDraining = true;
    this.endWatches();
    if (this.#tickets === 0) return;
    const empty = new Promise<void>((resolve) => {
      this.#onEmpty = resolve;
    });
    await Promise.race([empty, delay(drainTimeoutMs, undefined, { ref: false })]);
  }
}

import { setTimeout as delay } from "node:timers/promises";
import { countRequest } from "../lib/async/request-load.ts";
import { ApiError } from "../registry/generic/errors.ts";
import type { Reply, Request } from "./http.ts";

export const defaultLimits = { reads: 400, writes: 200, watches: 10_000 };

export type Limits = typeof defaultLimits;

const levelsByVerb: Record<string, keyof Limits> = { watch: "watches", get: "reads", list: "reads" };
const uploadTimeoutMs = 60_000;
const drainTimeoutMs = 5000;

/** Counts the requests in flight, refuses those past a limit, and lets the rest finish before shutdown. */
export class Traffic {
  readonly #limits: Limits;
  readonly #inFlight: Limits = { reads: 0, writes: 0, watches: 0 };
  readonly #drainListeners = new Set<() => void>();
  #isDraining = false;
  #onEmpty: (() => void) | undefined;

  constructor(limits: Limits = defaultLimits) {
    this.#limits = limits;
  }

  get inFlight(): Readonly<Limits> {
    return this.#inFlight;
  }

  /** Discovery is not counted: the aggregator's probe must pass at any load, or the whole API goes dark. */
  admit({ info: { resource }, raw }: Request, reply: Reply): void {
    if (!resource) return;
    if (this.#isDraining)
      throw new ApiError("TooManyRequests", "The server is shutting down, please try again later.", {
        retryAfterSeconds: 1,
      });
    const level = levelsByVerb[resource.verb] ?? "writes";
    if (this.#inFlight[level] >= this.#limits[level]) {
      const message = `Too many requests: ${this.#limits[level]} ${level} are in flight, please try again later.`;
      throw new ApiError("TooManyRequests", message, { retryAfterSeconds: 1 });
    }
    if (isClosed(reply)) return;
    this.#inFlight[level]++;
    countRequest();
    // A client that never finishes its body must not keep its place.
    const timer =
      level === "writes" ? setTimeout(() => raw.complete || reply.raw.destroy(), uploadTimeoutMs) : undefined;
    onClose(reply, () => {
      clearTimeout(timer);
      this.#inFlight[level]--;
      if (this.#isEmpty) this.#onEmpty?.();
    });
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
    if (this.#isEmpty) return;
    const empty = new Promise<void>((resolve) => {
      this.#onEmpty = resolve;
    });
    await Promise.race([empty, delay(drainTimeoutMs, undefined, { ref: false })]);
  }

  get #isEmpty(): boolean {
    return Object.values(this.#inFlight).every((count) => count === 0);
  }
}

/** Listens on the HTTP/2 stream itself: the response to a HEAD request does not always report its close. */
export function onClose({ raw }: Reply, listener: () => void): void {
  (raw.stream ?? raw).once("close", listener);
}

/** Returns a signal that aborts when the reply ends or the client leaves. */
export function abortOnClose(reply: Reply): AbortSignal {
  const controller = new AbortController();
  if (isClosed(reply)) controller.abort();
  else onClose(reply, () => controller.abort());
  return controller.signal;
}

/** Tells whether the client has left, in which case `close` has been emitted or is about to be. */
export function isClosed({ raw }: Reply): boolean {
  return (raw.stream ?? raw).destroyed;
}

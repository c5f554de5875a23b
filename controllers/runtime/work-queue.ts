import { isUnderLoad } from "../../lib/async/request-load.ts";
import { liveQueues, type QueueState, queueMetrics } from "./queue-metrics.ts";

/** When to work on a key again: after so many milliseconds, after a growing pause with a cap, or not until it is added. */
export type Result = number | { retryWithinMs: number } | undefined;

export interface QueueOptions {
  /** Its label in the metrics. */
  name?: string;
  concurrency: number;
  /** For keys of the form namespace/name: how much of `concurrency` one namespace may take. */
  perNamespace?: number;
  work(key: string, signal: AbortSignal): Promise<Result>;
  /** A throw is retried too. */
  onError(error: unknown, key: string): void;
}

const firstBackoffMs = 250;
const maxBackoffMs = 60_000;
/** How long a queue goes on starting work before it gives way to the requests that have come meanwhile. */
const turnMs = 1;
/** Between turns while requests crowd in: a client is waiting for each of those. */
const crowdPauseMs = 20;
const maxTimerMs = 2 ** 31 - 1;

/** Works on keys in the order in which they were added, and never on one key twice at once. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #state: QueueState;
  readonly #labels: { name: string };
  /** Since when each key waits. */
  readonly #waiting = new Map<string, number>();
  readonly #running = new Map<string, { abort: AbortController; startedAt: number; done: Promise<void> }>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #isPumpDue = false;
  #hasJustWorked = false;
  #isStopped = false;

  constructor(options: QueueOptions) {
    this.#options = options;
    this.#labels = { name: options.name ?? "other" };
    this.#state = {
      ...this.#labels,
      depth: () => this.#waiting.size,
      startTimes: () => Array.from(this.#running.values(), ({ startedAt }) => startedAt),
    };
    liveQueues.add(this.#state);
  }

  add(key: string): void {
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    if (!this.#waiting.has(key)) {
      this.#waiting.set(key, performance.now());
      queueMetrics.adds.inc(this.#labels);
    }
    this.#pumpSoon();
  }

  /** Like `add`, for a key whose earlier work and failures no longer matter. */
  restart(key: string): void {
    this.#running.get(key)?.abort.abort();
    this.#failures.delete(key);
    this.add(key);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    liveQueues.delete(this.#state);
    for (const timer of this.#timers.values()) clearTimeout(timer);
    for (const { abort } of this.#running.values()) abort.abort();
    await Promise.all(Array.from(this.#running.values(), ({ done }) => done));
  }

  /** On a later turn of the event loop, so that a long queue never starves requests. */
  #pumpSoon(): void {
    if (this.#isPumpDue) return;
    this.#isPumpDue = true;
    if (this.#hasJustWorked && isUnderLoad()) setTimeout(() => this.#pump(), crowdPauseMs);
    else setImmediate(() => this.#pump());
  }

  #pump(): void {
    this.#isPumpDue = false;
    this.#hasJustWorked = false;
    const turnEnd = performance.now() + turnMs;
    for (const [key, addedAt] of this.#waiting) {
      if (this.#isStopped || this.#running.size >= this.#options.concurrency) return;
      if (this.#running.has(key) || this.#hasItsShare(key)) continue;
      this.#waiting.delete(key);
      this.#hasJustWorked = true;
      const abort = new AbortController();
      const startedAt = performance.now();
      queueMetrics.waits.observe(this.#labels, (startedAt - addedAt) / 1000);
      this.#running.set(key, { abort, startedAt, done: this.#run(key, abort.signal, startedAt) });
      if (performance.now() > turnEnd) return this.#pumpSoon();
    }
  }

  #hasItsShare(key: string): boolean {
    const { perNamespace = Infinity } = this.#options;
    if (this.#running.size < perNamespace) return false;
    const prefix = key.slice(0, key.indexOf("/") + 1);
    return [...this.#running.keys()].filter((other) => other.startsWith(prefix)).length >= perNamespace;
  }

  async #run(key: string, signal: AbortSignal, startedAt: number): Promise<void> {
    const next = await this.#options.work(key, signal).catch((error: unknown): Result => {
      if (!signal.aborted) this.#options.onError(error, key);
      return { retryWithinMs: maxBackoffMs };
    });
    queueMetrics.work.observe(this.#labels, (performance.now() - startedAt) / 1000);
    this.#running.delete(key);
    this.#pumpSoon();
    if (signal.aborted) return;
    if (typeof next === "object") queueMetrics.retries.inc(this.#labels);
    const failures = this.#failures.get(key) ?? 0;
    if (typeof next === "object") this.#failures.set(key, failures + 1);
    else this.#failures.delete(key);
    if (next === undefined || this.#waiting.has(key)) return;
    const pauseMs =
      typeof next === "object"
        ? Math.min(firstBackoffMs * 2 ** failures, maxBackoffMs, next.retryWithinMs)
        : next;
    // Up to 1% later, so that objects which were made together do not poll together for ever.
    this.#timers.set(
      key,
      setTimeout(() => this.add(key), Math.min(pauseMs * (1 + Math.random() / 100), maxTimerMs)),
    );
  }
}

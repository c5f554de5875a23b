import { isUnderLoad } from "../../lib/async/request-load.ts";
import { liveQueues, type QueueState, queueMetrics } from "./queue-metrics.ts";

/** A Result says when to work on a key again. Without one, the key waits until it is added. */
export interface Result {
  requeueAfterMs?: number;
  /** The work failed, so the queue retries after a pause that doubles up to this limit. */
  maxBackoffMs?: number;
}

export const defaultBackoff = { maxBackoffMs: 60_000 };
export const requeueNow: Result = { requeueAfterMs: 0 };

export interface QueueOptions {
  /** The name labels the queue's metrics. */
  name?: string;
  concurrency: number;
  /** One namespace may take this much of `concurrency`. Keys then have the form namespace/name. */
  perNamespace?: number;
  work(key: string, signal: AbortSignal): Promise<Result | void>;
  /** The queue retries work that throws, and reports the error here. */
  onError(error: unknown, key: string): void;
}

const firstBackoffMs = 250;
/** The queue starts work for this long, and then gives way to the requests that have come meanwhile. */
const turnMs = 1;
/** Under load, the queue pauses this long so that requests go first. */
const loadPauseMs = 20;
const maxTimerMs = 2 ** 31 - 1;

const afterMicrotasks = (): Promise<void> =>
  new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));

const namespaceOf = (key: string): string => key.slice(0, key.indexOf("/") + 1);

/** A WorkQueue works on keys in the order in which they were added, and never on one key twice at once. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #state: QueueState;
  readonly #labels: { name: string };
  /** This map holds the time since which each key waits. */
  readonly #waiting = new Map<string, number>();
  /** These keys wait, and have not been found to be held up by their namespace. */
  readonly #ready = new Set<string>();
  readonly #namespaces = new Map<string, { running: number; parked: Set<string> }>();
  /** These namespaces have parked keys, and have ended some work since the last pump. */
  readonly #freed = new Set<string>();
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
      this.#ready.add(key);
      queueMetrics.adds.inc(this.#labels);
    }
    this.#pumpSoon();
  }

  /** Adds a key whose running work and earlier failures no longer matter. */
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

  /** Work starts on a later turn of the event loop, so that a long queue never starves requests. */
  #pumpSoon(): void {
    if (this.#isPumpDue) return;
    this.#isPumpDue = true;
    if (this.#hasJustWorked && isUnderLoad()) setTimeout(() => void this.#pump(), loadPauseMs);
    else setImmediate(() => void this.#pump());
  }

  async #pump(): Promise<void> {
    this.#isPumpDue = false;
    this.#hasJustWorked = false;
    const turnEnd = performance.now() + turnMs;
    for (let room = this.#options.concurrency - this.#running.size; room > 0 && !this.#isStopped; room--) {
      const key = this.#takeNext();
      if (key === undefined) return;
      const addedAt = this.#waiting.get(key) ?? 0;
      this.#waiting.delete(key);
      this.#hasJustWorked = true;
      const abort = new AbortController();
      const startedAt = performance.now();
      queueMetrics.waits.observe(this.#labels, (startedAt - addedAt) / 1000);
      this.#running.set(key, { abort, startedAt, done: this.#run(key, abort.signal, startedAt) });
      // The turn must count what the work does after its first await, such as preparing the status write.
      await afterMicrotasks();
      if (performance.now() > turnEnd) return this.#pumpSoon();
    }
  }

  /** A key whose namespace has its share is parked, so that no later pump looks at it again in vain. */
  #takeNext(): string | undefined {
    for (const name of this.#freed) {
      const namespace = this.#namespaces.get(name);
      const [key] = namespace?.parked ?? [];
      if (namespace && key !== undefined && this.#takeShare(namespace) && namespace.parked.delete(key))
        return key;
      this.#freed.delete(name);
    }
    for (const key of this.#ready) {
      this.#ready.delete(key);
      // A running key becomes ready again when its work ends.
      if (this.#running.has(key)) continue;
      const namespace = this.#namespaces.get(namespaceOf(key)) ?? { running: 0, parked: new Set<string>() };
      this.#namespaces.set(namespaceOf(key), namespace);
      if (this.#takeShare(namespace)) return key;
      namespace.parked.add(key);
    }
    return undefined;
  }

  #takeShare(namespace: { running: number }): boolean {
    const hasRoom = namespace.running < (this.#options.perNamespace ?? Infinity);
    if (hasRoom) namespace.running++;
    return hasRoom;
  }

  #finish(key: string): void {
    const name = namespaceOf(key);
    const namespace = this.#namespaces.get(name);
    this.#running.delete(key);
    if (namespace && --namespace.running + namespace.parked.size === 0) this.#namespaces.delete(name);
    if (namespace?.parked.size) this.#freed.add(name);
    if (this.#waiting.has(key)) this.#ready.add(key);
    this.#pumpSoon();
  }

  async #run(key: string, signal: AbortSignal, startedAt: number): Promise<void> {
    const { requeueAfterMs, maxBackoffMs }: Result =
      (await this.#options.work(key, signal).catch((error: unknown) => {
        if (!signal.aborted) this.#options.onError(error, key);
        return defaultBackoff;
      })) ?? {};
    queueMetrics.work.observe(this.#labels, (performance.now() - startedAt) / 1000);
    this.#finish(key);
    if (signal.aborted) return;
    let pauseMs = requeueAfterMs;
    if (maxBackoffMs === undefined) this.#failures.delete(key);
    else {
      const failures = this.#failures.get(key) ?? 0;
      queueMetrics.retries.inc(this.#labels);
      this.#failures.set(key, failures + 1);
      pauseMs = Math.min(firstBackoffMs * 2 ** failures, defaultBackoff.maxBackoffMs, maxBackoffMs);
    }
    if (pauseMs !== undefined && !this.#waiting.has(key)) this.#addAfter(key, pauseMs);
  }

  /** The timer is made here, because a closure in `#run` would keep the work's signal alive until it fires. */
  #addAfter(key: string, pauseMs: number): void {
    // The timer runs up to 1% late, so that objects which were made together do not poll together for ever.
    this.#timers.set(
      key,
      setTimeout(() => this.add(key), Math.min(pauseMs * (1 + Math.random() / 100), maxTimerMs)),
    );
  }
}

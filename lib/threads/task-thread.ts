import { Worker } from "node:worker_threads";
import { RetryLaterError } from "../async/retry.ts";
import { ReasonError } from "../errors/reason-error.ts";
import { allowEviction } from "../memory/eviction.ts";
import { memoryLimitError } from "../memory/limit.ts";
import { workerHeapLimits } from "../memory/workers.ts";
import type { FromWorker, Tasks, ToWorker } from "./protocol.ts";

export interface RunOptions {
  signal?: AbortSignal;
  onProgress?(message: string): void;
}

interface Pending extends RunOptions {
  resolve(result: never): void;
  reject(error: unknown): void;
}

export type InputOf<T extends Tasks, Name extends keyof T> = Parameters<T[Name]>[0];
export type ResultOf<T extends Tasks, Name extends keyof T> = Awaited<ReturnType<T[Name]>>;

/** An aborted task has this long to stop by itself, and to end the programs that it started. */
const abortGraceMs = 1000;

/** A TaskThread starts its worker on demand, and ends it after an idle time to return its memory. */
export class TaskThread<T extends Tasks> {
  readonly #script: URL;
  readonly #idleMs: number;
  readonly #pending = new Map<number, Pending>();
  #worker: Worker | undefined;
  #stopWatching: (() => void) | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #nextId = 0;
  /** At this time the thread last became busy or idle. */
  #changedAt = 0;

  constructor(script: URL, idleMs: number) {
    this.#script = script;
    this.#idleMs = idleMs;
  }

  async run<Name extends keyof T & string>(
    task: Name,
    input: InputOf<T, Name>,
    options: RunOptions = {},
  ): Promise<ResultOf<T, Name>> {
    const { signal } = options;
    signal?.throwIfAborted();
    const id = this.#nextId++;
    const worker = (this.#worker ??= this.#start());
    let graceTimer: NodeJS.Timeout | undefined;
    const abort = (): void => {
      worker.postMessage({ id, abort: true } satisfies ToWorker);
      graceTimer = setTimeout(() => this.#abandon(id), abortGraceMs);
    };
    clearTimeout(this.#idleTimer);
    worker.ref();
    if (this.#pending.size === 0) this.#changedAt = performance.now();
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { ...options, resolve, reject });
        worker.postMessage({ id, task, input } satisfies ToWorker);
      });
    } finally {
      signal?.removeEventListener("abort", abort);
      clearTimeout(graceTimer);
      this.#pending.delete(id);
      if (this.#pending.size === 0) {
        this.#changedAt = performance.now();
        this.#worker?.unref();
        clearTimeout(this.#idleTimer);
        this.#idleTimer = setTimeout(() => this.#terminate(), this.#idleMs).unref();
      }
    }
  }

  /** A task that does not heed its signal is stopped by force, unless others share the thread. */
  #abandon(id: number): void {
    const pending = this.#pending.get(id);
    if (this.#pending.size === 1) this.#terminate();
    pending?.reject(pending.signal?.reason);
  }

  #terminate(): void {
    this.#stopWatching?.();
    void this.#worker?.terminate();
    this.#worker = undefined;
  }

  #start(): Worker {
    const worker = new Worker(this.#script, { execArgv: [], resourceLimits: workerHeapLimits() });
    const fail = (error: Error): void => {
      if (this.#worker !== worker) return;
      this.#terminate();
      for (const pending of this.#pending.values()) pending.reject(error);
    };
    const evict = (): void => fail(memoryLimitError("the work under way"));
    this.#stopWatching = allowEviction({
      activity: () => ({ isBusy: this.#pending.size > 0, since: this.#changedAt }),
      evict,
    });
    worker.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "ERR_WORKER_OUT_OF_MEMORY" ? evict() : fail(error),
    );
    worker.on("exit", (code) => fail(new Error(`a worker thread ended with code ${code}`)));
    return worker.on("message", (message: FromWorker) => {
      const pending = this.#pending.get(message.id);
      if ("progress" in message) pending?.onProgress?.(message.progress);
      else if ("result" in message) pending?.resolve(message.result as never);
      else if (pending?.signal?.aborted) pending.reject(pending.signal.reason);
      else {
        const { reason, message: text, waitMs } = message.error;
        if (waitMs) pending?.reject(new RetryLaterError(text, waitMs));
        else pending?.reject(reason ? new ReasonError(reason, text) : new Error(text));
      }
    });
  }
}

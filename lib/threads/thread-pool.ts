import type { Tasks } from "./protocol.ts";
import { TaskThread } from "./task-thread.ts";

export interface UseOptions {
  /** A caller whose signal is aborted leaves the queue. Pass the signal to `thread.run` as well. */
  signal?: AbortSignal;
}

/** A ThreadPool lends threads to work that occupies one fully. Callers beyond their number wait their turn. */
export class ThreadPool<T extends Tasks> {
  /** The thread that was used last is used next: its caches are warm, and the others may end. */
  readonly #free: TaskThread<T>[];
  readonly #waiting = new Set<(thread: TaskThread<T>) => void>();

  constructor(script: URL, size: number, idleMs: number) {
    this.#free = Array.from({ length: size }, () => new TaskThread<T>(script, idleMs));
  }

  async use<R>(work: (thread: TaskThread<T>) => Promise<R>, { signal }: UseOptions = {}): Promise<R> {
    signal?.throwIfAborted();
    const thread = this.#free.pop() ?? (await this.#wait(signal));
    try {
      return await work(thread);
    } finally {
      const [next] = this.#waiting;
      if (next) next(thread);
      else this.#free.push(thread);
    }
  }

  #wait(signal: AbortSignal | undefined): Promise<TaskThread<T>> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(take);
        reject(signal?.reason);
      };
      const take = (thread: TaskThread<T>): void => {
        this.#waiting.delete(take);
        signal?.removeEventListener("abort", leave);
        resolve(thread);
      };
      this.#waiting.add(take);
      signal?.addEventListener("abort", leave, { once: true });
    });
  }
}

import { FairSemaphore, type UseOptions } from "./fair-semaphore.ts";
import type { Tasks } from "./protocol.ts";
import { TaskThread } from "./task-thread.ts";

export type { UseOptions };

/** A ThreadPool lends threads to work that occupies one fully. Tenants take turns when all are busy. */
export class ThreadPool<T extends Tasks> {
  /** The thread that was used last is used next: its caches are warm, and the others may end. */
  readonly #free: TaskThread<T>[];
  readonly #turns: FairSemaphore;

  constructor(script: URL, size: number, idleMs: number, perTenant = size) {
    this.#free = Array.from({ length: size }, () => new TaskThread<T>(script, idleMs));
    this.#turns = new FairSemaphore(size, perTenant);
  }

  /** The signal ends only the wait, so `work` should pass it to `thread.run` as well. */
  async use<R>(work: (thread: TaskThread<T>) => Promise<R>, options?: UseOptions): Promise<R> {
    const release = await this.#turns.acquire(1, options);
    const thread = this.#free.pop() as TaskThread<T>;
    try {
      return await work(thread);
    } finally {
      this.#free.push(thread);
      release();
    }
  }
}

import type { Tasks } from "./protocol.ts";
import { TaskThread } from "./task-thread.ts";

/** Threads for work that occupies one fully. Callers beyond their number wait their turn. */
export class ThreadPool<T extends Tasks> {
  /** The thread that was used last is used next: its caches are warm, and the others may end. */
  readonly #free: TaskThread<T>[];
  readonly #waiting: ((thread: TaskThread<T>) => void)[] = [];

  constructor(script: URL, size: number, idleMs: number) {
    this.#free = Array.from({ length: size }, () => new TaskThread<T>(script, idleMs));
  }

  async use<R>(work: (thread: TaskThread<T>) => Promise<R>): Promise<R> {
    const thread =
      this.#free.pop() ?? (await new Promise<TaskThread<T>>((resolve) => this.#waiting.push(resolve)));
    try {
      return await work(thread);
    } finally {
      const next = this.#waiting.shift();
      if (next) next(thread);
      else this.#free.push(thread);
    }
  }
}

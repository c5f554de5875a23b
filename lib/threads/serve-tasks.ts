import { parentPort } from "node:worker_threads";
import { RetryLaterError } from "../async/retry.ts";
import type { FromWorker, TaskContext, Tasks, ToWorker } from "./protocol.ts";

/** Runs, inside a worker thread, the tasks that its TaskThread sends. */
export function serveTasks(tasks: Tasks): void {
  const running = new Map<number, AbortController>();
  const send = (message: FromWorker, moved?: ArrayBuffer[]): void => parentPort?.postMessage(message, moved);

  async function run(id: number, task: string, input: unknown): Promise<void> {
    const controller = new AbortController();
    running.set(id, controller);
    try {
      const moved: ArrayBuffer[] = [];
      const context: TaskContext = {
        signal: controller.signal,
        progress: (progress) => send({ id, progress }),
        handOver(blocks) {
          for (const { buffer } of blocks) moved.push(buffer as ArrayBuffer);
          return blocks;
        },
      };
      send({ id, result: await tasks[task]?.(input as never, context) }, moved);
    } catch (error) {
      const { message, reason } = error as Error & { reason?: unknown };
      const isReason = typeof reason === "string" && /^[A-Z]\w+$/.test(reason);
      const waitMs = error instanceof RetryLaterError ? error.waitMs : undefined;
      send({ id, error: { message, reason: isReason ? reason : undefined, waitMs } });
    } finally {
      running.delete(id);
    }
  }

  parentPort?.on("message", (message: ToWorker) => {
    if ("abort" in message) running.get(message.id)?.abort();
    else void run(message.id, message.task, message.input);
  });
}

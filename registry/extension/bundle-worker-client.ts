import { TaskThread } from "../../lib/threads/task-thread.ts";
import type { tasks } from "./bundle-worker.ts";

/** The bundle worker pulls, renders and compares bundles off the serving thread. */
export type BundleWorker = TaskThread<typeof tasks>;

export function createBundleWorker(): BundleWorker {
  return new TaskThread(new URL("./bundle-worker.js", import.meta.url), 30_000);
}

import { TaskThread } from "../../lib/threads/task-thread.ts";
import type { tasks } from "./ocm-worker.ts";

/** Components and ComponentFeeds share this thread, and so its limits on memory. */
export const ocmThread = new TaskThread<typeof tasks>(new URL("./ocm-worker.js", import.meta.url), 90_000);

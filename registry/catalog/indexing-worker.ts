import { indexStream } from "../../artifacts/sources/fbc/reindex.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";

export const tasks = {
  // A small Buffer lies in Node's shared pool, which cannot be handed over, so the bytes get a buffer of their own.
  index: ({ streamFile, version }: { streamFile: string; version: string }, { handOver }: TaskContext) =>
    handOver([new Uint8Array(Buffer.concat(indexStream(streamFile, version)))]),
};

serveTasks(tasks);

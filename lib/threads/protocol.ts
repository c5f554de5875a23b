export interface TaskContext {
  signal: AbortSignal;
  progress(this: void, message: string): void;
  /** Marks blocks of the result to be moved instead of copied. Each block must have its own buffer. */
  handOver(this: void, blocks: Uint8Array[]): Uint8Array[];
}

/** Tasks are the functions that a worker thread offers. Their inputs and results are plain data. */
export type Tasks = Record<string, (input: never, context: TaskContext) => unknown>;

export type ToWorker = { id: number; task: string; input: unknown } | { id: number; abort: true };

export type FromWorker =
  | { id: number; progress: string }
  | { id: number; result: unknown }
  | { id: number; error: { message: string; reason?: string; waitMs?: number } };

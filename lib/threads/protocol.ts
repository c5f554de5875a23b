export interface TaskContext {
  signal: AbortSignal;
  progress(this: void, message: string): void;
  /** Marks bytes of the result to be moved, not copied. Each must have a buffer of its own. */
  handOver(this: void, blocks: Uint8Array[]): Uint8Array[];
}

/** What a worker thread offers, by name. Inputs and results are plain data. */
export type Tasks = Record<string, (input: never, context: TaskContext) => unknown>;

export type ToWorker = { id: number; task: string; input: unknown } | { id: number; abort: true };

export type FromWorker =
  | { id: number; progress: string }
  | { id: number; result: unknown }
  | { id: number; error: { message: string; reason?: string } };

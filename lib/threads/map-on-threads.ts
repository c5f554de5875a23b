import { setImmediate as nextTurn } from "node:timers/promises";

/** A helper is sent this many inputs ahead, because it gets new ones only between this thread's own. */
const backlog = 4;

/**
 * Yields the result of each input, in order. This thread works on inputs too, whenever the next result is not
 * ready. A failure is thrown when its input's turn comes, so it does not depend on which thread was faster.
 */
export async function* mapOnThreads<Input, Result>(
  inputs: readonly Input[],
  work: (input: Input) => Result,
  helpers: readonly ((input: Input) => Promise<Result>)[],
): AsyncGenerator<Result, undefined> {
  const started = new Map<number, Promise<Result>>();
  const finished = new Set<number>();
  let next = 0;
  const start = async (run: (input: Input) => Result | Promise<Result>): Promise<void> => {
    const index = next++;
    const result = (async () => run(inputs[index] as Input))();
    started.set(index, result);
    // After a failure, no later result will be asked for.
    await result.catch(() => (next = inputs.length));
    finished.add(index);
  };
  const keepBusy = async (helper: (input: Input) => Promise<Result>): Promise<void> => {
    while (next < inputs.length) await start(helper);
  };
  const helping = Array.from({ length: backlog }, () => helpers.map(keepBusy)).flat();
  try {
    for (const index of inputs.keys()) {
      while (!finished.has(index) && next < inputs.length) {
        await start(work);
        await nextTurn();
      }
      yield await (started.get(index) as Promise<Result>);
      started.delete(index);
    }
  } finally {
    next = inputs.length;
    await Promise.all(helping);
  }
}

import { ReasonError } from "../errors/reason-error.ts";
import { describeMemoryLimit, memoryShare } from "../memory/limit.ts";
import { withWorkerMemory } from "../memory/workers.ts";
import type { TaskThread } from "../threads/task-thread.ts";
import { ThreadPool, type UseOptions } from "../threads/thread-pool.ts";
import type { BudgetLimits } from "./budget.ts";

const quickLimits: BudgetLimits = { cost: 100_000, outputBytes: 4 * 2 ** 20 };
const fullLimits: BudgetLimits = { cost: 20_000_000, outputBytes: 128 * 2 ** 20 };
/** The timeout stops work that the budget fails to count. */
const timeoutMs = 30_000;
const idleMs = 60_000;

type EvaluationTasks<Input, Result> = {
  evaluate(request: { input: Input; limits: BudgetLimits }): Result | Promise<Result>;
};
export interface EvaluateOptions extends UseOptions {
  /** The input is known to be too large for the quick threads. */
  isLarge?: boolean;
}

type Pool<Input, Result> = ThreadPool<EvaluationTasks<Input, Result>>;

/**
 * An Evaluator runs users' expressions off the serving thread. Each input is tried on a small budget first,
 * and moves to other threads if it is costly or its result is large, so that cheap inputs never wait for it.
 */
export class Evaluator<Input, Result> {
  readonly #quick: Pool<Input, Result>;
  readonly #large: Pool<Input, Result>;
  readonly #slow: Pool<Input, Result>;

  /** `script` serves one task, `evaluate`. */
  constructor(script: URL) {
    this.#quick = new ThreadPool(script, 2, idleMs);
    // A tenant gets one of these threads at a time, which leaves the other to everyone else.
    this.#large = new ThreadPool(script, 2, idleMs, 1);
    this.#slow = new ThreadPool(script, 2, idleMs, 1);
  }

  /**
   * An input that cannot be evaluated fails with a ReasonError, and an aborted call with the signal's reason.
   * An input that takes much memory may be given as a function, which is called only once a thread is free.
   */
  async evaluate(input: Input | (() => Promise<Input>), options: EvaluateOptions = {}): Promise<Result> {
    const needs = { isCostly: false, isLarge: options.isLarge ?? false };
    for (;;) {
      try {
        return await this.#attempt(input, needs, options);
      } catch (error) {
        if (!(error instanceof ReasonError)) throw error;
        if (error.reason === "TooCostly" && !needs.isCostly) needs.isCostly = true;
        else if (error.reason !== "PayloadTooLarge") throw error;
        else if (!needs.isLarge) needs.isLarge = true;
        else if (maxOutputBytes() === fullLimits.outputBytes) throw error;
        else throw new ReasonError(error.reason, `${error.message}, or raise ${describeMemoryLimit()}`);
      }
    }
  }

  #attempt(
    input: Input | (() => Promise<Input>),
    { isCostly, isLarge }: { isCostly: boolean; isLarge: boolean },
    options: UseOptions,
  ): Promise<Result> {
    const limits = {
      cost: (isCostly ? fullLimits : quickLimits).cost,
      outputBytes: isLarge ? maxOutputBytes() : quickLimits.outputBytes,
    };
    const run = async (thread: TaskThread<EvaluationTasks<Input, Result>>): Promise<Result> =>
      runOn(thread, { input: input instanceof Function ? await input() : input, limits }, options.signal);
    // Quick work reserves nothing, so that it never waits for another tenant's loads.
    if (!isCostly && !isLarge) return this.#quick.use(run, options);
    const bytes = memoryShare("workers") / 8 + (isLarge ? limits.outputBytes : 0);
    return (isCostly ? this.#slow : this.#large).use(
      (thread) => withWorkerMemory(bytes, () => run(thread), options),
      options,
    );
  }
}

function maxOutputBytes(): number {
  return Math.min(fullLimits.outputBytes, memoryShare("answers"));
}

async function runOn<Input, Result>(
  thread: TaskThread<EvaluationTasks<Input, Result>>,
  request: { input: Input; limits: BudgetLimits },
  caller?: AbortSignal,
): Promise<Result> {
  caller?.throwIfAborted();
  // One controller and a timer cost a fraction of AbortSignal.any and AbortSignal.timeout.
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = setTimeout(abort, timeoutMs).unref();
  caller?.addEventListener("abort", abort);
  try {
    return (await thread.run("evaluate", request, { signal: controller.signal })) as Result;
  } catch (error) {
    caller?.throwIfAborted();
    if (!controller.signal.aborted) throw error;
    throw new ReasonError(
      "Aborted",
      `the evaluation took more than ${timeoutMs / 1000} s; simplify it or select less`,
    );
  } finally {
    clearTimeout(timer);
    caller?.removeEventListener("abort", abort);
  }
}

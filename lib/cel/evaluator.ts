import { ReasonError } from "../errors/reason-error.ts";
import type { TaskThread } from "../threads/task-thread.ts";
import { ThreadPool, type UseOptions } from "../threads/thread-pool.ts";
import type { BudgetLimits } from "./budget.ts";
import type { BudgetError } from "./errors.ts";

const quickLimits: BudgetLimits = { cost: 100_000, outputBytes: 4 * 2 ** 20 };
const fullLimits: BudgetLimits = { cost: 20_000_000, outputBytes: 128 * 2 ** 20 };
const largeLimits: BudgetLimits = { ...fullLimits, cost: quickLimits.cost };
/** The timeout stops work that the budget fails to count. */
const timeoutMs = 30_000;
const idleMs = 60_000;

type EvaluationTasks<Input, Result> = {
  evaluate(request: { input: Input; limits: BudgetLimits }): Result | Promise<Result>;
};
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
    this.#large = new ThreadPool(script, 1, idleMs);
    this.#slow = new ThreadPool(script, 2, idleMs);
  }

  /** An input that cannot be evaluated fails with a ReasonError, and an aborted call with the signal's reason. */
  evaluate(input: Input, options: UseOptions = {}): Promise<Result> {
    const run = (pool: Pool<Input, Result>, limits: BudgetLimits): Promise<Result> =>
      pool.use((thread) => runOn(thread, { input, limits }, options.signal), options);
    return run(this.#quick, quickLimits)
      .catch(onSpent("PayloadTooLarge", () => run(this.#large, largeLimits)))
      .catch(onSpent("TooCostly", () => run(this.#slow, fullLimits)));
  }
}

async function runOn<Input, Result>(
  thread: TaskThread<EvaluationTasks<Input, Result>>,
  request: { input: Input; limits: BudgetLimits },
  caller?: AbortSignal,
): Promise<Result> {
  const timeout = AbortSignal.timeout(timeoutMs);
  try {
    const signal = caller ? AbortSignal.any([caller, timeout]) : timeout;
    return (await thread.run("evaluate", request, { signal })) as Result;
  } catch (error) {
    caller?.throwIfAborted();
    const isOutOfMemory = (error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY";
    if (!timeout.aborted && !isOutOfMemory) throw error;
    const limit = isOutOfMemory ? "its memory" : `${timeoutMs / 1000} s`;
    throw new ReasonError("Aborted", `the evaluation took more than ${limit}; simplify it or select less`);
  }
}

function onSpent<Result>(
  reason: BudgetError["reason"],
  retry: () => Promise<Result>,
): (error: unknown) => Promise<Result> {
  return (error) => {
    if (error instanceof ReasonError && error.reason === reason) return retry();
    throw error;
  };
}

import { ReasonError } from "../errors/reason-error.ts";
import { ThreadPool } from "../threads/thread-pool.ts";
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

/**
 * An Evaluator runs users' expressions off the serving thread. Each input is tried on a small budget first,
 * and moves to other threads if it is costly or its result is large, so that cheap inputs never wait for it.
 */
export class Evaluator<Input, Result> {
  readonly #quick: ThreadPool<EvaluationTasks<Input, Result>>;
  readonly #large: ThreadPool<EvaluationTasks<Input, Result>>;
  readonly #slow: ThreadPool<EvaluationTasks<Input, Result>>;

  /** `script` serves one task, `evaluate`. */
  constructor(script: URL) {
    this.#quick = new ThreadPool(script, 2, idleMs);
    this.#large = new ThreadPool(script, 1, idleMs);
    this.#slow = new ThreadPool(script, 2, idleMs);
  }

  /** An input that cannot be evaluated fails with a ReasonError. */
  evaluate(input: Input): Promise<Result> {
    return this.#run(this.#quick, input, quickLimits)
      .catch(onSpent("PayloadTooLarge", () => this.#run(this.#large, input, largeLimits)))
      .catch(onSpent("TooCostly", () => this.#run(this.#slow, input, fullLimits)));
  }

  #run(
    pool: ThreadPool<EvaluationTasks<Input, Result>>,
    input: Input,
    limits: BudgetLimits,
  ): Promise<Result> {
    return pool.use(async (thread): Promise<Result> => {
      const signal = AbortSignal.timeout(timeoutMs);
      try {
        return (await thread.run("evaluate", { input, limits }, { signal })) as Result;
      } catch (error) {
        const isOutOfMemory = (error as NodeJS.ErrnoException).code === "ERR_WORKER_OUT_OF_MEMORY";
        if (!signal.aborted && !isOutOfMemory) throw error;
        throw new ReasonError(
          "Aborted",
          `the evaluation took more than ${isOutOfMemory ? "its memory" : `${timeoutMs / 1000} s`}; simplify it or select less`,
        );
      }
    });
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

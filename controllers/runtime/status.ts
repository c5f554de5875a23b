import type { Problem } from "../../lib/errors/reason-error.ts";
import { type ConditionState, findCondition, toConditions } from "../../registry/generic/conditions.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import type { Context } from "./context.ts";
import {
  inactive,
  progressing,
  type Readiness,
  type Reconciled,
  readReadiness,
  ready,
  summarize,
} from "./readiness.ts";

const progressIntervalMs = 2000;

/**
 * A StatusWriter collects what one reconcile finds out about an object, and writes it in one go.
 * The runtime flushes it when the reconcile ends. An unchanged status causes no write.
 */
export class StatusWriter<T extends Reconciled> {
  readonly #context: Context;
  readonly #kind: StoredKind<T>;
  readonly #object: T;
  #summary: ConditionState[] | undefined;
  #conditions: ConditionState[] = [];
  #fields: Partial<T["status"]> = {};

  constructor(context: Context, kind: StoredKind<T>, object: T) {
    this.#context = context;
    this.#kind = kind;
    this.#object = object;
  }

  /** Sets the outcome. Nothing is written without one. */
  mark(readiness: Readiness): this {
    this.#summary = summarize(readiness);
    return this;
  }

  markReady(message: string): this {
    return this.mark(ready(message));
  }

  /** Says that work is under way. What Ready last said of this generation stands until the work ends. */
  markReconciling(work: Problem): this {
    const lastReady = readReadiness(this.#object) && findCondition(this.#object.status, "Ready");
    this.#summary = summarize(progressing(work), lastReady);
    return this;
  }

  /** Keeps what Ready last said, because a suspended object is not looked at. */
  markSuspended(): this {
    const problem = { reason: "Suspended", message: "spec.suspend is set; clear it to go on" };
    this.#summary = summarize(inactive(problem), findCondition(this.#object.status, "Ready"));
    return this;
  }

  /** Sets the kind's own conditions. A stored condition that is not among them is removed. */
  setConditions(...conditions: ConditionState[]): this {
    this.#conditions = conditions;
    return this;
  }

  /** Sets fields of the status. A field that is given as undefined is removed. */
  setFields(fields: Partial<T["status"]>): this {
    Object.assign(this.#fields, fields);
    return this;
  }

  /** Writes what is marked so far. A reconcile calls this when its next step needs the status on disk. */
  async flush(): Promise<void> {
    if (!this.#summary) return;
    const [conditions, fields] = [[...this.#conditions, ...this.#summary], this.#fields];
    [this.#summary, this.#conditions, this.#fields] = [undefined, [], {}];
    const { generation } = this.#object.metadata;
    // In Node 20, a leading spread with new members behind it is several times slower.
    await this.#context.registry.modifyStatus(this.#kind, this.#object, (status) =>
      Object.assign({}, status, fields, {
        observedGeneration: generation,
        conditions: toConditions(conditions, status ?? {}, generation),
      }),
    );
  }

  /** Runs `work`, and writes what `markProgress` marks every few seconds. Quick work causes no write. */
  async during<R>(
    markProgress: (progress: string) => unknown,
    work: (report: (progress: string) => void) => Promise<R>,
  ): Promise<R> {
    let progress = "";
    let written = Promise.resolve();
    const write = (): Promise<void> => {
      markProgress(progress);
      return this.flush();
    };
    const timer = setInterval(() => {
      written = written
        .then(write)
        .catch((err: unknown) => this.#context.logger.warn({ err }, "cannot write progress"));
    }, progressIntervalMs);
    try {
      return await work((message) => {
        progress = message;
      });
    } finally {
      clearInterval(timer);
      await written;
    }
  }
}

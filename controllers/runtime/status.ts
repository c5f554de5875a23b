// The conditions that every reconciled kind has, as Flux, Helm and `kubectl wait` read them.
import {
  type ConditionState,
  findCondition,
  type ReconciledStatus,
  toConditions,
} from "../../registry/generic/conditions.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Context } from "./context.ts";

export type Reconciled = KubeObject & { status?: ReconciledStatus };

/** OLM's condition, which the kinds that come from it have beside these. */
export function progressingCondition(
  status: "True" | "False",
  reason: string,
  message: string,
): ConditionState {
  return { type: "Progressing", status, reason, message };
}

export function ready(message: string): ConditionState[] {
  return [{ type: "Ready", status: "True", reason: "Succeeded", message }];
}

/** Not ready, and it may become so without anyone's help. */
export function retrying(reason: string, message: string): ConditionState[] {
  return [
    { type: "Ready", status: "False", reason, message },
    { type: "Reconciling", status: "True", reason: "ProgressingWithRetry", message },
  ];
}

/** Not ready until a person acts. */
export function stalled(reason: string, message: string): ConditionState[] {
  return [
    { type: "Ready", status: "False", reason, message },
    { type: "Stalled", status: "True", reason, message },
  ];
}

/** Work is under way. What Ready last said of this generation stands until the work ends. */
export function working(object: Reconciled, reason: string, message: string): ConditionState[] {
  const last = findCondition(object.status, "Ready");
  return [
    last && last.observedGeneration === object.metadata.generation
      ? last
      : { type: "Ready", status: "False", reason, message },
    { type: "Reconciling", status: "True", reason: "Progressing", message },
  ];
}

export function suspended({ status }: Reconciled): ConditionState[] {
  return [
    findCondition(status, "Ready") ?? {
      type: "Ready",
      status: "False",
      reason: "Suspended",
      message: "spec.suspend is set; clear it to go on",
    },
  ];
}

/** Writes the status of one object, as of the generation that is being reconciled. An unchanged status is no write. */
export class StatusWriter<T extends Reconciled> {
  readonly #context: Context;
  readonly #kind: StoredKind<T>;
  readonly #object: T;

  constructor(context: Context, kind: StoredKind<T>, object: T) {
    this.#context = context;
    this.#kind = kind;
    this.#object = object;
  }

  /** Replaces the conditions. A field that is undefined in `fields` is removed. */
  write(states: ConditionState[], fields: Partial<T["status"]> = {}): Promise<void> {
    const { generation } = this.#object.metadata;
    // In Node 20, a leading spread with new members behind it is several times slower.
    return this.#context.registry.modifyStatus(this.#kind, this.#object, (status) =>
      Object.assign({}, status, fields, {
        observedGeneration: generation,
        conditions: toConditions(states, status ?? {}, generation),
      }),
    );
  }

  /** Runs `work`, and while it lasts shows its progress, at a bounded rate. Quick work causes no write. */
  async during<R>(
    states: (progress: string) => ConditionState[],
    work: (report: (progress: string) => void) => Promise<R>,
  ): Promise<R> {
    let progress = "";
    let written = Promise.resolve();
    const timer = setInterval(() => {
      written = written
        .then(() => this.write(states(progress)))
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

const progressIntervalMs = 2000;

// This file alone builds Ready, Reconciling and Stalled, which Flux, Helm and `kubectl wait` read.
import type { Problem } from "../../lib/errors/reason-error.ts";
import {
  type ConditionState,
  findCondition,
  type ReconciledStatus,
} from "../../registry/generic/conditions.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";

export type Reconciled = KubeObject & { status?: ReconciledStatus };

export const readinessTypes = ["Ready", "Reconciling", "Stalled"];

/** Each state gives the status of Ready and, while work goes on, the reason of Reconciling. */
const states = {
  Ready: { status: "True", reconciling: undefined },
  Pending: { status: "Unknown", reconciling: "Progressing" },
  Progressing: { status: "False", reconciling: "Progressing" },
  Retrying: { status: "False", reconciling: "ProgressingWithRetry" },
  Stalled: { status: "False", reconciling: undefined },
  Inactive: { status: "False", reconciling: undefined },
} as const;

/** Readiness is the outcome of a reconcile. */
export interface Readiness extends Problem {
  state: keyof typeof states;
}

const inState =
  (state: Readiness["state"]) =>
  ({ reason, message }: Problem): Readiness => ({ state, reason, message });

export const ready = (message: string): Readiness => ({ state: "Ready", reason: "Succeeded", message });
/** The object is not ready yet, and nothing is wrong. */
export const progressing = inState("Progressing");
/** The object is not ready, and may become so without anyone's help. */
export const retrying = inState("Retrying");
/** The object is not ready until a person acts. */
export const stalled = inState("Stalled");
/** The object is not ready, and no controller works to make it so. */
export const inactive = inState("Inactive");

/** With `lastReady`, that condition stays in place of the Ready that the outcome would give. */
export function summarize(
  { state, reason, message }: Readiness,
  lastReady?: ConditionState,
): ConditionState[] {
  const { status, reconciling } = states[state];
  const conditions: ConditionState[] = [lastReady ?? { type: "Ready", status, reason, message }];
  if (reconciling) conditions.push({ type: "Reconciling", status: "True", reason: reconciling, message });
  if (state === "Stalled") conditions.push({ type: "Stalled", status: "True", reason, message });
  return conditions;
}

/** Reads the outcome back from an object's conditions, if they describe its present generation. */
export function readReadiness(object: Reconciled | undefined): Readiness | undefined {
  const [condition, reconciling, isStalled] = readinessTypes.map((type) =>
    findCondition(object?.status, type),
  );
  if (!condition || condition.observedGeneration !== object?.metadata.generation) return undefined;
  if (condition.status !== "False")
    return inState(condition.status === "True" ? "Ready" : "Pending")(condition);
  if (reconciling) return (reconciling.reason === "Progressing" ? progressing : retrying)(condition);
  return (isStalled ? stalled : inactive)(condition);
}

export function isReady(object: Reconciled | undefined): boolean {
  return readReadiness(object)?.state === "Ready";
}

export function trueCondition(type: string, reason: string, message: string): ConditionState {
  return { type, status: "True", reason, message };
}

export function falseCondition(type: string, { reason, message }: Problem): ConditionState {
  return { type, status: "False", reason, message };
}

/** The kinds that come from OLM have its condition Progressing beside the common ones. */
export function progressingCondition(
  status: "True" | "False",
  reason: string,
  message: string,
): ConditionState {
  return { type: "Progressing", status, reason, message };
}

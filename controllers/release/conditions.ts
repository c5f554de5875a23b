import type { Problem } from "../../lib/errors/reason-error.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import { type Reconciled, retrying, stalled } from "../runtime/status.ts";

export function holds(type: string, reason: string, message: string): ConditionState {
  return { type, status: "True", reason, message };
}

export function fails(type: string, { reason, message }: Problem): ConditionState {
  return { type, status: "False", reason, message };
}

/** Ready, for a problem that ends when another object appears or a registry answers. */
export function waitingFor({ reason, message }: Problem): ConditionState[] {
  return retrying(reason, message);
}

/** Ready, for a problem that only an edit ends. */
export function stuckOn({ reason, message }: Problem): ConditionState[] {
  return stalled(reason, message);
}

/** The Ready condition, if it speaks of the object's present spec. */
export function readinessOf(object: Reconciled | undefined): ConditionState | undefined {
  const condition = findCondition(object?.status, "Ready");
  return condition?.observedGeneration === object?.metadata.generation ? condition : undefined;
}

export function isReady(object: Reconciled | undefined): boolean {
  return readinessOf(object)?.status === "True";
}

const maxListed = 5;

/** The first few of many messages. */
export function summaryOf(messages: string[]): string {
  const rest = messages.length - maxListed;
  return [...messages.slice(0, maxListed), ...(rest > 0 ? [`And ${rest} more`] : [])].join(". ");
}

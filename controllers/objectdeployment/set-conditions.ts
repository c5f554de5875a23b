import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import type { ClusterObjectSet } from "../../registry/objectdeployment/cluster-object-set.ts";
import { retrying, stalled } from "../runtime/status.ts";

/** The conditions of a set, by the reason of Ready. */
export function readinessOf(reason: string, message: string): ConditionState[] {
  const ready = (status: ConditionState["status"]): ConditionState => ({
    type: "Ready",
    status,
    reason,
    message,
  });
  const progressing: ConditionState = { type: "Reconciling", status: "True", reason: "Progressing", message };
  switch (reason) {
    case "AllObjectsReady":
      return [ready("True")];
    case "Pending":
      return [ready("Unknown"), progressing];
    case "ObjectsNotReady":
    case "Archiving":
      return [ready("False"), progressing];
    case "PreconditionsNotMet":
      return retrying(reason, message);
    case "Superseded":
    case "Archived":
      return [ready("False")];
    default:
      return stalled(reason, message);
  }
}

/** Whether its teardown has finished. */
export function isArchived({ spec, status }: ClusterObjectSet): boolean {
  return spec.lifecycleState === "Archived" && findCondition(status, "Ready")?.reason === "Archived";
}

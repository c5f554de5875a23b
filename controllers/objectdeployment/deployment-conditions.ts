// A deployment's conditions follow from its revisions. As upstream, Progressing is False once it is done.
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import type { ClusterObjectDeployment } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { type ClusterObjectSet, isActive } from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  falseCondition,
  progressing,
  progressingCondition,
  type Readiness,
  ready,
  retrying,
  stalled,
  trueCondition,
} from "../runtime/readiness.ts";

export interface Outcome {
  readiness: Readiness;
  progress: ConditionState;
}

export function inProgress(reason: string, message: string): Outcome {
  return {
    readiness: progressing({ reason, message }),
    progress: progressingCondition("True", reason, message),
  };
}

export function blocked(reason: string, message: string): Outcome {
  return {
    readiness: stalled({ reason, message }),
    progress: progressingCondition("False", reason, message),
  };
}

export function availableCondition(owned: ClusterObjectSet[]): ConditionState {
  const active = owned.filter(isActive);
  const working = active.findLast(isWorking);
  if (working) return trueCondition("Available", "Available", `${working.metadata.name} is available`);
  return falseCondition(
    "Available",
    active.length > 0
      ? { reason: "Unavailable", message: "no active revision has all its objects ready" }
      : { reason: "NoActiveRevision", message: "there is no active revision" },
  );
}

/** A revision that is being replaced still works while its objects pass their probes, whoever holds them. */
function isWorking({ status }: ClusterObjectSet): boolean {
  const condition = findCondition(status, "Ready");
  const isIntact =
    !!status?.completedAt && !!status.objectCounts && status.objectCounts.ready === status.objectCounts.total;
  return condition?.status === "True" || (condition?.reason === "Superseded" && isIntact);
}

/** Returns how long the revision has left to complete, which is negative when it is late. */
export function timeLeftMs(
  { spec }: ClusterObjectDeployment,
  { metadata, status }: ClusterObjectSet,
): number {
  if (!spec.progressDeadlineMinutes || status?.completedAt) return Infinity;
  return Date.parse(metadata.creationTimestamp ?? "") + spec.progressDeadlineMinutes * 60_000 - Date.now();
}

export function judgeProgress(deployment: ClusterObjectDeployment, newest: ClusterObjectSet): Outcome {
  const { name } = newest.metadata;
  const { reason, status, message: detail } = findCondition(newest.status, "Ready") ?? {};
  const message = `${name}: ${detail ?? "the rollout is starting"}`;
  const isStalled = !!findCondition(newest.status, "Stalled");
  if (newest.status?.completedAt) {
    const done = progressingCondition("False", "NewClusterObjectSetProgressed", `${name} has completed`);
    const needsPerson = reason === "Superseded" || isStalled;
    const notReady = (needsPerson ? stalled : retrying)({ reason: reason ?? "ObjectsNotReady", message });
    return { readiness: status === "True" ? ready(message) : notReady, progress: done };
  }
  if (reason === "ObjectCollision") return blocked("RevisionObjectCollision", message);
  if (reason === "InvalidSpecification") return blocked("RevisionInvalidSpecification", message);
  if (reason === "NoCluster" || reason === "Superseded") return blocked(reason, message);
  if (deployment.spec.suspend || newest.spec.suspend)
    return blocked("Suspended", `${name} is not complete, and spec.suspend is set`);
  if (timeLeftMs(deployment, newest) <= 0) {
    return blocked(
      "ProgressDeadlineExceeded",
      `not complete after ${deployment.spec.progressDeadlineMinutes} min, and still waiting for ${message}`,
    );
  }
  const outcome = inProgress(
    reason === "PreconditionsNotMet" ? "RevisionPreconditionsNotMet" : "NewClusterObjectSetProgressing",
    message,
  );
  // Progressing stays True, because work goes on and the deadline still counts.
  const stalledReason = reason === "WorkloadFailing" ? reason : outcome.readiness.reason;
  return isStalled ? { ...outcome, readiness: stalled({ reason: stalledReason, message }) } : outcome;
}

import { findCondition } from "../../registry/generic/conditions.ts";
import type { ClusterObjectSet } from "../../registry/objectdeployment/cluster-object-set.ts";
import type { Readiness } from "../runtime/readiness.ts";

const statesByReason: Record<string, Readiness["state"] | undefined> = {
  AllObjectsReady: "Ready",
  Pending: "Pending",
  ObjectsNotReady: "Progressing",
  Archiving: "Progressing",
  PreconditionsNotMet: "Retrying",
  Superseded: "Inactive",
  Archived: "Inactive",
};

/** A set's outcome follows from its reason. Any reason that is not listed needs a person. */
export function setReadiness(reason: string, message: string): Readiness {
  return { state: statesByReason[reason] ?? "Stalled", reason, message };
}

/** A set counts as archived only once its teardown has finished. */
export function isArchived({ spec, status }: ClusterObjectSet): boolean {
  return spec.lifecycleState === "Archived" && findCondition(status, "Ready")?.reason === "Archived";
}

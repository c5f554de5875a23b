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

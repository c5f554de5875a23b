import type { ObjectReference } from "../../cluster/resource-mapper.ts";
import { now } from "../../registry/generic/object-meta.ts";
import type { ObservedPhase } from "../../registry/objectdeployment/cluster-object-set.ts";
import type { RevisionId } from "../../registry/objectdeployment/ownership.ts";

/** A Revision is what rollout and teardown work on, whichever runtime stores it. */
export interface Revision extends RevisionId {
  /** The owner is the object that is reconciled when one of the revision's objects changes. */
  owner: { name: string; labels?: Record<string, string> };
  phases: ObservedPhase[];
}

export function pendingPhase(name: string, objects: ObjectReference[], digest = ""): ObservedPhase {
  return { name, digest, status: "Pending", lastTransitionTime: now(), objects };
}

export function listedObjects({ phases }: Revision): ObjectReference[] {
  return phases.flatMap((phase) => phase.objects ?? []);
}

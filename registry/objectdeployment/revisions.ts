// This file relates the revisions of one group to each other and to their deployment.
import type { Account } from "../../cluster/client.ts";
import type { ObjectReference } from "../../cluster/resource-mapper.ts";
import { findCondition } from "../generic/conditions.ts";
import { getControllerOf } from "../generic/object-meta.ts";
import type { Reader } from "../generic/reads/snapshot.ts";
import { type ClusterObjectDeployment, clusterObjectDeployments } from "./cluster-object-deployment.ts";
import { type ClusterObjectSet, clusterObjectSets, isActive } from "./cluster-object-set.ts";
import { isTearingDown } from "./teardown-rules.ts";

/** Lists the sets of a group, oldest first. */
export function listRevisions(reader: Reader, group: string): ClusterObjectSet[] {
  return reader
    .list(clusterObjectSets)
    .filter(({ spec }) => spec.group === group)
    .sort((a, b) => a.spec.revision - b.spec.revision);
}

/** A set counts as archived only once its teardown has finished. */
export function isArchived({ spec, status }: ClusterObjectSet): boolean {
  return spec.lifecycleState === "Archived" && findCondition(status, "Ready")?.reason === "Archived";
}

export function findDeployment(reader: Reader, set: ClusterObjectSet): ClusterObjectDeployment | undefined {
  const deployment = reader.get(clusterObjectDeployments, "", set.spec.group);
  return deployment?.metadata.uid === getControllerOf(set)?.uid ? deployment : undefined;
}

/** A deployment's account can only restrict a set that has none, so no set gains rights by naming an owner. */
export function findAccount(reader: Reader, set: ClusterObjectSet): Account | undefined {
  return set.spec.impersonate ?? findDeployment(reader, set)?.spec.impersonate;
}

/** Lists the objects that the set has applied or is replacing, and can be relied on to restore. */
export function appliedObjects(set: ClusterObjectSet): ObjectReference[] {
  if (!isActive(set) || findCondition(set.status, "Ready")?.reason === "PreconditionsNotMet") return [];
  return (set.status?.observedPhases ?? [])
    .filter(
      ({ completedAt, status }) => completedAt !== undefined || ["Replacing", "Stabilizing"].includes(status),
    )
    .flatMap((phase) => phase.objects ?? []);
}

/** Nothing of a set is deleted until it is known what the revisions that stay still need. */
export function teardownObstacle(reader: Reader, set: ClusterObjectSet): string | undefined {
  // A set with no observed phases never applied anything.
  if (!set.status?.observedPhases) return undefined;
  const { group, revision } = set.spec;
  const siblings = listRevisions(reader, group);
  const deployment = findDeployment(reader, set);
  const isFollowed = siblings.some((other) => isActive(other) && other.spec.revision > revision);
  if (deployment && !isTearingDown(deployment) && !isFollowed)
    return `waiting for the deployment ${group} to make the revision that follows this one`;
  // The garbage collector deletes a deployment's sets in any order, and none may fall back on another meanwhile.
  const doomed = siblings.find((other) => isActive(other) && findDeployment(reader, other));
  if (deployment && isTearingDown(deployment) && doomed)
    return `waiting for ${doomed.metadata.name} to be deleted too`;
  const unread = siblings.find(
    (other) => isActive(other) && other.spec.revision > revision && !other.status?.observedPhases,
  );
  if (unread) return `waiting until the manifests of ${unread.metadata.name} can be read`;
  // After an unfinished update the later phases are still with the earlier revision, so that goes first.
  const earlier =
    isTearingDown(set) && siblings.find((other) => other.spec.revision < revision && isTearingDown(other));
  return earlier ? `waiting for the teardown of ${earlier.metadata.name}` : undefined;
}

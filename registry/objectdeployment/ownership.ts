// Annotations record who owns a cluster object, because an ownerReference to a Chandler object would
// have the garbage collector delete everything once a data folder is lost.
import type { ClusterObject } from "../../cluster/client.ts";
import type { Manifest } from "./manifest.ts";
import type { Protection } from "./rollout-fields.ts";

const ownerAnnotation = "chandler.dev/owner";
const revisionAnnotation = "chandler.dev/revision";
/** Only the revision that this annotation names may delete the object. A released object has no holder. */
const holderAnnotation = "chandler.dev/holder";
const managedLabel = "chandler.dev/managed";

export const ownershipKeys = [ownerAnnotation, revisionAnnotation, holderAnnotation, managedLabel];
export const managedSelector = `${managedLabel}=true`;

/** A RevisionId is what the annotations of a cluster object say about the revision that holds it. */
export interface RevisionId {
  group: string;
  number: number;
  /** The holder is the uid of an object set, or a fixed word for a runtime that stores none. */
  holder: string;
}

/** Returns the annotations that pass an object to a successor or, without one, release it. */
export function handOverAnnotations(successor: RevisionId | undefined): Record<string, string | null> {
  return successor ? ownershipAnnotations(successor) : { [holderAnnotation]: null };
}

function ownershipAnnotations({ group, number, holder }: RevisionId): Record<string, string> {
  return { [ownerAnnotation]: group, [revisionAnnotation]: String(number), [holderAnnotation]: holder };
}

export function withOwnership(revision: RevisionId, manifest: Manifest): Manifest {
  const { labels, annotations } = manifest.metadata;
  return {
    ...manifest,
    metadata: {
      ...manifest.metadata,
      labels: { ...labels, [managedLabel]: "true" },
      annotations: { ...annotations, ...ownershipAnnotations(revision) },
    },
  };
}

/** Strips what differs between revisions that apply the same content, so that objects can be compared. */
export function withoutOwnership(object: Manifest): object {
  const annotations = {
    ...object.metadata.annotations,
    [revisionAnnotation]: undefined,
    [holderAnnotation]: undefined,
  };
  return {
    ...object,
    metadata: { ...object.metadata, annotations, generation: undefined, managedFields: undefined },
  };
}

/** Returns the revision of `group` that last wrote the object, or 0. */
export function revisionIn(group: string, { metadata: { annotations = {} } }: ClusterObject): number {
  return annotations[ownerAnnotation] === group && /^\d{1,10}$/.test(annotations[revisionAnnotation] ?? "")
    ? Number(annotations[revisionAnnotation])
    : 0;
}

export const holderOf = ({ metadata }: ClusterObject): string | undefined =>
  metadata.annotations?.[holderAnnotation];

export const isHeld = (live: ClusterObject): boolean => holderOf(live) !== undefined;

export function isHeldBy({ group, number, holder }: RevisionId, live: ClusterObject): boolean {
  return holderOf(live) === holder && revisionIn(group, live) === number;
}

export type Ownership = { is: "ours" } | { is: "later"; revision: number } | { is: "collision"; why: string };

const collision = (why: string): Ownership => ({ is: "collision", why });

/** Decides whether a revision may write an existing object. `wasOurs` says that it held this very object before. */
export function judgeOwnership(
  live: ClusterObject,
  { group, number }: Omit<RevisionId, "holder">,
  protection: Protection,
  wasOurs: boolean,
): Ownership {
  const { annotations = {}, ownerReferences = [] } = live.metadata;
  const owner = annotations[ownerAnnotation];
  if (owner === group) {
    const revision = revisionIn(group, live);
    return isHeld(live) && revision > number ? { is: "later", revision } : { is: "ours" };
  }
  if (owner && isHeld(live)) {
    // Taking back what another group took would never end.
    if (protection === "None" && !wasOurs) return { is: "ours" };
    return collision(
      `it belongs to the object deployment ${owner}; only one may hold it, so remove it from one of them`,
    );
  }
  if (wasOurs || protection === "None") return { is: "ours" };
  const controller = ownerReferences.find((reference) => reference.controller);
  if (controller)
    return collision(
      `it is controlled by ${controller.kind} ${controller.name}; set collisionProtection to None to take it`,
    );
  if (protection === "IfNoController") return { is: "ours" };
  return collision("it exists already; set collisionProtection to IfNoController to adopt it");
}

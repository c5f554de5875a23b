// Teardown deletes the objects that a revision holds, or hands them over to another revision.
import { ClusterError } from "../../cluster/client.ts";
import { groupOf, type Location, type ObjectReference } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { valueAt } from "../../lib/json/path.ts";
import { deleteVersion } from "../../registry/objectdeployment/apply/replace.ts";
import type { ObservedPhase } from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  isDefinition,
  isNamespace,
  isSameObject,
  type Manifest,
  referenceOf,
} from "../../registry/objectdeployment/manifest.ts";
import { handOverAnnotations, isHeldBy } from "../../registry/objectdeployment/ownership.ts";
import type { ClusterAccess } from "./cluster-access.ts";
import { type Finding, summarize, withStatus } from "./findings.ts";
import { listedObjects, type Revision } from "./revision.ts";

/** Return a merge patch to keep the object, or undefined to delete it. */
export type RetentionPolicy = (revision: Revision, live: Manifest) => Promise<object | undefined>;

export interface Teardown {
  cluster: ClusterAccess;
  revision: Revision;
  /** An orphaning teardown releases every object and deletes none. */
  isOrphaning?: boolean;
  /** The successors are the group's active revisions, oldest first. */
  successors: Revision[];
  retention: RetentionPolicy;
  signal: AbortSignal;
}

/** Goes through the phases backwards, and stops at the first that still has objects. `left` then names them. */
export async function tearDown(
  teardown: Teardown,
): Promise<{ observedPhases: ObservedPhase[]; left?: string }> {
  const observedPhases = [...teardown.revision.phases];
  for (const [index, phase] of [...observedPhases.entries()].reverse()) {
    const findings = await inParallel(phase.objects ?? [], (reference) => remove(teardown, reference));
    const left = summarize(findings);
    observedPhases[index] = withStatus(phase, left ? "Archiving" : "Archived", findings);
    if (left) return { observedPhases, left: `phase ${phase.name}: ${left}` };
  }
  return { observedPhases };
}

async function remove(teardown: Teardown, reference: ObjectReference): Promise<Finding> {
  let location: Location | undefined;
  let obstacle: string | undefined;
  try {
    location = await teardown.cluster.mapper.locateInAnyVersion(reference);
    if (location && (reference.namespace || !location.isNamespaced))
      obstacle = await removeAt(teardown, reference, location);
  } catch (error) {
    if (!ClusterError.isAnswer(error) || error.code === 409) throw error;
    // Orphaning is the way out of a stuck teardown, so it leaves what it cannot release as it is.
    if (error.code !== 404 && !teardown.isOrphaning) obstacle = error.message;
  }
  return { reference, resource: location?.resource, messages: obstacle ? [obstacle] : [] };
}

/** Returns why the revision still holds the object, or undefined once it does not. */
async function removeAt(
  { cluster: { client, watches }, revision, isOrphaning, successors, retention, signal }: Teardown,
  reference: ObjectReference,
  location: Location,
): Promise<string | undefined> {
  const live = await client.find<Manifest>(location.path);
  if (!live || !isHeldBy(revision, live)) return undefined;
  const successor = successors.find((other) =>
    listedObjects(other).some((listed) => isSameObject(reference, listed, location.isNamespaced)),
  );
  const isKept =
    successor || isOrphaning || successors.flatMap(listedObjects).some((listed) => contains(live, listed));
  const releasePatch =
    isKept || live.metadata.deletionTimestamp ? undefined : await retention(revision, live);

  signal.throwIfAborted();
  // Both writes hold only for the version that was just judged.
  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  if (isKept || releasePatch) {
    const annotations = handOverAnnotations(isOrphaning ? undefined : successor);
    await client.request("PATCH", location.path, {
      body: { ...releasePatch, metadata: { resourceVersion, annotations } },
      contentType: "application/merge-patch+json",
    });
    return undefined;
  }
  if (!deletionTimestamp) await deleteVersion(client, location, live);
  await watches.follow(revision.owner.name, location);
  const left = await client.find<Manifest>(location.path);
  if (!left || left.metadata.uid !== uid) return undefined;
  const finalizers = [valueAt(left, "metadata.finalizers"), valueAt(left, "spec.finalizers")]
    .flat()
    .filter((name) => typeof name === "string");
  return finalizers.length > 0
    ? `it waits for the finalizers ${finalizers.join(", ")}`
    : "it is being deleted";
}

/** Reports whether deleting `live` would delete the other object too. */
function contains(live: Manifest, other: ObjectReference): boolean {
  const reference = referenceOf(live);
  return (
    (isNamespace(reference) && other.namespace === reference.name) ||
    (isDefinition(reference) &&
      groupOf(other.apiVersion) === valueAt(live, "spec.group") &&
      other.kind === valueAt(live, "spec.names.kind"))
  );
}

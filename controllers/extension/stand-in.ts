import { groupNameOf, ownerLabels } from "../../registry/extension/labels.ts";
import { now } from "../../registry/generic/object-meta.ts";
import {
  type ClusterObjectSet,
  clusterObjectSets,
  type ObservedPhase,
} from "../../registry/objectdeployment/cluster-object-set.ts";

/**
 * A revision that is no stored object set, in the form in which sets are applied and torn down. Its
 * objects carry the marks of the extension's object deployment, which can therefore take them over.
 */
export function standInSet(
  extension: string,
  { holder, revision }: { holder: string; revision: number },
  phases: Pick<ObservedPhase, "name" | "objects" | "completedAt">[],
): ClusterObjectSet {
  return {
    apiVersion: clusterObjectSets.apiVersion,
    kind: clusterObjectSets.kind,
    metadata: { name: extension, uid: holder, labels: ownerLabels(extension) },
    spec: {
      group: groupNameOf(extension),
      revision,
      lifecycleState: "Active",
      phases: [],
      collisionProtection: "Prevent",
    },
    status: {
      observedPhases: phases.map((phase) => ({
        ...phase,
        digest: "",
        status: "Pending",
        lastTransitionTime: now(),
      })),
    },
  };
}

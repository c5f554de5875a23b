// A data folder that is lost in the middle of an upgrade forgets the revision whose objects were still to be removed.
import { type ClusterObject, listMetadata } from "../../cluster/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { valueAt } from "../../lib/json/path.ts";
import { groupNameOf, ownedBy } from "../../registry/extension/labels.ts";
import type { ClusterObjectSet } from "../../registry/objectdeployment/cluster-object-set.ts";
import { referenceOf } from "../../registry/objectdeployment/manifest.ts";
import { holderOf, revisionIn } from "../../registry/objectdeployment/ownership.ts";
import { pendingPhase } from "../rollout/revision.ts";
import { type Teardown, tearDown } from "../rollout/teardown.ts";
import { extensionIdentity } from "./runtime.ts";

/** Orphans are removed in this order. CRDs and namespaces are left out, because they hold data. */
const kindsByVersion = {
  "admissionregistration.k8s.io/v1": ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"],
  "apps/v1": ["Deployment"],
  "rbac.authorization.k8s.io/v1": ["ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role"],
  v1: ["Service", "Secret", "ConfigMap", "ServiceAccount"],
  "networking.k8s.io/v1": ["NetworkPolicy"],
  "policy/v1": ["PodDisruptionBudget"],
  "scheduling.k8s.io/v1": ["PriorityClass"],
};

function wasAppliedByChandler(live: ClusterObject): boolean {
  const writers = (valueAt(live, "metadata.managedFields") ?? []) as { manager?: string }[];
  return writers.some(({ manager }) => manager === "chandler");
}

/** Tears down the extension's objects whose holder is none of `known`. Returns what is left. */
export async function deleteOrphans(
  extension: string,
  known: ClusterObjectSet[],
  teardown: Omit<Teardown, "revision">,
): Promise<string | undefined> {
  const { client, mapper } = teardown.cluster;
  const kinds = Object.entries(kindsByVersion).flatMap(([apiVersion, names]) =>
    names.map((kind) => ({ apiVersion, kind })),
  );
  const orphans = await inParallel(kinds, async (kind) => {
    const location = await mapper.locate({ ...kind, name: "" });
    const objects = location
      ? await listMetadata(client, `${location.collectionPath}?${ownedBy(extension)}`)
      : [];
    return objects.flatMap((live) => {
      const [holder, number] = [holderOf(live), revisionIn(groupNameOf(extension), live)];
      if (!holder || !number || known.some(({ metadata }) => metadata.uid === holder)) return [];
      // A copy that someone made of an object has its labels and annotations too.
      if (!wasAppliedByChandler(live)) return [];
      const phases = [pendingPhase("orphans", [referenceOf({ ...live, ...kind })])];
      return [{ ...extensionIdentity(extension), holder, number, phases }];
    });
  });
  for (const revision of orphans.flat()) {
    const { left } = await tearDown({ ...teardown, revision });
    if (left) return left;
  }
  return undefined;
}

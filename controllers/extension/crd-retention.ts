// Deleting a CRD deletes its objects, so crdDeletionPolicy decides which CRDs a teardown keeps.
import { type ClusterClient, ClusterError, type ClusterObject, listMetadata } from "../../cluster/client.ts";
import { type Definition, hasConverter } from "../../registry/extension/checks/crd-safety.ts";
import { clusterExtensions } from "../../registry/extension/cluster-extension.ts";
import { definitionsPath } from "../../registry/extension/history/recovery.ts";
import { extensionOf, ownedBy } from "../../registry/extension/labels.ts";
import { isDefinition, isNamespace, referenceOf } from "../../registry/objectdeployment/manifest.ts";
import type { RetentionPolicy } from "../rollout/teardown.ts";
import type { Context } from "../runtime/context.ts";

export function crdRetentionPolicy({ registry, cluster }: Context): RetentionPolicy {
  return async ({ owner }, live) => {
    const name = extensionOf({ metadata: owner });
    if (!name || !cluster) return undefined;
    const { client } = cluster;
    const policy = registry.get(clusterExtensions, "", name)?.spec.install?.crdDeletionPolicy ?? "IfUnused";
    if (policy === "Delete") return undefined;
    const reference = referenceOf(live);
    if (isNamespace(reference))
      return (await holdsKeptObjects(client, name, reference.name)) ? {} : undefined;
    if (!isDefinition(reference) || (policy === "IfUnused" && !(await hasObjects(client, live))))
      return undefined;
    // The conversion webhook goes with the operator, and a dead one stalls garbage collection in the whole cluster.
    return hasConverter(live) ? { spec: { conversion: { strategy: "None", webhook: null } } } : {};
  };
}

/** A CRD whose objects cannot be listed is assumed to have some. */
async function hasObjects(
  client: ClusterClient,
  { spec = {} }: Definition,
  namespace?: string,
): Promise<boolean> {
  const served = spec.versions?.filter((version) => version.served) ?? [];
  const version = served.find(({ storage }) => storage) ?? served[0];
  if (!version) return true;
  const scope = namespace ? `/namespaces/${namespace}` : "";
  const path = `/apis/${spec.group}/${version.name}${scope}/${spec.names?.plural}?limit=1`;
  try {
    return (await listMetadata(client, path)).length > 0;
  } catch (error) {
    // A kind that is listed for the first time answers 429 until its cache is filled.
    if (!ClusterError.isAnswer(error) || error.code === 429) throw error;
    return true;
  }
}

/** Deleting the namespace would take the objects that a CRD was kept for. */
async function holdsKeptObjects(
  client: ClusterClient,
  extension: string,
  namespace: string,
): Promise<boolean> {
  const { items } = await client.request<{ items: (Definition & ClusterObject)[] }>(
    "GET",
    `${definitionsPath}?${ownedBy(extension)}`,
  );
  for (const definition of items)
    if (definition.spec?.scope === "Namespaced" && (await hasObjects(client, definition, namespace)))
      return true;
  return false;
}

// These functions remove OLM's ownership from objects. Nothing here deletes an object.
import { type ClusterClient, ClusterError, metadataOnly } from "../../cluster/client.ts";
import { type RetryPolicy, retry } from "../../lib/async/retry.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import type { ManagedFieldsEntry, ObjectMeta } from "../../registry/generic/object-meta.ts";
import { olmGroup } from "../convert/olm.ts";
import { isInOlmGroup, ownerLabel } from "./dependents.ts";

export const migratedAnnotation = "chandler.dev/migrated";

const onConflict: RetryPolicy = {
  attempts: 8,
  isRetriable: (error) => ClusterError.is(error, 409),
  pauseMs: () => 0,
};
const olmKeyPattern =
  /^(olm\.operatorframework\.io\/|meta\.helm\.sh\/|operator-sdk\/primary-resource|app\.kubernetes\.io\/managed-by$)/;

/** Merges in the metadata that `change` gives for the latest version of an object, unless the object is gone. */
async function changeMetadata(
  client: ClusterClient,
  path: string,
  change: (metadata: ObjectMeta) => object,
): Promise<void> {
  await retry(onConflict, async () => {
    const live = await client.find<{ metadata: ObjectMeta }>(path, metadataOnly.object);
    if (!live) return;
    await client.request("PATCH", `${path}?fieldManager=chandler-migrate`, {
      body: { metadata: { ...change(live.metadata), resourceVersion: live.metadata.resourceVersion } },
      contentType: "application/merge-patch+json",
      accept: metadataOnly.object,
    });
  });
}

function manages({ fieldsV1 }: ManagedFieldsEntry, field: string, key: string): boolean {
  const fields = ((fieldsV1?.["f:metadata"] ?? {}) as JsonObject)[`f:${field}`];
  return isJsonObject(fields) && Object.hasOwn(fields, key);
}

/**
 * Removes OLM's ownerReferences, labels, annotations and managedFields. While the last remain, a field that
 * a later bundle drops would stay on the object.
 */
export function disown(client: ClusterClient, path: string): Promise<void> {
  return changeMetadata(client, path, (metadata) => {
    const { ownerReferences = [], managedFields = [] } = metadata;
    const olmKeys = ownerReferences.filter(isInOlmGroup).map(({ uid }) => `k:${JSON.stringify({ uid })}`);
    const olmManagers = managedFields
      .filter(
        (entry) =>
          manages(entry, "labels", `f:${ownerLabel}`) ||
          olmKeys.some((key) => manages(entry, "ownerReferences", key)),
      )
      .map(({ manager }) => manager);
    const others = managedFields.filter(
      ({ manager = "", subresource }) =>
        subresource || !(olmManagers.includes(manager) || manager.startsWith(olmGroup)),
    );
    const removeOlmKeys = (field: "labels" | "annotations"): Record<string, null> =>
      Object.fromEntries(
        Object.keys(metadata[field] ?? {})
          .filter(
            (key) => olmKeyPattern.test(key) && !others.some((entry) => manages(entry, field, `f:${key}`)),
          )
          .map((key) => [key, null]),
      );
    return {
      ownerReferences: ownerReferences.filter((owner) => !isInOlmGroup(owner)),
      managedFields: others,
      labels: removeOlmKeys("labels"),
      annotations: removeOlmKeys("annotations"),
    };
  });
}

/** Removes OLM's finalizers, which would block deletion for ever once its controllers are stopped. */
export function retire(client: ClusterClient, path: string): Promise<void> {
  return changeMetadata(client, path, ({ finalizers = [] }) => ({
    finalizers: finalizers.filter((name) => !name.startsWith(`${olmGroup}/`)),
    annotations: { [migratedAnnotation]: "true" },
  }));
}

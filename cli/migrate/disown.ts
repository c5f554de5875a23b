// Takes OLM's marks off objects. Nothing here deletes one.
import { type ClusterClient, ClusterError, metadataOnly } from "../../cluster/client.ts";
import { type RetryPolicy, retry } from "../../lib/async/retry.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import type { ManagedFieldsEntry, ObjectMeta } from "../../registry/generic/object-meta.ts";
import { olmGroup } from "../convert/olm.ts";
import { isOlms, ownerLabel } from "./dependents.ts";

export const migratedAnnotation = "chandler.dev/migrated";

const onConflict: RetryPolicy = {
  attempts: 8,
  isRetriable: (error) => ClusterError.is(error, 409),
  pauseMs: () => 0,
};
const olmMark =
  /^(olm\.operatorframework\.io\/|meta\.helm\.sh\/|operator-sdk\/primary-resource|app\.kubernetes\.io\/managed-by$)/;

/** Merges in the metadata that `change` gives for the latest version of an object, unless that is gone. */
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
 * Removes OLM's ownerReferences and marks, and its entries in managedFields: while those last, a field that
 * a later bundle drops would stay on the object.
 */
export function disown(client: ClusterClient, path: string): Promise<void> {
  return changeMetadata(client, path, (metadata) => {
    const { ownerReferences = [], managedFields = [] } = metadata;
    const olmKeys = ownerReferences.filter(isOlms).map(({ uid }) => `k:${JSON.stringify({ uid })}`);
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
    const withoutMarks = (field: "labels" | "annotations"): Record<string, null> =>
      Object.fromEntries(
        Object.keys(metadata[field] ?? {})
          .filter((key) => olmMark.test(key) && !others.some((entry) => manages(entry, field, `f:${key}`)))
          .map((key) => [key, null]),
      );
    return {
      ownerReferences: ownerReferences.filter((owner) => !isOlms(owner)),
      managedFields: others,
      labels: withoutMarks("labels"),
      annotations: withoutMarks("annotations"),
    };
  });
}

/** With its controllers stopped, an object of OLM's that kept its finalizers could never be deleted. */
export function retire(client: ClusterClient, path: string): Promise<void> {
  return changeMetadata(client, path, ({ finalizers = [] }) => ({
    finalizers: finalizers.filter((name) => !name.startsWith(`${olmGroup}/`)),
    annotations: { [migratedAnnotation]: "true" },
  }));
}

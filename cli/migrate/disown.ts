// These functions take objects from OLM.
import { type ClusterClient, ClusterError, metadataOnly } from "../../cluster/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { type RetryPolicy, retry } from "../../lib/async/retry.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import type { ManagedFieldsEntry, ObjectMeta } from "../../registry/generic/object-meta.ts";
import { olmGroup } from "../convert/olm.ts";
import { olmV0Group } from "../convert/olm-v0.ts";
import { type Dependent, type OlmObject, ownersIn } from "./dependents.ts";

/** Marks are what one generation of OLM leaves on the objects that it installs. */
export interface Marks {
  /** The owners are in this API group. */
  group: string;
  /** The pattern matches the keys of its labels and annotations. */
  keyPattern: RegExp;
  /** The field manager of any of these labels is OLM, as is one whose name matches `managerPattern`. */
  ownerLabels: string[];
  managerPattern: RegExp;
}

export const migratedAnnotation = "chandler.dev/migrated";
export const fieldManager = "chandler-migrate";

const onConflict: RetryPolicy = {
  attempts: 8,
  isRetriable: (error) => ClusterError.is(error, 409),
  pauseMs: () => 0,
};

export async function patch(client: ClusterClient, path: string, body: object): Promise<void> {
  await client.request("PATCH", `${path}?fieldManager=${fieldManager}`, {
    body,
    contentType: "application/merge-patch+json",
    accept: metadataOnly.object,
  });
}

/** Deletes an object, unless it is gone. */
export async function remove(client: ClusterClient, path: string): Promise<void> {
  await client.request("DELETE", path).catch((error: unknown) => {
    if (!ClusterError.is(error, 404)) throw error;
  });
}

/** Merges in the metadata that `change` gives for the latest version of an object, unless the object is gone. */
async function changeMetadata(
  client: ClusterClient,
  path: string,
  change: (metadata: ObjectMeta) => object,
): Promise<void> {
  await retry(onConflict, async () => {
    const live = await client.find<{ metadata: ObjectMeta }>(path, metadataOnly.object);
    if (!live) return;
    const { resourceVersion } = live.metadata;
    await patch(client, path, { metadata: { ...change(live.metadata), resourceVersion } });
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
export async function disown(
  client: ClusterClient,
  marks: Marks,
  dependents: Dependent[],
  labels: Record<string, string> = {},
): Promise<void> {
  await inParallel(dependents, ({ path }) =>
    changeMetadata(client, path, (metadata) => {
      const owners = ownersIn(marks.group, metadata);
      const managedFields = withoutOlmManagers(marks, metadata);
      const removeOlmKeys = (field: "labels" | "annotations"): Record<string, null> =>
        Object.fromEntries(
          Object.keys(metadata[field] ?? {})
            .filter((key) => marks.keyPattern.test(key))
            .filter((key) => !managedFields.some((entry) => manages(entry, field, `f:${key}`)))
            .map((key) => [key, null]),
        );
      return {
        ownerReferences: (metadata.ownerReferences ?? []).filter((owner) => !owners.includes(owner)),
        managedFields,
        labels: { ...removeOlmKeys("labels"), ...labels },
        annotations: removeOlmKeys("annotations"),
      };
    }),
  );
}

/** The migration's own entry goes too, since Chandler has taken on whatever it prepared. */
function withoutOlmManagers(marks: Marks, metadata: ObjectMeta): ManagedFieldsEntry[] {
  const { managedFields = [] } = metadata;
  const ownerKeys = ownersIn(marks.group, metadata).map(({ uid }) => `k:${JSON.stringify({ uid })}`);
  const olmManagers = managedFields
    .filter(
      (entry) =>
        marks.ownerLabels.some((label) => manages(entry, "labels", `f:${label}`)) ||
        ownerKeys.some((key) => manages(entry, "ownerReferences", key)),
    )
    .map(({ manager }) => manager);
  return managedFields.filter(
    ({ manager = "", subresource }) =>
      subresource ||
      // A bundle may ship one of OLM's labels, which makes Chandler a manager of it.
      manager === "chandler" ||
      !([fieldManager, ...olmManagers].includes(manager) || marks.managerPattern.test(manager)),
  );
}

export const isRetired = ({ object }: OlmObject<unknown>): boolean =>
  !!object.metadata.annotations?.[migratedAnnotation];

/** Removes OLM's finalizers, which would block deletion for ever once its controllers are stopped. */
export function retire(client: ClusterClient, { path }: OlmObject<unknown>): Promise<void> {
  return changeMetadata(client, path, ({ finalizers = [] }) => ({
    finalizers: finalizers.filter((name) => ![olmGroup, olmV0Group].includes(name.split("/")[0] ?? "")),
    annotations: { [migratedAnnotation]: "true" },
  }));
}

// A migration prepares the objects of a CRD for its next version. Every step can be repeated after a crash.
import { type ClusterClient, ClusterError } from "../../cluster/client.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import {
  chooseServedVersion,
  hasObjects,
  rewriteObjects,
} from "../../registry/extension/checks/crd-objects.ts";
import type { CrdMigration } from "../../registry/extension/checks/crd-preflight.ts";
import {
  type Definition,
  findStorageVersion,
  type Version,
} from "../../registry/extension/checks/crd-safety.ts";
import { definitionsPath } from "../../registry/extension/history/recovery.ts";

export async function migrateCrds(
  client: ClusterClient,
  migrations: CrdMigration[],
  signal: AbortSignal,
): Promise<void> {
  for (const migration of migrations)
    await migrateCrd(client, migration, signal).catch((error: unknown) => {
      if (!ClusterError.isAnswer(error) || ClusterError.is(error, 409, 429)) throw error;
      const message = `the objects of the CRD ${migration.name} cannot be rewritten: ${error.message}`;
      throw new ReasonError("StorageMigrationFailed", message);
    });
}

async function migrateCrd(
  client: ClusterClient,
  { name, droppedVersions, nextStorageVersion }: CrdMigration,
  signal: AbortSignal,
): Promise<void> {
  const path = `${definitionsPath}/${encodeURIComponent(name)}`;
  let crd = await client.request<Definition>("GET", path);
  // Each patch names the version of the CRD that was read, so it fails if the storage version has changed since.
  const patch = (subresource: string, body: object): Promise<Definition> =>
    client.request("PATCH", `${path}${subresource}?fieldManager=chandler`, {
      body: { metadata: { resourceVersion: crd.metadata.resourceVersion }, ...body },
      contentType: "application/merge-patch+json",
    });
  const resources = { client, crd, version: chooseServedVersion(crd), signal };
  if (nextStorageVersion)
    crd = await patch("", { spec: { versions: withStorageVersion(crd, nextStorageVersion) } });
  else await rewriteObjects(resources, false);
  // An object may have been created since the check. Its version then stays listed, and the next check judges it.
  if (nextStorageVersion && (await hasObjects(resources)))
    throw new ClusterError(409, "an object was created meanwhile");
  const storage = findStorageVersion(crd)?.name ?? "";
  if (droppedVersions.includes(storage)) throw new ClusterError(409, "the storage version has changed");
  if (droppedVersions.length > 0) await patch("/status", { status: { storedVersions: [storage] } });
}

/** The cluster lets a stored version go only while another one is the storage version. */
function withStorageVersion({ spec }: Definition, next: Version): Version[] {
  const others = (spec?.versions ?? []).filter(({ name }) => name !== next.name);
  return [...others.map((version) => ({ ...version, storage: false })), next];
}

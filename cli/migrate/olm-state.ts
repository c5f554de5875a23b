// These functions read what OLM v1 has in a cluster, under either of its runtimes.
import type { ClusterClient } from "../../cluster/client.ts";
import type { JsonObject } from "../../lib/json/object.ts";
import { findCondition, type ReconciledStatus } from "../../registry/generic/conditions.ts";
import type { ObjectMeta } from "../../registry/generic/object-meta.ts";
import type { Connection } from "../connection.ts";
import { olmGroup } from "../convert/olm.ts";
import { listOf } from "../requests.ts";
import { type Dependent, findDependents, isInOlmGroup, iterateMetadata, keptFor } from "./dependents.ts";

export interface OlmObject {
  path: string;
  object: {
    kind: string;
    metadata: ObjectMeta;
    spec: JsonObject;
    status?: ReconciledStatus & { completedAt?: string; install?: object };
  };
}

/** An installation is an extension, or a user's own object deployment, with all that it owns. */
export interface Installation extends OlmObject {
  name: string;
  /** The parts are the installation's object deployment and revisions. */
  parts: OlmObject[];
  dependents: Dependent[];
}

export interface InstalledBundle {
  name: string;
  version: string;
  image?: string;
}

export interface OlmState {
  catalogs: OlmObject[];
  extensions: Installation[];
  others: Installation[];
  unsearched: string[];
}

const base = `/apis/${olmGroup}/v1`;

/** Returns the plurals of the kinds that this release of OLM has. */
export async function listOlmResources({ client, server }: Connection): Promise<string[]> {
  const served = await client.find<{ resources: { name: string }[] }>(base);
  if (!served)
    throw new Error(`${server} does not serve ${olmGroup}/v1: there is no OLM v1 to take over from`);
  return served.resources.map(({ name }) => name).filter((name) => !name.includes("/"));
}

export async function readOlmState(connection: Connection, resources: string[]): Promise<OlmState> {
  const lists = resources.map(async (name) =>
    (await listOf<OlmObject["object"]>(connection, `${base}/${name}`)).map((object) => ({
      path: `${base}/${name}/${object.metadata.name}`,
      object,
    })),
  );
  const all = (await Promise.all(lists)).flat();
  const { dependents, unsearched } = await findDependents(connection.client);

  const byUid = new Map(all.map((one) => [one.object.metadata.uid, one]));
  const ownersOf = ({ ownerReferences = [] }: ObjectMeta): OlmObject[] =>
    ownerReferences.filter(isInOlmGroup).flatMap(({ uid }) => byUid.get(uid) ?? []);
  const rootOf = (one: OlmObject): OlmObject => {
    const chain = new Set([one]);
    for (const link of chain)
      for (const owner of ownersOf(link.object.metadata).slice(0, 1)) chain.add(owner);
    return [...chain].at(-1) as OlmObject;
  };
  const catalogs = all.filter(({ object }) => object.kind === "ClusterCatalog");
  const installations = all
    .filter((one) => !catalogs.includes(one) && rootOf(one) === one)
    .map((root) => ({
      ...root,
      name: root.object.metadata.name,
      parts: all.filter((one) => one !== root && rootOf(one) === root),
      dependents: dependents.filter(
        ({ metadata }) =>
          keptFor(metadata) === root.object.metadata.name ||
          ownersOf(metadata).some((owner) => rootOf(owner) === root),
      ),
    }));
  const isExtension = ({ object }: OlmObject): boolean => object.kind === "ClusterExtension";
  return {
    catalogs,
    extensions: installations.filter(isExtension),
    others: installations.filter((one) => !isExtension(one)),
    unsearched,
  };
}

/**
 * Reads the newest revision or Helm release, which OLM trusts over the status. Returns undefined when OLM never
 * began to install. Throws when the objects may be of two bundles.
 */
export async function readInstalledBundle(
  client: ClusterClient,
  extension: Installation,
): Promise<InstalledBundle | undefined> {
  const record = newestRevision(extension) ?? (await readNewestRelease(client, extension));
  if (!record) {
    if (extension.dependents.length === 0 && !extension.object.status?.install) return undefined;
    throw new Error(
      "OLM's record of the installed bundle is missing; let OLM run until it has made it again",
    );
  }
  // Helm's storage keeps as annotations those values that no label can hold.
  const labelsAndAnnotations = { ...record.metadata.labels, ...record.metadata.annotations };
  const [name, version, image] = ["name", "version", "reference"].map(
    (key) => labelsAndAnnotations[`${olmGroup}/bundle-${key}`],
  );
  if (!name || !version) throw new Error(`${record.metadata.name} does not say which bundle it holds`);
  if (!record.isComplete) throw new Error(`OLM has not finished rolling out ${name}; let it finish first`);
  return { name, version, image };
}

interface BundleRecord {
  metadata: ObjectMeta;
  isComplete: boolean;
}

function newestRevision({ parts }: Installation): BundleRecord | undefined {
  const [newest] = parts
    .map(({ object }) => object)
    .filter(({ spec }) => spec.revision && spec.lifecycleState !== "Archived")
    .sort((a, b) => Number(b.spec.revision) - Number(a.spec.revision));
  const isComplete =
    !!newest?.status?.completedAt || findCondition(newest?.status, "Succeeded")?.status === "True";
  return newest && { metadata: newest.metadata, isComplete };
}

async function readNewestRelease(
  client: ClusterClient,
  { name, object }: Installation,
): Promise<BundleRecord | undefined> {
  const labelSelector = `owner=operator-controller,type=index,name=${name}`;
  let newest: ObjectMeta | undefined;
  for await (const metadata of iterateMetadata(client, "/api/v1/secrets", { labelSelector })) {
    const isItsOwn = metadata.ownerReferences?.some(({ uid }) => uid === object.metadata.uid);
    if (isItsOwn && Number(metadata.labels?.version) > Number(newest?.labels?.version ?? 0))
      newest = metadata;
  }
  return newest && { metadata: newest, isComplete: newest.labels?.status === "deployed" };
}

// These functions read what OLM v1 has in a cluster, under either of its runtimes.
import type { ClusterClient } from "../../../cluster/client.ts";
import { findCondition, type ReconciledStatus } from "../../../registry/generic/conditions.ts";
import type { ObjectMeta } from "../../../registry/generic/object-meta.ts";
import { olmGroup } from "../../convert/olm.ts";
import {
  type Dependent,
  findDependents,
  iterateMetadata,
  listOlmObjects,
  type OlmObject,
  ownersIn,
  type Search,
} from "../dependents.ts";
import type { Marks } from "../disown.ts";
import type { InstalledBundle } from "../olm.ts";

type Status = ReconciledStatus & { completedAt?: string; install?: object };
type V1Object = OlmObject<Status>;

/** An owner tree is an extension, or a user's own object deployment, with all that it owns. */
export interface OwnerTree extends V1Object {
  name: string;
  /** The parts are the root's object deployment and revisions. */
  parts: V1Object[];
  dependents: Dependent[];
}

const ownerLabel = `${olmGroup}/owner-name`;

export const marks: Marks = {
  group: olmGroup,
  keyPattern:
    /^(olm\.operatorframework\.io\/|meta\.helm\.sh\/|operator-sdk\/primary-resource|app\.kubernetes\.io\/managed-by$)/,
  ownerLabels: [ownerLabel],
  managerPattern: /^olm\.operatorframework\.io/,
};

/** Secrets of these types are OLM's records of what it applied, and may be deleted with OLM. */
const recordTypes = ["operatorframework.io/index.v1", `${olmGroup}/object-data`];

/** An object that Helm is told to keep names its extension in a label alone. */
function keptFor({ labels, annotations }: ObjectMeta): string | undefined {
  return annotations?.["helm.sh/resource-policy"] === "keep" ? labels?.[ownerLabel] : undefined;
}

export async function findOwned(client: ClusterClient): Promise<Search> {
  const records = new Set<string | undefined>();
  for (const type of recordTypes)
    for await (const { uid } of iterateMetadata(client, "/api/v1/secrets", { fieldSelector: `type=${type}` }))
      records.add(uid);
  const { dependents, unsearched } = await findDependents(
    client,
    olmGroup,
    (metadata) => !!keptFor(metadata),
  );
  return { dependents: dependents.filter(({ metadata }) => !records.has(metadata.uid)), unsearched };
}

export async function readObjects(
  client: ClusterClient,
): Promise<{ catalogs: V1Object[]; trees: OwnerTree[]; unsearched: string[] }> {
  // The releases of OLM differ in their kinds.
  const { resources } = await client.request<{ resources: { name: string }[] }>(
    "GET",
    `/apis/${olmGroup}/v1`,
  );
  const lists = resources
    .filter(({ name }) => !name.includes("/"))
    .map(({ name }) => listOlmObjects<Status>(client, `${olmGroup}/v1`, name));
  const all = (await Promise.all(lists)).flat();
  const { dependents, unsearched } = await findOwned(client);

  const byUid = new Map(all.map((one) => [one.object.metadata.uid, one]));
  const ownersOf = (metadata: ObjectMeta): V1Object[] =>
    ownersIn(olmGroup, metadata).flatMap(({ uid }) => byUid.get(uid) ?? []);
  const rootOf = (one: V1Object): V1Object => {
    const chain = new Set([one]);
    for (const link of chain)
      for (const owner of ownersOf(link.object.metadata).slice(0, 1)) chain.add(owner);
    return [...chain].at(-1) as V1Object;
  };
  const catalogs = all.filter(({ object }) => object.kind === "ClusterCatalog");
  const trees = all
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
  return { catalogs, trees, unsearched };
}

/**
 * Reads the newest revision or Helm release, which OLM trusts over the status. Returns undefined when OLM never
 * began to install. Throws when the objects may be of two bundles.
 */
export async function readInstalledBundle(
  client: ClusterClient,
  extension: OwnerTree,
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

function newestRevision({ parts }: OwnerTree): BundleRecord | undefined {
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
  { name, object }: OwnerTree,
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

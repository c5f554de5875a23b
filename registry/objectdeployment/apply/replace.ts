// An immutable field changes only by deleting its object and creating it again. This file says when that is safe.
import {
  type ClusterClient,
  ClusterError,
  type ClusterObject,
  listMetadata,
} from "../../../cluster/client.ts";
import { groupOf, type Location } from "../../../cluster/resource-mapper.ts";
import { type JsonObject, member } from "../../../lib/json/object.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { isKind, type Manifest } from "../manifest.ts";

export interface Replacement {
  client: ClusterClient;
  location: Location;
  manifest: Manifest;
  live: Manifest;
}

/** A manifest says all that an object of these kinds holds. Any other kind, such as a custom one, may hold data. */
const replaceableKinds: Record<string, string[]> = {
  "": ["ConfigMap", "Pod", "Service"],
  apps: ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
  batch: ["Job"],
  "discovery.k8s.io": ["EndpointSlice"],
  "networking.k8s.io": ["IngressClass"],
  "node.k8s.io": ["RuntimeClass"],
  "rbac.authorization.k8s.io": ["ClusterRoleBinding", "RoleBinding"],
  "scheduling.k8s.io": ["PriorityClass"],
  "storage.k8s.io": ["CSIDriver", "StorageClass"],
};

export const isReplaceableKind = ({ apiVersion, kind }: Manifest): boolean =>
  !!member(replaceableKinds, groupOf(apiVersion))?.includes(kind);

const immutability = /immutable|(cannot|may not( be)?) change|updates to .* are forbidden/;

/** Reports whether the cluster's own validation refused. A policy or webhook that forbids an update is not evaded. */
export const isInvalid = ({ code, message }: { code: number; message: string }): boolean =>
  code === 422 && /^\S+ "[^"]*" is invalid: /.test(message);

export const isImmutableChange = (refusal: { code: number; message: string }): boolean =>
  isInvalid(refusal) && immutability.test(refusal.message);

/** Says why the live object must not be deleted for the manifest, or returns undefined if it may be. */
export async function findReplaceObstacle(replacement: Replacement): Promise<string | undefined> {
  const { client, location, live } = replacement;
  try {
    const obstacle = (await findData(replacement)) ?? (await findTakenAddress(replacement));
    if (obstacle) return obstacle;
    await deleteVersion(client, location, live, true);
    await dryRunCreate(replacement);
    return undefined;
  } catch (error) {
    if (!ClusterError.isAnswer(error) || ClusterError.is(error, 409, 429)) throw error;
    return `the cluster would refuse that (${error.message})`;
  }
}

/** Deletes the object only if it is still the version that was judged. */
export async function deleteVersion(
  client: ClusterClient,
  { path }: Location,
  { metadata: { uid, resourceVersion } }: ClusterObject,
  isDryRun = false,
): Promise<void> {
  const options = { preconditions: { uid, resourceVersion }, propagationPolicy: "Background" };
  await client.request("DELETE", path, { body: { ...options, dryRun: isDryRun ? ["All"] : undefined } });
}

async function findData({ client, live }: Replacement): Promise<string | undefined> {
  const { uid, namespace } = live.metadata;
  if (!isReplaceableKind(live)) return "it may hold data";
  if (valueAt(live, "spec.persistentVolumeClaimRetentionPolicy.whenDeleted") === "Delete")
    return "its PersistentVolumeClaims would be deleted with it";
  // The garbage collector deletes what an object owns, and operators make their Deployment the owner of much.
  const scope = namespace ? `/namespaces/${namespace}` : "";
  for (const resource of ["persistentvolumeclaims", "secrets"]) {
    const owned = (await listMetadata(client, `/api/v1${scope}/${resource}`)).find(({ metadata }) =>
      metadata.ownerReferences?.some((owner) => owner.uid === uid),
    );
    if (owned) return `${resource}/${owned.metadata.name}, which it owns, would be deleted with it`;
  }
  return undefined;
}

/** A dry run does not notice that another Service has the address. */
async function findTakenAddress({ client, manifest, live }: Replacement): Promise<string | undefined> {
  const address = valueAt(manifest, "spec.clusterIP");
  if (typeof address !== "string" || !address || address === valueAt(live, "spec.clusterIP"))
    return undefined;
  const taken = await client.find(`/apis/networking.k8s.io/v1/ipaddresses/${encodeURIComponent(address)}`);
  return taken ? `another Service has the address ${address}` : undefined;
}

/** The cluster validates and admits a create before it finds that the name is taken. */
async function dryRunCreate({ client, location, manifest, live }: Replacement): Promise<void> {
  const body = isKind(manifest, "", "Service") ? withoutOwnNodePorts(manifest, live) : manifest;
  const collection = location.path.slice(0, location.path.lastIndexOf("/"));
  await client
    .request("POST", `${collection}?dryRun=All&fieldValidation=Strict`, { body })
    .catch((error: unknown) => {
      if (!ClusterError.is(error, 409)) throw error;
    });
}

/** The node ports of the live Service are free by the time that the new one is created. */
function withoutOwnNodePorts(manifest: Manifest, live: Manifest): Manifest {
  const portsOf = (service: Manifest): JsonObject[] => (valueAt(service, "spec.ports") ?? []) as JsonObject[];
  const held = portsOf(live).map(({ nodePort }) => nodePort);
  const ports = portsOf(manifest).map((port) =>
    held.includes(port.nodePort) ? { ...port, nodePort: undefined } : port,
  );
  return { ...manifest, spec: { ...(manifest.spec as JsonObject), ports } };
}

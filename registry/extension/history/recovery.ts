// When the data folder does not know which bundle runs, the objects in the cluster tell.
import { type ClusterObject, type HostCluster, listMetadata } from "../../../cluster/client.ts";
import { isHeld, revisionIn } from "../../objectdeployment/ownership.ts";
import { type BundleRecord, readBundleRecord } from "../annotations.ts";
import { groupNameOf, ownedBy } from "../labels.ts";
import { secretsPath } from "./helm-releases.ts";

export const definitionsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

interface Recovered {
  bundle: BundleRecord;
  revision: number;
}

/**
 * Deployments come late in a rollout, so theirs is the bundle that runs. But whoever may edit one could
 * name any image there, so the record is taken from an object that only an administrator can write.
 */
export async function recoverBundle(
  host: HostCluster,
  extension: string,
  { packageName, namespace }: { packageName: string; namespace?: string },
): Promise<Recovered | undefined> {
  const owned = (path: string): Promise<ClusterObject[]> =>
    listMetadata(host.client, `${path}?${ownedBy(extension)}`);
  const [deployments, roles, definitions, secrets] = await Promise.all([
    namespace ? owned(`/apis/apps/v1/namespaces/${namespace}/deployments`) : [],
    owned("/apis/rbac.authorization.k8s.io/v1/clusterroles"),
    owned(definitionsPath),
    owned(secretsPath(host)),
  ]);
  const newestFirst = (objects: ClusterObject[]): Recovered[] =>
    objects
      .flatMap((object) => {
        const bundle = readBundleRecord(object.metadata.annotations);
        const isRunning = bundle?.packageName === packageName && !object.metadata.deletionTimestamp;
        return isRunning ? [{ bundle, revision: revisionIn(groupNameOf(extension), object) }] : [];
      })
      .sort((a, b) => b.revision - a.revision);

  const trusted = newestFirst([...roles, ...definitions, ...secrets]);
  for (const { bundle, revision } of newestFirst(deployments)) {
    const witness = trusted.find((other) => other.bundle.name === bundle.name);
    if (witness) return { bundle: witness.bundle, revision };
  }
  // A CRD that an uninstall left behind is held by nothing, and is no sign of an operator.
  return newestFirst([...roles, ...definitions.filter(isHeld)])[0];
}

/** Finds the namespace that was created for an extension whose spec names none. */
export async function findOwnNamespace(host: HostCluster, extension: string): Promise<string | undefined> {
  return (await listMetadata(host.client, `/api/v1/namespaces?${ownedBy(extension)}`))[0]?.metadata.name;
}

import type { ClusterObject } from "../../cluster/client.ts";
import type { Connection } from "../connection.ts";
import { listOf } from "../requests.ts";
import type { Olm } from "./olm.ts";

interface Deployment extends ClusterObject {
  spec: { replicas?: number };
  status?: { replicas?: number; terminatingReplicas?: number };
}

interface Lease extends ClusterObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number };
}

/** Says how to stop each OLM controller that still runs. A lease reveals one that runs under another name. */
export async function findRunningControllers(
  connection: Connection,
  { controllers }: Olm,
): Promise<string[]> {
  const named = async <T>(path: string, names: string[]): Promise<T[]> =>
    (await Promise.all(names.map((name) => listOf<T>(connection, path, { "metadata.name": name })))).flat();
  const deployments = await named<Deployment>("/apis/apps/v1/deployments", controllers.deployments);
  const running = deployments.flatMap(({ metadata: { namespace, name, labels }, spec, status }) => {
    // An operator that OLM or Chandler installed may happen to have such a name.
    if (labels?.["olm.owner"] || labels?.["chandler.dev/owner-name"]) return [];
    if (spec.replicas !== 0)
      return [`OLM still runs; stop it with "kubectl scale deployment ${name} -n ${namespace} --replicas=0"`];
    const hasPods = status?.replicas || status?.terminatingReplicas;
    return hasPods
      ? [`the pods of ${namespace}/${name} have not ended yet; wait for them, and run this again`]
      : [];
  });
  if (running.length > 0) return running;
  const leases = await named<Lease>("/apis/coordination.k8s.io/v1/leases", controllers.leases);
  return leases.flatMap(
    ({ metadata, spec: { holderIdentity, renewTime = "", leaseDurationSeconds = 0 } = {} }) => {
      const seconds = Math.ceil((Date.parse(renewTime) - Date.now()) / 1000 + leaseDurationSeconds);
      return holderIdentity && seconds > 0
        ? [
            `${holderIdentity} holds OLM's lease ${metadata.namespace}/${metadata.name}; stop it, or wait ${seconds} s for the lease to run out`,
          ]
        : [];
    },
  );
}

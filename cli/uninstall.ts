// Uninstalling asks nothing of Chandler, because a server that is down is the likeliest reason to remove it.
import { type ClusterClient, ClusterError, type ClusterObject } from "../cluster/client.ts";
import type { Connection } from "./connection.ts";
import { print } from "./output.ts";
import { tell } from "./terminal/style.ts";
import { safeLine } from "./terminal/text.ts";

interface Collection {
  root: string;
  plural: string;
  kind: string;
}

interface Found extends ClusterObject {
  collection: Collection;
  spec?: { group?: string; service?: { namespace: string } };
}

const rbac = "/apis/rbac.authorization.k8s.io/v1";
const apiServices = { root: "/apis/apiregistration.k8s.io/v1", plural: "apiservices", kind: "APIService" };
/** The server is removed before its rights. No namespace, volume or Secret is removed. */
const installed: Collection[] = [
  { root: "/apis/apps/v1", plural: "deployments", kind: "Deployment" },
  { root: "/apis/policy/v1", plural: "poddisruptionbudgets", kind: "PodDisruptionBudget" },
  { root: "/api/v1", plural: "services", kind: "Service" },
  { root: "/apis/networking.k8s.io/v1", plural: "networkpolicies", kind: "NetworkPolicy" },
  { root: rbac, plural: "clusterrolebindings", kind: "ClusterRoleBinding" },
  { root: rbac, plural: "rolebindings", kind: "RoleBinding" },
  { root: rbac, plural: "clusterroles", kind: "ClusterRole" },
  { root: rbac, plural: "roles", kind: "Role" },
  { root: "/api/v1", plural: "serviceaccounts", kind: "ServiceAccount" },
];

/** Finds everything before it removes anything, and can be run again after a failure. */
export async function uninstall({ client, server }: Connection, isDryRun: boolean): Promise<void> {
  const all = await list(client, apiServices).catch((error: unknown) => {
    if (!ClusterError.is(error, 404)) throw error;
    throw new Error(
      `${server} is not a Kubernetes cluster; to remove a standalone Chandler, stop it and delete its data folder`,
    );
  });
  const registered = all.filter(({ spec }) => spec?.service && spec.group?.endsWith(".chandler.dev"));
  const others = await Promise.all(installed.map((one) => list(client, one, "chandler.dev/installation")));
  // While an APIService points to a server that is gone, no namespace in the cluster can finish deleting.
  const found = [...registered, ...others.flat()];
  if (found.length === 0) return tell(`Chandler is not installed on ${server}`, "note");

  for (const object of found) {
    const { namespace, name } = object.metadata;
    const label = safeLine(`${object.collection.kind} ${namespace ? `${namespace}/` : ""}${name}`);
    await remove(client, object, isDryRun).catch((error: Error) => {
      throw new Error(
        `cannot remove the ${label}: ${error.message}; run the command again to remove the rest`,
      );
    });
    print(`${isDryRun ? "would remove" : "removed"} ${label}\n`);
  }
  if (isDryRun) return;
  const ofKind = (kind: string): Found | undefined =>
    found.find(({ collection }) => collection.kind === kind);
  const namespace = registered[0]?.spec?.service?.namespace ?? ofKind("ServiceAccount")?.metadata.namespace;
  tell(
    "what Chandler installed keeps running, but is no longer repaired, upgraded or given new certificates",
    "note",
  );
  if (namespace)
    tell(
      `the namespace ${namespace} stays, with its volume and Secrets, so a new install will find the same data`,
      "note",
    );
  if (registered.length > 0 && !ofKind("Deployment"))
    tell(
      "if Chandler runs outside the cluster, stop it yourself: with --register, it registers again at its next start",
      "note",
    );
}

async function list(client: ClusterClient, collection: Collection, labelSelector = ""): Promise<Found[]> {
  const path = `${collection.root}/${collection.plural}?labelSelector=${encodeURIComponent(labelSelector)}`;
  const { items } = await client.request<{ items: ClusterObject[] }>("GET", path);
  return items.map((item) => ({ ...item, collection }));
}

async function remove(
  client: ClusterClient,
  { collection, metadata }: Found,
  isDryRun: boolean,
): Promise<void> {
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
  const path = `${collection.root}${scope}/${collection.plural}/${encodeURIComponent(metadata.name)}`;
  const body = { propagationPolicy: "Background", dryRun: isDryRun ? ["All"] : undefined };
  await client.request("DELETE", path, { body }).catch((error: unknown) => {
    if (!ClusterError.is(error, 404)) throw error;
  });
}

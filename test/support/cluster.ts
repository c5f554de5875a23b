// The tests run a real control plane on loopback, without nodes: etcd, kube-apiserver and, if asked, the controller manager.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { issueClient } from "../../lib/pki/certificates.ts";
import { apiClient, connectionOf } from "./api.ts";
import { freePort, scratch, toolPath, until } from "./environment.ts";
import { loadClusterKeys } from "./keys.ts";
import { kubectlFor } from "./kubectl.ts";
import { launch } from "./processes.ts";

export const clusterTools = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];

const accessReviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
const toFlags = (flags) => Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`);

export async function startCluster({ controllerManager = true, apiserverFlags: moreFlags } = {}) {
  const folder = scratch();
  const file = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const { ca: clientCa, serving, admin, frontProxyCa, frontProxy } = await loadClusterKeys();
  const [port, etcdUrl, peerUrl] = [
    await freePort(),
    `http://127.0.0.1:${await freePort()}`,
    `http://127.0.0.1:${await freePort()}`,
  ];
  const server = `https://127.0.0.1:${port}`;
  const base64 = (pem) => Buffer.from(pem).toString("base64");
  const kubeconfig = file(
    "kubeconfig",
    JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      contexts: [{ name: "test", context: { cluster: "test", user: "admin" } }],
      clusters: [
        { name: "test", cluster: { server, "certificate-authority-data": base64(clientCa.certificate) } },
      ],
      users: [
        {
          name: "admin",
          user: {
            "client-certificate-data": base64(admin.certificate),
            "client-key-data": base64(admin.key),
          },
        },
      ],
    }),
  );
  const api = apiClient(connectionOf(kubeconfig));

  const etcd = launch(
    toolPath("etcd"),
    toFlags({
      name: "test",
      "data-dir": join(folder, "etcd"),
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `test=${peerUrl}`,
    }),
  );
  const frontProxyCaFile = file("front-proxy-ca.crt", frontProxyCa.certificate);
  const servingKey = file("serving.key", serving.key);
  const apiserverFlags = toFlags({
    "etcd-servers": etcdUrl,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "secure-port": port,
    "endpoint-reconciler-type": "none",
    // Inside loopback, because kube-apiserver dials the ClusterIPs of webhooks.
    "service-cluster-ip-range": "127.0.100.0/24",
    "authorization-mode": "RBAC",
    "tls-cert-file": file("serving.crt", serving.certificate),
    "tls-private-key-file": servingKey,
    "client-ca-file": file("ca.crt", clientCa.certificate),
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": servingKey,
    "service-account-signing-key-file": servingKey,
    "requestheader-client-ca-file": frontProxyCaFile,
    "requestheader-allowed-names": "front-proxy-client",
    "requestheader-username-headers": "X-Remote-User",
    "requestheader-uid-headers": "X-Remote-Uid",
    "requestheader-group-headers": "X-Remote-Group",
    "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    "proxy-client-cert-file": file("front-proxy.crt", frontProxy.certificate),
    "proxy-client-key-file": file("front-proxy.key", frontProxy.key),
    ...moreFlags,
  });
  let apiserver;
  let manager;

  const cluster = {
    kubeconfig,
    api,
    kubectl: kubectlFor(kubeconfig),
    clientCa,
    frontProxyCa,
    frontProxyCaFile,
    frontProxy,
    async startApiserver() {
      apiserver = launch(toolPath("kube-apiserver"), apiserverFlags);
      await until(
        "kube-apiserver",
        async () => (await api.get("/readyz")) && api.get("/api/v1/namespaces/default"),
        180_000,
      );
    },
    processIds: () => [apiserver.child.pid, etcd.child.pid],
    killApiserver: () => apiserver.stop("SIGKILL"),
    /** The manager finds resources that appear later only after up to 30 s, so start it once Chandler is registered. */
    async startControllerManager() {
      const controllers = "garbagecollector,namespace,resourcequota,serviceaccount,clusterrole-aggregation";
      manager = launch(
        toolPath("kube-controller-manager"),
        toFlags({ kubeconfig, controllers, "secure-port": 0, "leader-elect": false }),
      );
      await until(
        "kube-controller-manager",
        () => api.get("/api/v1/namespaces/default/serviceaccounts/default"),
        180_000,
      );
    },
    createNamespace: (name) => api.create("/api/v1/namespaces", { metadata: { name } }),
    /** Makes a client with a certificate for this user, who has no rights until a test grants some. */
    async clientFor(commonName, organization) {
      const { certificate: cert, key } = await issueClient(clientCa, { commonName, organization });
      return apiClient({ server, ca: clientCa.certificate, cert, key });
    },
    /** Gives a user these RBAC rules, in one namespace or everywhere, and waits until they hold. */
    async grant(user, rules, namespace) {
      const [scope, kind] = namespace ? [`namespaces/${namespace}/`, "Role"] : ["cluster", "ClusterRole"];
      const base = `/apis/rbac.authorization.k8s.io/v1/${scope}`;
      const { metadata } = await api.create(`${base}roles`, { metadata: { generateName: "test-" }, rules });
      await api.create(`${base}rolebindings`, {
        metadata: { name: metadata.name },
        roleRef: { kind, name: metadata.name },
        subjects: [{ kind: "User", name: user }],
      });
      // RBAC answers from a cache, and Chandler would remember a denial.
      for (const { apiGroups, resources, resourceNames, verbs } of rules) {
        const [resource, subresource] = resources[0].split("/");
        const [group, name, verb] = [apiGroups[0], resourceNames?.[0], verbs[0]];
        const spec = { user, resourceAttributes: { namespace, group, resource, subresource, name, verb } };
        await until(
          `the grant to ${user} to hold`,
          async () => (await api.create(accessReviews, { spec })).status.allowed,
        );
      }
    },
    async stop() {
      api.close();
      await Promise.all([manager, apiserver, etcd].map((running) => running?.stop("SIGKILL")));
    },
  };
  await cluster.startApiserver();
  if (controllerManager) await cluster.startControllerManager();
  return cluster;
}

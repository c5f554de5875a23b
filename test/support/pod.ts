// This file stands in for the kubelet. It runs a Deployment's container as a local process, under its service account.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connectionOf } from "./api.ts";
import { chandlerBin, readyUrl } from "./chandler.ts";
import { scratch } from "./environment.ts";
import { attempt, launch } from "./processes.ts";

export const accountPath = "/var/run/secrets/kubernetes.io/serviceaccount";
/** These arguments of unshare put the folder $0 where a pod has its account, and run the rest. */
const mounting = [
  "--map-root-user",
  "--mount",
  "sh",
  "-c",
  `mount -t tmpfs tmpfs /var/run && mkdir -p ${accountPath} && cp "$0"/* ${accountPath} && exec "$@"`,
];

export function folderOf(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** Returns a function that launches a program as in a pod with these account files, if the system allows that. */
export async function podLauncher(account, apiserverPort) {
  const probe = await attempt("unshare", [...mounting, account, "true"]).catch(() => undefined);
  if (probe?.code !== 0) return undefined;
  const env = {
    ...process.env,
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: apiserverPort,
  };
  return (command) => launch("unshare", [...mounting, account, process.execPath, ...command], { env });
}

/** Returns a folder with the files that the kubelet would mount for this service account. */
export async function accountFolder({ kubectl, kubeconfig }, namespace, name) {
  const token = (await kubectl("create", "token", "-n", namespace, name)).trim();
  return folderOf({ token, namespace, "ca.crt": connectionOf(kubeconfig).ca });
}

export const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices";

/** With no kube-proxy, the Service is made to lead to loopback, and the APIServices to this port there. */
export async function routeToLoopback(api, namespace, port) {
  await api.patch(`/api/v1/namespaces/${namespace}/services/chandler`, {
    spec: { type: "ExternalName", externalName: "127.0.0.1" },
  });
  for (const { metadata } of (await api.get(`${apiServices}?labelSelector=chandler.dev/installation`)).items)
    await api.patch(`${apiServices}/${metadata.name}`, { spec: { service: { port } } });
}

/** `volume` is the folder behind a claim. Where the system allows no mount namespace, the same token comes in a kubeconfig. */
export async function startPod(cluster, { metadata: { namespace }, spec: { template } }, { port, volume }) {
  const { api, kubeconfig } = cluster;
  const { serviceAccountName, containers, volumes } = template.spec;
  const [{ args, env = [], volumeMounts }] = containers;
  const dataOf = async (plural, name) =>
    (await api.get(`/api/v1/namespaces/${namespace}/${plural}/${name}`)).data;

  const variables = {};
  for (const { name, value, valueFrom } of env) {
    const reference = valueFrom?.configMapKeyRef;
    variables[name] = value ?? (await dataOf("configmaps", reference.name))[reference.key];
  }
  let flags = args.map((flag) =>
    flag.replace(/\$\$|\$\((\w+)\)/g, (text, name) => (name ? (variables[name] ?? text) : "$")),
  );
  for (const { name, mountPath } of volumeMounts) {
    const { secret, configMap, persistentVolumeClaim } = volumes.find((other) => other.name === name);
    const files = Object.entries(secret ? await dataOf("secrets", secret.secretName) : {});
    const folder = persistentVolumeClaim
      ? volume
      : folderOf({
          ...Object.fromEntries(files.map(([key, base64]) => [key, Buffer.from(base64, "base64")])),
          ...(configMap && (await dataOf("configmaps", configMap.name))),
        });
    flags = flags.map((flag, index) =>
      args[index].includes(`=${mountPath}`) ? flag.replace(mountPath, folder) : flag,
    );
  }
  const command = [chandlerBin, ...flags, "--bind-address=127.0.0.1", `--port=${port}`];

  const { server } = connectionOf(kubeconfig);
  const account = await accountFolder(cluster, namespace, serviceAccountName);
  const launchInPod = await podLauncher(account, new URL(server).port);
  const isPod = !!launchInPod;
  const config = {
    "current-context": "pod",
    contexts: [{ name: "pod", context: { cluster: "pod", user: "pod" } }],
    clusters: [{ name: "pod", cluster: { server, "certificate-authority": join(account, "ca.crt") } }],
    users: [{ name: "pod", user: { tokenFile: join(account, "token") } }],
  };
  const running = isPod
    ? launchInPod(command)
    : launch(process.execPath, [
        ...command,
        "--kubeconfig",
        join(folderOf({ config: JSON.stringify(config) }), "config"),
      ]);
  return { url: await readyUrl(running), process: running, isPod, stop: () => running.stop("SIGKILL") };
}

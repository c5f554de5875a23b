// This file renders the CSV's deployments, mounts their certificates and applies the user's deploymentConfig.
import type { Container, PodSpec } from "../../../artifacts/formats/bundle/model.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { certificateName, type DeploymentConfig, type Generator, webhookServers } from "./target.ts";

const certificateMounts = [
  { name: "webhook-cert", mountPath: "/tmp/k8s-webhook-server/serving-certs", file: "tls" },
  { name: "apiservice-cert", mountPath: "/apiserver.local.config/certificates", file: "apiserver" },
];
const namespaceAnnotation = "olm.operatorNamespace";

export const deployments: Generator = (bundle, { namespace, watchNamespace = "", deploymentConfig = {} }) =>
  bundle.deployments.map(({ name, labels, spec }) => {
    const { metadata, spec: shipped = {} } = spec.template ?? {};
    const pod = webhookServers(bundle).includes(name)
      ? withCertificate(shipped, certificateName(name))
      : shipped;
    const annotations = {
      ...deploymentConfig.annotations,
      ...bundle.annotations,
      ...metadata?.annotations,
      "olm.targetNamespaces": watchNamespace,
      // Not every release of OLM sets this annotation, and adding it to an adopted deployment would restart its pods.
      ...(JSON.stringify(shipped).includes(namespaceAnnotation) && { [namespaceAnnotation]: namespace }),
    };
    return {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace, labels, annotations: deploymentConfig.annotations },
      spec: {
        ...spec,
        revisionHistoryLimit: 1,
        template: { metadata: { ...metadata, annotations }, spec: applyConfig(pod, deploymentConfig) },
      },
    };
  });

function withCertificate(pod: PodSpec, secretName: string): PodSpec {
  const conflicting = (pod.containers ?? [])
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .filter((mount) => certificateMounts.some(({ mountPath }) => mountPath === mount.mountPath));
  const replaced = [...certificateMounts, ...conflicting].map(({ name }) => name);
  const kept = <T extends { name: string }>(items: T[] = []): T[] =>
    items.filter(({ name }) => !replaced.includes(name));
  const volumes = certificateMounts.map(({ name, file }) => ({
    name,
    secret: {
      secretName,
      items: ["crt", "key"].map((part) => ({ key: `tls.${part}`, path: `${file}.${part}` })),
    },
  }));
  const mounts = certificateMounts.map(({ name, mountPath }) => ({ name, mountPath }));
  return {
    ...pod,
    volumes: [...kept(pod.volumes), ...volumes],
    containers: pod.containers?.map((container) => ({
      ...container,
      volumeMounts: [...kept(container.volumeMounts), ...mounts],
    })),
  };
}

function applyConfig(pod: PodSpec, config: DeploymentConfig): PodSpec {
  return {
    ...pod,
    volumes: mergeByName(pod.volumes, config.volumes),
    imagePullSecrets: mergeByName(pod.imagePullSecrets, config.imagePullSecrets),
    tolerations: appendMissing(pod.tolerations, config.tolerations),
    nodeSelector: config.nodeSelector ?? pod.nodeSelector,
    affinity: config.affinity ? mergeAffinity(pod.affinity, config.affinity) : pod.affinity,
    containers: pod.containers?.map((container) => ({
      ...container,
      env: mergeByName(container.env, config.env),
      envFrom: appendMissing(container.envFrom, config.envFrom),
      volumeMounts: mergeMounts(container.volumeMounts, config.volumeMounts),
      resources: config.resources ?? container.resources,
    })),
  };
}

function mergeByName<T extends { name: string }>(own: T[] | undefined, given: T[] = []): T[] | undefined {
  return given.reduce((items: T[] = [], item) => {
    // Where a bundle repeats a variable, the last definition is the one that counts.
    const index = items.findLastIndex(({ name }) => name === item.name);
    return index < 0 ? [...items, item] : items.with(index, item);
  }, own);
}

type Mounts = Container["volumeMounts"];

/** A given mount replaces the bundle's first mount of its volume, and any at its path. A volume may be given many mounts. */
function mergeMounts(own: Mounts, given: Mounts = []): Mounts {
  if (given.length === 0) return own;
  const mounts = [...(own ?? [])];
  for (const mount of given) {
    const index = mounts.findIndex(({ name }) => name === mount.name);
    const isOwn = index >= 0 && own?.[index] === mounts[index];
    mounts[isOwn ? index : mounts.length] = mount;
  }
  return mounts.filter(
    (mount) => (given.findLast(({ mountPath }) => mountPath === mount.mountPath) ?? mount) === mount,
  );
}

function appendMissing(own: object[] | undefined, given: object[] = []): object[] | undefined {
  return given.reduce(
    (items: object[] = [], item) =>
      items.some((other) => jsonEqual(other, item)) ? items : [...items, item],
    own,
  ) as object[] | undefined;
}

/** A part that is given replaces the bundle's. An empty one removes it, and no part at all removes every one. */
function mergeAffinity(
  own: PodSpec["affinity"],
  given: NonNullable<PodSpec["affinity"]>,
): PodSpec["affinity"] {
  const isEmpty = (part: object = {}): boolean =>
    Object.values(part).every((value) => Array.isArray(value) && value.length === 0);
  const parts = Object.entries({ ...own, ...given }).filter(([, part]) => !isEmpty(part));
  return Object.keys(given).length > 0 && parts.length > 0 ? Object.fromEntries(parts) : undefined;
}

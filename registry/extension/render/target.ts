// What a generator is given, and the names that several generators must agree on.
import type { Bundle, KubernetesObject, PodSpec } from "../../../artifacts/formats/bundle/model.ts";
import type { JsonObject } from "../../../lib/json/object.ts";

export const certificateProviders = ["chandler", "cert-manager", "openshift"] as const;

export type CertificateProvider = (typeof certificateProviders)[number];

export interface DeploymentConfig extends Pick<PodSpec, "volumes" | "tolerations" | "affinity"> {
  env?: { name: string }[];
  envFrom?: object[];
  volumeMounts?: { name: string; mountPath: string }[];
  resources?: JsonObject;
  nodeSelector?: JsonObject;
  annotations?: Record<string, string>;
}

/** Where and how a bundle is installed. */
export interface Target {
  namespace: string;
  /** Absent when the operator watches all namespaces. */
  watchNamespace?: string;
  deploymentConfig?: DeploymentConfig;
  certificates: CertificateProvider;
}

export type Generator = (bundle: Bundle, target: Target) => KubernetesObject[];

/** As OLM joins them, which lets a name of 64 characters through. */
export function joinNames(base: string, suffix: string): string {
  return `${base.length + suffix.length > 63 ? base.slice(0, 62 - suffix.length) : base}-${suffix}`;
}

export const serviceName = (deployment: string): string =>
  joinNames(deployment.replaceAll(".", "-"), "service");

export const certificateName = (deployment: string): string => joinNames(serviceName(deployment), "cert");

/** The names of the deployments that serve webhooks. */
export const webhookServers = ({ webhooks }: Bundle): string[] => [
  ...new Set(webhooks.map(({ deploymentName }) => deploymentName)),
];

/** The names under which a Service is called. */
export const serviceHosts = (service: string, namespace: string): string[] =>
  ["", ".svc", ".svc.cluster.local"].map((suffix) => `${service}.${namespace}${suffix}`);

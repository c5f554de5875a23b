// This file holds the input of the generators, and the names that several of them must agree on.
import type { Bundle, KubernetesObject, PodSpec } from "../../../artifacts/formats/bundle/model.ts";
import type { JsonObject } from "../../../lib/json/object.ts";

export const certificateProviders = ["chandler", "cert-manager", "openshift"] as const;

export type CertificateProvider = (typeof certificateProviders)[number];

export interface DeploymentConfig
  extends Pick<PodSpec, "volumes" | "imagePullSecrets" | "tolerations" | "affinity"> {
  env?: { name: string }[];
  envFrom?: object[];
  volumeMounts?: { name: string; mountPath: string }[];
  resources?: JsonObject;
  nodeSelector?: JsonObject;
  annotations?: Record<string, string>;
}

/** A Target says where and how a bundle is installed. */
export interface Target {
  namespace: string;
  /** The operator watches all namespaces when this is absent. */
  watchNamespace?: string;
  deploymentConfig?: DeploymentConfig;
  certificates: CertificateProvider;
  /** The aggregated admin, edit and view roles are rendered only when this is set. */
  userRoles?: boolean;
  /** An installer account must hold whatever it grants, so the admin roles then list their verbs. */
  avoidsWildcards?: boolean;
  /** The configurations of these webhooks keep the names that another installer gave them. */
  webhookConfigurations?: { kind: string; webhook: string; name: string }[];
}

export type Generator = (bundle: Bundle, target: Target) => KubernetesObject[];

/** Joins names as OLM does, which lets a name of 64 characters through. */
export function joinNames(base: string, suffix: string): string {
  return `${base.length + suffix.length > 63 ? base.slice(0, 62 - suffix.length) : base}-${suffix}`;
}

export const serviceName = (deployment: string): string =>
  joinNames(deployment.replaceAll(".", "-"), "service");

export const certificateName = (deployment: string): string => joinNames(serviceName(deployment), "cert");

/** Lists the names of the deployments that serve webhooks. */
export const webhookServers = ({ webhooks }: Bundle): string[] => [
  ...new Set(webhooks.map(({ deploymentName }) => deploymentName)),
];

/** Lists the DNS names of a Service. */
export const serviceHosts = (service: string, namespace: string): string[] =>
  ["", ".svc", ".svc.cluster.local"].map((suffix) => `${service}.${namespace}${suffix}`);

// These types describe a registry+v1 bundle as it was shipped, and as rendering reads it.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import type { JsonObject } from "../../../lib/json/object.ts";

/** A bundle is stored in this form, which holds the documents of its files unchecked. */
export interface BundleContent {
  packageName: string;
  objects: JsonObject[];
  /** The properties come from metadata/properties.yaml. */
  properties?: JsonObject[];
}

export interface KubernetesObject extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
}

export interface PolicyRule {
  verbs?: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
}

export interface Permission {
  serviceAccountName: string;
  rules?: PolicyRule[];
}

export interface Container extends JsonObject {
  image?: string;
  env?: { name: string }[];
  envFrom?: object[];
  volumeMounts?: { name: string; mountPath: string }[];
}

export interface PodSpec extends JsonObject {
  containers?: Container[];
  initContainers?: Container[];
  volumes?: { name: string }[];
  imagePullSecrets?: { name: string }[];
  tolerations?: object[];
  affinity?: Record<string, object | undefined>;
}

export interface DeploymentSpec extends JsonObject {
  selector?: { matchLabels?: Record<string, string> };
  template?: { metadata?: { annotations?: Record<string, string> }; spec?: PodSpec };
}

export interface Webhook {
  type: string;
  generateName: string;
  deploymentName: string;
  containerPort: number;
  targetPort: number | string;
  path?: string;
  conversionCRDs: string[];
  /** An admission webhook takes these fields over as they are. */
  settings: JsonObject & { rules?: PolicyRule[]; admissionReviewVersions?: string[] };
}

export interface Bundle {
  packageName: string;
  /** The fields from `name` to `webhooks` come from the ClusterServiceVersion. */
  name: string;
  annotations: Record<string, string>;
  installModes: string[];
  ownedCrds: { name: string; version: string }[];
  ownsApiServices: boolean;
  /** This is the version as the CSV writes it, or empty. */
  minKubeVersion: string;
  nativeAPIs: { group: string; version: string; kind: string }[];
  relatedImages: string[];
  permissions: Permission[];
  clusterPermissions: Permission[];
  deployments: { name: string; labels?: Record<string, string>; spec: DeploymentSpec }[];
  webhooks: Webhook[];
  crds: KubernetesObject[];
  others: KubernetesObject[];
  /** The fields at these paths were left out, because Kubernetes does not know them. */
  unknownFields: string[];
  /** Each warning is a sentence about an object that was left out or read differently. */
  warnings: string[];
}

export function invalidBundle(message: string): ReasonError {
  return new ReasonError("InvalidBundle", message);
}

/** Returns a fault handler for `Fields` that refuses the bundle. */
export const refuseIn =
  (place: string) =>
  (fault: string): never => {
    throw invalidBundle(`${place}: ${fault}`);
  };

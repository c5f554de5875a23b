// A registry+v1 bundle: as it was shipped, and as rendering reads it.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import type { JsonObject } from "../../../lib/json/object.ts";

/** What the files of a bundle hold, unread. This is the form in which a bundle is stored. */
export interface BundleContent {
  packageName: string;
  objects: JsonObject[];
  /** From metadata/properties.yaml. */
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
  /** The fields that an admission webhook takes over as they are. */
  settings: JsonObject & { rules?: PolicyRule[]; admissionReviewVersions?: string[] };
}

export interface Bundle {
  packageName: string;
  /** Of the ClusterServiceVersion, like the fields down to `webhooks`. */
  name: string;
  annotations: Record<string, string>;
  installModes: string[];
  ownedCrds: string[];
  ownsApiServices: boolean;
  relatedImages: string[];
  permissions: Permission[];
  clusterPermissions: Permission[];
  deployments: { name: string; labels?: Record<string, string>; spec: DeploymentSpec }[];
  webhooks: Webhook[];
  crds: KubernetesObject[];
  others: KubernetesObject[];
  /** The paths of fields that Kubernetes does not know, which were left out. */
  unknownFields: string[];
}

export function invalidBundle(message: string): ReasonError {
  return new ReasonError("InvalidBundle", message);
}

/** For `Fields`, where a value of the wrong type is the end. */
export const refuseIn =
  (place: string) =>
  (fault: string): never => {
    throw invalidBundle(`${place}: ${fault}`);
  };

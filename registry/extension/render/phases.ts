// This file puts the objects of an extension in the order in which they are rolled out.
import { invalidBundle } from "../../../artifacts/formats/bundle/model.ts";
import { groupOf } from "../../../cluster/resource-mapper.ts";
import {
  identityOf,
  isNamespace,
  isSecret,
  type Manifest,
  referenceOf,
} from "../../objectdeployment/manifest.ts";
import type { Probe } from "../../objectdeployment/probes.ts";
import { maxPhaseObjects, maxPhases, type Protection } from "../../objectdeployment/rollout-fields.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import { certificateAnnotations } from "../labels.ts";

export interface RenderedPhase {
  name: string;
  objects: Manifest[];
}

/** Each kind is written as KIND.GROUP. One that is not listed goes with the deployments. */
const kindsByPhase: Record<string, string[]> = {
  namespaces: ["Namespace"],
  policies: [
    "NetworkPolicy.networking.k8s.io",
    "PodDisruptionBudget.policy",
    "PriorityClass.scheduling.k8s.io",
  ],
  identity: ["ServiceAccount"],
  configuration: ["Secret", "ConfigMap"],
  crds: ["CustomResourceDefinition.apiextensions.k8s.io"],
  roles: inGroup("rbac.authorization.k8s.io", "ClusterRole", "Role"),
  bindings: inGroup("rbac.authorization.k8s.io", "ClusterRoleBinding", "RoleBinding"),
  infrastructure: ["Service", ...inGroup("cert-manager.io", "Issuer", "Certificate")],
  deploy: ["Deployment.apps"],
  scaling: ["VerticalPodAutoscaler.autoscaling.k8s.io"],
  publish: [
    ...inGroup("monitoring.coreos.com", "PrometheusRule", "ServiceMonitor", "PodMonitor"),
    ...inGroup(
      "console.openshift.io",
      "ConsoleYAMLSample",
      "ConsoleQuickStart",
      "ConsoleCLIDownload",
      "ConsoleLink",
      "ConsolePlugin",
    ),
  ],
  admission: inGroup(
    "admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
  ),
};

function inGroup(group: string, ...kinds: string[]): string[] {
  return kinds.map((kind) => (group ? `${kind}.${group}` : kind));
}

function phaseOf({ apiVersion, kind }: Manifest): string {
  const [qualified = ""] = inGroup(groupOf(apiVersion), kind);
  return Object.keys(kindsByPhase).find((phase) => kindsByPhase[phase]?.includes(qualified)) ?? "deploy";
}

const sortKey = ({ apiVersion, kind, metadata }: Manifest): string =>
  [groupOf(apiVersion), apiVersion, kind, metadata.namespace ?? "", metadata.name].join("\0");

/** Of two manifests for one object, the later counts. */
export function phasesOf(manifests: Manifest[]): RenderedPhase[] {
  const distinct = new Map(manifests.map((manifest) => [identityOf(referenceOf(manifest)), manifest]));
  const sorted = [...distinct.values()].sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
  const phases = Object.keys(kindsByPhase).flatMap((name) => {
    const objects = sorted.filter((manifest) => phaseOf(manifest) === name);
    return Array.from({ length: Math.ceil(objects.length / maxPhaseObjects) }, (_, part) => ({
      name: part === 0 ? name : `${name}-${part + 1}`,
      objects: objects.slice(part * maxPhaseObjects, (part + 1) * maxPhaseObjects),
    }));
  });
  if (phases.length === 0) throw invalidBundle("it holds nothing to install");
  if (phases.length > maxPhases)
    throw invalidBundle(
      `its ${sorted.length} objects do not fit into ${maxPhases} phases of ${maxPhaseObjects}`,
    );
  return phases;
}

export const objectsIn = (phases: RenderedPhase[]): Manifest[] => phases.flatMap(({ objects }) => objects);

export function protectionOf({ install }: ExtensionSpec, manifest?: Manifest): Protection {
  // An adopted namespace would be deleted with the extension, and whatever else it holds.
  if (manifest && isNamespace(manifest)) return "Prevent";
  const protection = install?.collisionProtection ?? "Prevent";
  // The Secret of a webhook's certificate may be left over from another provider, and is always ours to fill.
  const isCertificate =
    manifest && isSecret(manifest) && !!manifest.metadata.labels?.[certificateAnnotations.label];
  return isCertificate && protection === "Prevent" ? "IfNoController" : protection;
}

const conditionIsTrue = (type: string): Probe["assertions"][number] => ({
  type: "ConditionEqual",
  conditionEqual: { type, status: "True" },
});
const probeOn = (group: string, kind: string, ...assertions: Probe["assertions"]): Probe => ({
  selector: { type: "GroupKind", groupKind: { group, kind } },
  assertions,
});

export const progressionProbes: Probe[] = [
  probeOn("", "Namespace", {
    type: "FieldValue",
    fieldValue: { fieldPath: "status.phase", value: "Active" },
  }),
  probeOn("apiextensions.k8s.io", "CustomResourceDefinition", conditionIsTrue("Established")),
  probeOn("cert-manager.io", "Issuer", conditionIsTrue("Ready")),
  probeOn("cert-manager.io", "Certificate", conditionIsTrue("Ready")),
  probeOn(
    "apps",
    "Deployment",
    { type: "FieldsEqual", fieldsEqual: { fieldA: "status.updatedReplicas", fieldB: "status.replicas" } },
    conditionIsTrue("Available"),
  ),
];

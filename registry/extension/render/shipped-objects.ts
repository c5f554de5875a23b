// A bundle may ship objects of these kinds beside its CSV and CRDs.
import type { Generator } from "./target.ts";

const installedInNamespace = [
  "ConfigMap",
  "Secret",
  "Service",
  "ServiceAccount",
  "Role",
  "RoleBinding",
  "NetworkPolicy",
  "PodDisruptionBudget",
  "PrometheusRule",
  "ServiceMonitor",
  "PodMonitor",
];
const leftAsWritten = [
  "ClusterRole",
  "ClusterRoleBinding",
  "PriorityClass",
  "VerticalPodAutoscaler",
  "ConsoleYAMLSample",
  "ConsoleQuickStart",
  "ConsoleCLIDownload",
  "ConsoleLink",
  "ConsolePlugin",
];

export const isAllowedKind = (kind: string): boolean =>
  installedInNamespace.includes(kind) || leftAsWritten.includes(kind);

export const shippedObjects: Generator = ({ others }, { namespace }) =>
  others.map((object) => {
    // An autoscaler is namespaced, so one that names no namespace could not be applied as written.
    const needsNamespace = object.kind === "VerticalPodAutoscaler" && !object.metadata.namespace;
    return installedInNamespace.includes(object.kind) || needsNamespace
      ? { ...object, metadata: { ...object.metadata, namespace } }
      : object;
  });

// A bundle may ship objects of these kinds beside its ClusterServiceVersion.

export interface ShippedKind {
  group: string;
  kind: string;
  /** Such an object goes into the install namespace, whichever it names. */
  isInstalledInNamespace?: boolean;
  /** An add-on serves the kind, and the operator works without it. */
  isOptional?: boolean;
}

const kinds = (group: string, names: string[], traits: Partial<ShippedKind> = {}): ShippedKind[] =>
  names.map((kind) => ({ group, kind, ...traits }));
const namespaced = { isInstalledInNamespace: true };
const optional = { isOptional: true };

const shippedKinds: ShippedKind[] = [
  ...kinds("", ["ConfigMap", "Secret", "Service", "ServiceAccount"], namespaced),
  ...kinds("apiextensions.k8s.io", ["CustomResourceDefinition"]),
  ...kinds("networking.k8s.io", ["NetworkPolicy"], namespaced),
  ...kinds("policy", ["PodDisruptionBudget"], namespaced),
  ...kinds("rbac.authorization.k8s.io", ["Role", "RoleBinding"], namespaced),
  ...kinds("rbac.authorization.k8s.io", ["ClusterRole", "ClusterRoleBinding"]),
  ...kinds("scheduling.k8s.io", ["PriorityClass"]),
  ...kinds("autoscaling.k8s.io", ["VerticalPodAutoscaler"], optional),
  ...kinds("monitoring.coreos.com", ["PodMonitor", "PrometheusRule", "ServiceMonitor"], {
    ...namespaced,
    ...optional,
  }),
  ...kinds(
    "console.openshift.io",
    ["ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin", "ConsoleQuickStart", "ConsoleYAMLSample"],
    optional,
  ),
];

interface Typed {
  apiVersion: string;
  kind: string;
}

/** Finds the kind of this name that a bundle may ship, which may belong to another group than the object. */
export const findNamesake = ({ kind }: Typed): ShippedKind | undefined =>
  shippedKinds.find((shipped) => shipped.kind === kind);

export function findShippedKind(object: Typed): ShippedKind | undefined {
  const namesake = findNamesake(object);
  return namesake?.group === (object.apiVersion.split("/").at(-2) ?? "") ? namesake : undefined;
}

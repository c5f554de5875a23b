// This file renders service accounts, roles and bindings from the permissions of the CSV.
import { createHash } from "node:crypto";
import type { Bundle, KubernetesObject, Permission } from "../../../artifacts/formats/bundle/model.ts";
import { escapeAsGo } from "../../../lib/json/sorted.ts";
import { type Generator, joinNames, type Target } from "./target.ts";

const rbacGroup = "rbac.authorization.k8s.io";
const readNamespaces = { verbs: ["get", "list", "watch"], apiGroups: [""], resources: ["namespaces"] };

const accountOf = ({ serviceAccountName }: Permission): string => serviceAccountName || "default";

export const serviceAccounts: Generator = ({ permissions, clusterPermissions }, { namespace }) =>
  [...new Set([...permissions, ...clusterPermissions].map(accountOf))]
    .filter((name) => name !== "default")
    .map((name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } }));

export const roles: Generator = (bundle, target) =>
  target.watchNamespace
    ? bundle.permissions.flatMap((permission) => grant(bundle, target, permission, target.watchNamespace))
    : [];

export const clusterRoles: Generator = (bundle, target) => {
  const promoted = target.watchNamespace
    ? []
    : bundle.permissions.map((permission) => ({
        ...permission,
        rules: [...(permission.rules ?? []), readNamespaces],
      }));
  return [...bundle.clusterPermissions, ...promoted].flatMap((permission) =>
    grant(bundle, target, permission),
  );
};

/** Renders a role and its binding in `namespace` or, without one, for the whole cluster. */
function grant(
  bundle: Bundle,
  target: Target,
  permission: Permission,
  namespace?: string,
): KubernetesObject[] {
  const name = joinNames(`${bundle.name}-${accountOf(permission)}`, hashPermission(permission));
  const kind = namespace ? "Role" : "ClusterRole";
  const common = { apiVersion: `${rbacGroup}/v1`, metadata: { name, namespace } };
  return [
    { ...common, kind, rules: permission.rules },
    {
      ...common,
      kind: `${kind}Binding`,
      subjects: [{ kind: "ServiceAccount", name: accountOf(permission), namespace: target.namespace }],
      roleRef: { apiGroup: rbacGroup, kind, name },
    },
  ];
}

/** Hashes the very bytes that Go would write, so that the names are those that OLM gives. */
function hashPermission({ serviceAccountName, rules }: Permission): string {
  const omitEmpty = (list?: string[]): string[] | undefined => (list?.length ? list : undefined);
  const json = JSON.stringify({
    serviceAccountName,
    rules:
      rules?.map((rule) => ({
        verbs: rule.verbs ?? null,
        apiGroups: omitEmpty(rule.apiGroups),
        resources: omitEmpty(rule.resources),
        resourceNames: omitEmpty(rule.resourceNames),
        nonResourceURLs: omitEmpty(rule.nonResourceURLs),
      })) ?? null,
  });
  const hash = createHash("sha224").update(`${escapeAsGo(json)}\n`);
  return BigInt(`0x${hash.digest("hex")}`).toString(36);
}

// Roles are renamed with each version of a bundle, so plans compare the grants that the roles make.
import type { PolicyRule } from "../../../artifacts/formats/bundle/model.ts";
import { describe, type Manifest } from "../../objectdeployment/manifest.ts";
import type { Permission } from "./plan-fields.ts";

interface RoleObject {
  rules?: PolicyRule[];
  aggregationRule?: object;
  roleRef?: { kind?: string; name?: string };
  subjects?: { kind?: string; name?: string; namespace?: string }[];
}

/** A Grant is a permission with one verb. */
type Grant = Omit<Permission, "verbs"> & { verb?: string };

const aggregationLabel = "rbac.authorization.k8s.io/aggregate-to-";
/** A rule grants the product of its lists, which a small bundle can make huge. */
const maxGrants = 50_000;

/** Returns undefined when there are too many grants to compare. */
export function permissionChanges(
  before: Manifest[],
  after: Manifest[],
): { gained: Permission[]; lost: Permission[] } | undefined {
  const [old, next] = [before, after].map((manifests) => {
    const grants: Grant[] = [];
    for (const grant of grantsIn(manifests)) if (grants.push(grant) > maxGrants) return undefined;
    return grants;
  });
  return old && next && { gained: subtract(next, old), lost: subtract(old, next) };
}

function* grantsIn(manifests: (Manifest & RoleObject)[]): Generator<Grant> {
  // Roles of any other API version were never validated, and no cluster serves them.
  const objects = manifests
    .filter(({ apiVersion }) => apiVersion === "rbac.authorization.k8s.io/v1")
    .map((object) => ({ ...object, rules: object.rules?.filter(grantsAnything) }));
  for (const { kind, metadata, roleRef, subjects = [], rules } of objects) {
    if (kind === "ClusterRole") {
      for (const [label, value] of Object.entries(metadata.labels ?? {}))
        if (label.startsWith(aggregationLabel) && value === "true")
          yield* expandRules({ subject: `aggregated into ${label.slice(aggregationLabel.length)}` }, rules);
    }
    if (!roleRef || !kind.endsWith("RoleBinding")) continue;
    const namespace = kind === "RoleBinding" ? metadata.namespace : undefined;
    const role = objects.find(
      (other) =>
        other.kind === roleRef.kind &&
        other.metadata.name === roleRef.name &&
        (other.kind === "ClusterRole" || other.metadata.namespace === namespace),
    );
    for (const { kind: sort = "", name = "", namespace: home } of subjects) {
      const place = sort === "ServiceAccount" ? (home ?? namespace) : undefined;
      const holder = { subject: describe({ apiVersion: "", kind: sort, namespace: place, name }), namespace };
      if (role && !role.aggregationRule) yield* expandRules(holder, role.rules);
      else yield { ...holder, role: `${roleRef.kind} ${roleRef.name}` };
    }
  }
}

/** Only grants count towards the limit, so no time may go into rules that have none. */
const grantsAnything = ({ verbs, apiGroups, resources, nonResourceURLs }: PolicyRule): boolean =>
  !!verbs?.length && !!(nonResourceURLs?.length || (apiGroups?.length && resources?.length));

function* expandRules(holder: Grant, rules: PolicyRule[] = []): Generator<Grant> {
  for (const { verbs = [], apiGroups = [], resources = [], resourceNames, nonResourceURLs = [] } of rules)
    for (const verb of verbs) {
      for (const nonResourceURL of nonResourceURLs) yield { ...holder, nonResourceURL, verb };
      for (const apiGroup of resources.length > 0 ? apiGroups : [])
        for (const resource of resources)
          for (const resourceName of resourceNames?.length ? resourceNames : [undefined])
            yield { ...holder, apiGroup, resource, resourceName, verb };
    }
}

function keyOf(grant: Grant): string {
  const { subject, namespace, role, nonResourceURL, apiGroup, resource, resourceName, verb } = grant;
  return JSON.stringify([subject, namespace, role, nonResourceURL, apiGroup, resource, resourceName, verb]);
}

/** Returns the grants that `others` do not cover, with the verbs on one resource put together. */
function subtract(grants: Grant[], others: Grant[]): Permission[] {
  const held = new Set(others.map(keyOf));
  const permissions = new Map<string, Permission>();
  for (const grant of grants) {
    if (held.has(keyOf(grant)) || (held.size > 0 && listWider(grant).some((wider) => held.has(keyOf(wider)))))
      continue;
    const { verb, ...place } = grant;
    const { verbs = [] } = permissions.get(keyOf(place)) ?? {};
    permissions.set(keyOf(place), {
      ...place,
      verbs: verb ? [...new Set([...verbs, verb])].sort() : undefined,
    });
  }
  return [...permissions].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, permission]) => permission);
}

const widest = {
  namespace: undefined,
  resourceName: undefined,
  apiGroup: "*",
  resource: "*",
  nonResourceURL: "*",
  verb: "*",
};

/** Lists every grant that would include this one. */
function listWider(grant: Grant): Grant[] {
  return Object.entries(widest)
    .filter(([key]) => grant[key as keyof Grant] !== undefined)
    .reduce((grants, [key, value]) => grants.flatMap((one) => [one, { ...one, [key]: value }]), [grant]);
}

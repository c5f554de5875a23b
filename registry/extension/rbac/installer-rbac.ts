// This file works out the roles with which a service account can install, repair and remove an extension.
// The account only writes, since Chandler reads with its own rights.
import { findShippedKind } from "../../../artifacts/formats/bundle/kinds.ts";
import type { PolicyRule } from "../../../artifacts/formats/bundle/model.ts";
import type { Account } from "../../../cluster/client.ts";
import { groupOf } from "../../../cluster/resource-mapper.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, member } from "../../../lib/json/object.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { isReplaceableKind } from "../../objectdeployment/apply/replace.ts";
import type { Manifest } from "../../objectdeployment/manifest.ts";
import { type Definition, findStorageVersion, findVersion, schemaOf } from "../checks/crd-safety.ts";

export interface Installation {
  /** This is the extension's name. */
  name: string;
  account: Account;
  /** These are the objects of the next revision, and those that other revisions still hold. */
  manifests: Manifest[];
  /** The objects of these CRDs may have to be rewritten before the upgrade. */
  migratedCrds?: Definition[];
}

/** A need is a rule in one namespace or, with an empty one, in the whole cluster. */
type Need = [namespace: string, rule: PolicyRule];

const rbacGroup = "rbac.authorization.k8s.io";
/** The other namespaced kinds that a bundle renders to are those that go into the install namespace. */
const namespacedKinds = ["Certificate", "Deployment", "Issuer", "VerticalPodAutoscaler"];

/** Every kind that a bundle renders to has a regular plural, so no cluster has to be asked. */
const pluralOf = (kind: string): string => kind.toLowerCase().replace(/y$/, "ie").concat("s");

const allow = (verbs: string[], group: string, resource: string, name?: string): PolicyRule => ({
  apiGroups: [group],
  resources: [resource],
  ...(name && { resourceNames: [name] }),
  verbs,
});

function needsOfObject(manifest: Manifest): Need[] {
  const { apiVersion, kind, metadata } = manifest;
  const isNamespaced = findShippedKind(manifest)?.isInstalledInNamespace || namespacedKinds.includes(kind);
  const [group, resource] = [groupOf(apiVersion), pluralOf(kind)];
  // An apply names its object even when it creates it, but the dry run before a replacement cannot.
  const rules = [
    allow(["create", "delete", "patch"], group, resource, metadata.name),
    ...(isReplaceableKind(manifest) ? [allow(["create"], group, resource)] : []),
    ...(group === rbacGroup ? escalationRules(manifest) : []),
  ];
  return rules.map((rule) => [(isNamespaced && metadata.namespace) || "", rule]);
}

/**
 * Kubernetes lets nobody grant a right that they lack. The account gets each role's own rules, because
 * `escalate` would let it grant anything. Only an aggregated role cannot be written without that verb.
 */
function escalationRules({ metadata, rules, aggregationRule, roleRef }: Manifest): PolicyRule[] {
  if (aggregationRule) return [allow(["escalate"], rbacGroup, "clusterroles", metadata.name)];
  if (isJsonObject(roleRef))
    return [allow(["bind"], rbacGroup, pluralOf(String(roleRef.kind)), String(roleRef.name))];
  return (rules ?? []) as PolicyRule[];
}

function needsOfMigration({ metadata, spec }: Definition): Need[] {
  return [
    ["", allow(["patch"], spec?.group ?? "", spec?.names?.plural ?? "")],
    ["", allow(["patch"], "apiextensions.k8s.io", "customresourcedefinitions/status", metadata.name)],
  ];
}

/** Drops repeats, and joins the rules that differ only in their resource names. */
function compact(rules: PolicyRule[]): PolicyRule[] {
  const joined = new Map<string, PolicyRule>();
  for (const { resourceNames = [], ...rule } of rules) {
    const key = stringifySorted([rule, resourceNames.length > 0]);
    const names = [...new Set([...(joined.get(key)?.resourceNames ?? []), ...resourceNames])];
    joined.set(key, names.length > 0 ? { ...rule, resourceNames: names.sort() } : rule);
  }
  return [...joined.values()];
}

/** Returns a role and its binding for the cluster, and for each namespace that is written to. */
export function buildInstallerRbac({
  name: extension,
  account,
  manifests,
  migratedCrds = [],
}: Installation): Manifest[] {
  const needs = [...manifests.flatMap(needsOfObject), ...migratedCrds.flatMap(needsOfMigration)];
  const name = `chandler:installer:${extension}`;
  const subjects = [
    { kind: "ServiceAccount", name: account.serviceAccountName, namespace: account.namespace },
  ];
  return [...new Set(needs.map(([namespace]) => namespace))].sort().flatMap((namespace) => {
    const kind = namespace ? "Role" : "ClusterRole";
    const [apiVersion, metadata] = [`${rbacGroup}/v1`, { name, ...(namespace && { namespace }) }];
    const rules = compact(needs.filter(([scope]) => scope === namespace).map(([, rule]) => rule));
    return [
      { apiVersion, kind, metadata, rules },
      {
        apiVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: rbacGroup, kind, name },
        subjects,
      },
    ];
  });
}

/** Finds the live CRDs that lose a stored version or a default, which are the two causes of a rewrite. */
export function findMigratedCrds(liveCrds: ReadonlyMap<Manifest, Definition>): Definition[] {
  return [...liveCrds].flatMap(([next, live]) => {
    const storage = findStorageVersion(live);
    const successor = findVersion(next, storage?.name);
    const losesVersion = live.status?.storedVersions?.some((version) => !findVersion(next, version));
    return losesVersion || (storage && successor && losesDefault(schemaOf(storage), schemaOf(successor)))
      ? [live]
      : [];
  });
}

function losesDefault(old: unknown, next: unknown): boolean {
  if (!isJsonObject(old) || !isJsonObject(next)) return false;
  if ("default" in old && !jsonEqual(old.default, next.default)) return true;
  const [oldFields, nextFields] = [old, next].map(({ properties }) =>
    isJsonObject(properties) ? properties : {},
  );
  return (
    ["items", "additionalProperties"].some((key) => losesDefault(old[key], next[key])) ||
    Object.entries(oldFields ?? {}).some(([name, field]) => losesDefault(field, member(nextFields, name)))
  );
}

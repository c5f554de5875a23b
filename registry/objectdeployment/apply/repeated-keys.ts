// Server-side apply refuses a list that repeats a key, though a plain create accepts many such lists.
// This file rewrites each to one that has the same meaning and no repeated key.
import { groupOf } from "../../../cluster/resource-mapper.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import { groupBy } from "../group-by.ts";
import type { Manifest } from "../manifest.ts";

type Rewrite = (items: unknown[]) => unknown[];
/** Each rule rewrites the lists that have its name, at any depth. */
type Rules = Record<string, Rewrite>;

const dropRepeats = <T>(items: T[], keyOf = (item: T): unknown => item): T[] =>
  groupBy(items, keyOf).map(([first]) => first);

/** A list with other items than objects is left for the cluster to refuse. */
const ofObjects =
  (rewrite: (items: JsonObject[]) => JsonObject[]): Rewrite =>
  (items) =>
    items.every(isJsonObject) ? rewrite(items) : items;

const keepFirstBy = (key: string): Rewrite => ofObjects((items) => dropRepeats(items, (item) => item[key]));

/**
 * The last definition of a variable wins, but `$(NAME)` in a value means the definition before that value.
 * So a plain earlier value is written into its references, and any other is kept under a new name.
 */
function resolveEnv(items: JsonObject[]): JsonObject[] {
  const lastIndex = new Map(items.map(({ name }, index) => [name, index]));
  const replacements = new Map<unknown, string>();
  const isNeeded = new Set<string>();
  const aliasAt = (index: number): string => `${String(items[index]?.name)}_SHADOWED_${index}`;
  const resolved = items.map((item, index): JsonObject => {
    const value =
      typeof item.value === "string"
        ? item.value.replace(/\$\$|\$\(([^)]*)\)/g, (reference, name?: string) => {
            const replacement = replacements.get(name) ?? reference;
            isNeeded.add(replacement);
            return replacement;
          })
        : item.value;
    replacements.delete(item.name);
    if (lastIndex.get(item.name) === index) return { ...item, value };
    const text = value ?? "";
    const isPlain = !item.valueFrom && typeof text === "string" && !text.includes("$");
    replacements.set(item.name, isPlain ? text : `$(${aliasAt(index)})`);
    return { ...item, name: aliasAt(index), value };
  });
  return resolved.filter(
    ({ name }, index) => name !== aliasAt(index) || isNeeded.has(`$(${aliasAt(index)})`),
  );
}

/**
 * Probes and Services may use each name of a port, so all must stay. Apply tells an empty and a null protocol
 * from TCP, and the cluster then defaults both to TCP, which lets three entries of one port through.
 */
function keepPortNames(items: JsonObject[]): JsonObject[] {
  // The ports of a Service have no containerPort, and may not repeat.
  if (!items.every((port) => "containerPort" in port)) return items;
  const kept = new Map<JsonObject, JsonObject>();
  for (const group of groupBy(items, ({ containerPort, protocol }) => [containerPort, protocol || "TCP"])) {
    const meaningful = group.filter(({ name, hostPort }) => name || hostPort);
    const distinct = meaningful.length > 0 ? dropRepeats(meaningful) : group.slice(0, 1);
    for (const [index, port] of distinct.entries()) {
      const isRespelt = distinct.length > 1 && (port.protocol || "TCP") === "TCP";
      kept.set(port, isRespelt ? { ...port, protocol: ["TCP", "", null][index] } : port);
    }
  }
  return items.map((port) => kept.get(port)).filter((port) => port !== undefined);
}

/** Each entry is a line of /etc/hosts, so all the names of an address count. */
function joinHostAliases(items: JsonObject[]): JsonObject[] {
  return groupBy(items, ({ ip }) => ip).map(([first, ...rest]) =>
    rest.length > 0 ? { ...first, hostnames: [first, ...rest].flatMap((one) => one.hostnames ?? []) } : first,
  );
}

const sets = (...names: string[]): Rules => Object.fromEntries(names.map((name) => [name, dropRepeats]));

const podRules: Rules = {
  env: ofObjects(resolveEnv),
  ports: ofObjects(keepPortNames),
  hostAliases: ofObjects(joinHostAliases),
  imagePullSecrets: keepFirstBy("name"),
};

/** Validation refuses repeats in the keyed lists that are missing here, as it does in those of custom resources. */
const rulesByGroup: Record<string, Rules> = {
  "": { ...podRules, secrets: keepFirstBy("name") },
  apps: podRules,
  batch: podRules,
  "apiextensions.k8s.io": { "x-kubernetes-validations": keepFirstBy("rule") },
  "discovery.k8s.io": sets("addresses"),
  "flowcontrol.apiserver.k8s.io": sets("verbs", "apiGroups", "resources", "namespaces", "nonResourceURLs"),
  "storage.k8s.io": sets("volumeLifecycleModes"),
};

export function withoutRepeatedKeys(manifest: Manifest): Manifest {
  const rules = member(rulesByGroup, groupOf(manifest.apiVersion));
  const rewrite = (value: unknown, key = ""): unknown => {
    if (Array.isArray(value)) return (member(rules, key)?.(value) ?? value).map((item) => rewrite(item));
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, rewrite(child, name)]));
  };
  return rules ? (rewrite(manifest) as Manifest) : manifest;
}

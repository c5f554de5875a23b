// A CatalogSource becomes a ClusterCatalog. A Subscription and the OperatorGroup of its namespace become a ClusterExtension.
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { parseDuration } from "../../lib/text/duration.ts";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { clusterExtensions } from "../../registry/extension/cluster-extension.ts";
import type { Draft, Origin, Peers } from "./draft.ts";
import { olmGroup } from "./olm.ts";

export const olmV0Group = "operators.coreos.com";
export const catalogNameLabel = `${olmGroup}/metadata.name`;

const generatedAnnotation = "olm.generated-by";
/** Catalogs in these namespaces serve the whole cluster, upstream and on OpenShift. */
const globalNamespaces: unknown[] = ["olm", "openshift-marketplace"];
const configFields = [
  "env",
  "envFrom",
  "volumes",
  "volumeMounts",
  "tolerations",
  "resources",
  "nodeSelector",
  "affinity",
  "annotations",
];

const madeByOlm = "OLM makes it from a Subscription, and Chandler needs none";

export const olmV0: Origin = {
  group: olmV0Group,
  versions: ["v1alpha1", "v1alpha2", "v1", "v2"],
  kinds: {
    CatalogSource: { to: clusterCatalogs, findObstacle: findCatalogObstacle, adapt: adaptCatalog },
    Subscription: { to: clusterExtensions, findObstacle: findSubscriptionObstacle, adapt: adaptSubscription },
    OperatorGroup: { findObstacle: findGroupObstacle, adapt: adaptGroup },
    ClusterServiceVersion: "Chandler installs only from catalogs",
    InstallPlan: madeByOlm,
    Operator: madeByOlm,
    OperatorCondition: madeByOlm,
  },
};

const namespaceOf = (object: JsonObject): unknown => valueAt(object, "metadata.namespace");

const inNamespaceOf = (object: JsonObject, kind: string, peers: Peers): JsonObject[] =>
  peers.find(kind, "metadata.namespace", namespaceOf(object));

const listNames = (objects: JsonObject[], path: string): string =>
  objects.map((object) => String(valueAt(object, path))).join(", ");

/** ClusterCatalogs have no namespace, so CatalogSources that share a name get theirs appended. */
export function nameCatalog(name: unknown, namespace: unknown, peers: Peers): unknown {
  const namespaces = new Set(peers.find("CatalogSource", "metadata.name", name).map(namespaceOf));
  const isShared = namespaces.size > 1 && typeof name === "string" && typeof namespace === "string";
  return isShared ? `${name}-${namespace}` : name;
}

function dropOlmMetadata(draft: Draft): void {
  const metadata = draft.objectAt("metadata");
  delete metadata.namespace;
  for (const field of ["labels", "annotations"]) {
    const map = draft.objectAt(`metadata.${field}`);
    for (const key of Object.keys(map))
      if (["olm.managed", generatedAnnotation].includes(key) || key.startsWith(`${olmV0Group}/`))
        delete map[key];
    if (Object.keys(map).length === 0) delete metadata[field];
  }
}

export function findCatalogObstacle(object: JsonObject): string | undefined {
  return valueAt(object, "spec.image") && (valueAt(object, "spec.sourceType") ?? "grpc") === "grpc"
    ? undefined
    : "it is not served from spec.image; publish its content as a file-based catalog, in an image or in Git";
}

function adaptCatalog(draft: Draft): void {
  const [metadata, spec] = [draft.objectAt("metadata"), draft.objectAt("spec")];
  const name = nameCatalog(metadata.name, metadata.namespace, draft.peers);
  if (name !== metadata.name) draft.note(`it is named ${String(name)}, since another namespace has its name`);
  if (metadata.namespace && !globalNamespaces.includes(metadata.namespace))
    draft.note("it now serves the whole cluster, since no catalog is private to a namespace");
  metadata.name = name;
  dropOlmMetadata(draft);

  const hasNoTag = typeof spec.image === "string" && !/[:@][^/]*$/.test(spec.image);
  const image: JsonObject = { ref: hasNoTag ? `${String(spec.image)}:latest` : spec.image };
  const minutes = readPollMinutes(draft);
  if (minutes) image.pollIntervalMinutes = minutes;
  const [secret, ...others] = [spec.secrets ?? []].flat();
  if (secret) {
    image.pullSecretRef = { name: secret };
    draft.warn(`copy the Secret ${JSON.stringify(secret)} into Chandler's namespace, where it is read now`);
  }
  if (others.length > 0)
    draft.warn(`a catalog has one Secret; merge ${JSON.stringify(others)} into the first`);
  for (const field of ["sourceType", "image", "updateStrategy", "secrets"]) delete spec[field];
  spec.source = { type: "Image", image };
  for (const field of ["address", "configMap"]) draft.drop(`spec.${field}`, "spec.image outranks it", "note");
  draft.drop("spec.grpcPodConfig", "Chandler reads the image itself, and runs no pod for it", "note");
  for (const field of ["displayName", "description", "publisher", "icon"])
    draft.drop(`spec.${field}`, "a ClusterCatalog is known by its name alone", "note");
}

function readPollMinutes(draft: Draft): number | undefined {
  const path = "spec.updateStrategy.registryPoll.interval";
  const interval = draft.at(path);
  if (interval == null) return undefined;
  if (String(draft.at("spec.image")).includes("@")) {
    draft.drop(path, "an image that is named by digest never changes", "note");
    return undefined;
  }
  try {
    const minutes = parseDuration(typeof interval === "string" ? interval : "") / 60_000;
    if (!Number.isInteger(minutes)) draft.note(`${path} is rounded up to whole minutes`);
    return Math.ceil(minutes);
  } catch (error) {
    draft.warn(
      `${path} ${(error as Error).message}; the catalog is polled every 15 minutes, as OLM does then`,
    );
    return 15;
  }
}

const hasSelector = (group: JsonObject): boolean =>
  ["matchLabels", "matchExpressions"].some(
    (field) => Object.keys(valueAt(group, `spec.selector.${field}`) ?? {}).length > 0,
  );

/** Returns no names for all namespaces, and undefined if a selector's matches are unknown. */
function readTargets(group: JsonObject): unknown[] | undefined {
  const [named = [], matched = []] = ["spec.targetNamespaces", "status.namespaces"].map((path) =>
    [valueAt(group, path) ?? []].flat(),
  );
  const targets = named.length > 0 || !hasSelector(group) ? named : matched;
  if (targets === matched && matched.length === 0) return undefined;
  return targets.includes("") ? [] : [...new Set(targets)];
}

function findSubscriptionObstacle(subscription: JsonObject, peers: Peers): string | undefined {
  const packageName = valueAt(subscription, "spec.name");
  if (!packageName || typeof packageName !== "string") return "spec.name must name its package";
  const rivals = peers.find("Subscription", "spec.name", packageName);
  if (rivals.length > 1)
    return `the package ${packageName} is subscribed to more than once, in ${listNames(rivals, "metadata.namespace")}, and Chandler installs a package once; keep one`;
  const groups = inNamespaceOf(subscription, "OperatorGroup", peers);
  const names = listNames(groups, "metadata.name");
  if (groups.length > 1) return `its namespace has several OperatorGroups, ${names}; keep one`;
  const targets = groups[0] ? readTargets(groups[0]) : [];
  if (!targets)
    return `the OperatorGroup ${names} selects namespaces by label; name one in spec.targetNamespaces, or select all`;
  return targets.length > 1
    ? `the OperatorGroup ${names} targets ${targets.join(", ")}, and Chandler has no MultiNamespace mode; target one namespace, or all`
    : undefined;
}

function adaptSubscription(draft: Draft): void {
  const { object, peers } = draft;
  const [metadata, spec] = [draft.objectAt("metadata"), draft.objectAt("spec")];
  const { name: packageName, channel, source, sourceNamespace, installPlanApproval: approval } = spec;
  const [group = {}] = inNamespaceOf(object, "OperatorGroup", peers);
  explainSubscription(draft, group);
  const inline = readSettings(draft, group);
  const isGenerated = generatedAnnotation in draft.objectAt("metadata.annotations");
  const serviceAccountName = valueAt(group, "spec.serviceAccountName");

  for (const field of ["name", "channel", "sourceNamespace", "config"]) delete spec[field];
  if (metadata.namespace) spec.namespace = metadata.namespace;
  const matchLabels = { [catalogNameLabel]: nameCatalog(source, sourceNamespace, peers) };
  spec.source = {
    sourceType: "Catalog",
    catalog: {
      packageName,
      ...(!!channel && { channels: [channel] }),
      ...(!!source && { selector: { matchLabels } }),
    },
  };
  delete spec.installPlanApproval;
  if (approval) spec.upgrade = { approval };
  if (Object.keys(inline).length > 0) spec.config = { configType: "Inline", inline };
  // OLM v0 does both of these for every operator.
  spec.dependencies = { policy: "Install" };
  spec.install = { userRoles: true, ...(!!serviceAccountName && { impersonate: { serviceAccountName } }) };

  delete metadata.generateName;
  metadata.name = packageName;
  dropOlmMetadata(draft);
  if (isGenerated)
    metadata.labels = { ...draft.objectAt("metadata.labels"), "chandler.dev/installed-as": "dependency" };
}

function explainSubscription(draft: Draft, group: JsonObject): void {
  const isManual = (one: JsonObject): boolean => valueAt(one, "spec.installPlanApproval") === "Manual";
  const manual = inNamespaceOf(draft.object, "Subscription", draft.peers).find(isManual);
  const [original] = draft.peers.find("Subscription", "spec.name", draft.at("spec.name"));
  if (valueAt(original, "status.installedCSV"))
    draft.note('its operator runs already, which "chandler migrate olm-v0" can take over in place');
  if (!draft.at("metadata.namespace"))
    draft.warn("it names no namespace; set spec.namespace, or the one that the bundle suggests is created");
  if (!group.kind) draft.note("no OperatorGroup of its namespace is given, so it watches all namespaces");
  if (!draft.at("spec.channel"))
    draft.note("with no channel it follows all; name the default one in spec.source.catalog.channels");
  if (isManual(draft.object)) draft.note("Manual approval holds upgrades, but not the first install");
  else if (manual)
    draft.note(`the Manual approval of ${listNames([manual], "spec.name")} no longer holds its upgrades too`);
  draft.drop("spec.startingCSV", "to stay on a version, set spec.source.catalog.version", "note");
}

function readSettings(draft: Draft, group: JsonObject): JsonObject {
  draft.drop("spec.config.selector", "it has no effect in OLM", "note");
  if (!isJsonObject(draft.at("spec.config"))) draft.drop("spec.config", "it must be an object");
  const deploymentConfig = draft.objectAt("spec.config");
  for (const field of Object.keys(deploymentConfig).filter((key) => !configFields.includes(key))) {
    draft.warn(`spec.config.${field} is left out: Chandler has no such field`);
    delete deploymentConfig[field];
  }
  const [watchNamespace] = readTargets(group) ?? [];
  if (watchNamespace && !valueAt(group, "spec.targetNamespaces"))
    draft.warn(
      "it watches the one namespace that its OperatorGroup selects now, whatever labels change later",
    );
  return {
    ...(!!watchNamespace && { watchNamespace }),
    ...(Object.keys(deploymentConfig).length > 0 && { deploymentConfig }),
  };
}

function findGroupObstacle(group: JsonObject, peers: Peers): string | undefined {
  const subscriptions = inNamespaceOf(group, "Subscription", peers);
  if (subscriptions.length === 0)
    return "it becomes part of each Subscription of its namespace; convert them together";
  return subscriptions.some((one) => findSubscriptionObstacle(one, peers))
    ? "a Subscription of its namespace cannot be converted"
    : undefined;
}

function adaptGroup(draft: Draft): void {
  draft.note("it is now part of each ClusterExtension of its namespace");
  if (draft.at("spec.staticProvidedAPIs"))
    draft.drop("spec.staticProvidedAPIs", "an API has one provider in the whole cluster");
  if ((draft.at("spec.upgradeStrategy") ?? "Default") !== "Default")
    draft.drop("spec.upgradeStrategy", "to get past a failed upgrade, change the extension's version");
}

// These functions read what OLM v0 has in a cluster, and tell which operator each object belongs to.
import type { ClusterClient } from "../../../cluster/client.ts";
import { parseRecord } from "../../../lib/json/parse.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { extensionOf } from "../../../registry/extension/labels.ts";
import type { ObjectMeta } from "../../../registry/generic/object-meta.ts";
import { isHeld } from "../../../registry/objectdeployment/ownership.ts";
import { olmV0Group } from "../../convert/olm-v0.ts";
import {
  type Dependent,
  findDependents,
  listOlmObjects,
  type OlmObject,
  ownersIn,
  type Search,
} from "../dependents.ts";
import type { Marks } from "../disown.ts";

/** An operator is all that OLM has of one package. A settled one has one Subscription and one CSV. */
export interface Operator {
  packageName: string;
  subscriptions: OlmObject[];
  csvs: OlmObject[];
}

interface OwnedAPIService {
  group: string;
  version: string;
}

const alongsidePrefix = "operatorframework.io/installed-alongside-";
const packagesGroup = `packages.${olmV0Group}`;

export const marks: Marks = {
  group: olmV0Group,
  keyPattern:
    /^(olm\.(managed|owner(\.kind|\.namespace)?|deployment-spec-hash|webhook-description-.*)$|operators\.coreos\.com\/|operatorframework\.io\/installed-alongside-)/,
  ownerLabels: ["olm.managed", "olm.owner"],
  managerPattern: /^(olm|olm\.install|catalog)$/,
};

export const nameOf = ({ object }: OlmObject): string => object.metadata.name;

export const placeOf = ({ object: { metadata } }: OlmObject): string =>
  `${metadata.namespace}/${metadata.name}`;

export const listOwnedAPIServices = ({ object }: OlmObject): OwnedAPIService[] =>
  (valueAt(object, "spec.apiservicedefinitions.owned") ?? []) as OwnedAPIService[];

/** OLM installs its own package server from a CSV. */
export const isPackageServer = (csv: OlmObject): boolean =>
  listOwnedAPIServices(csv).some(({ group }) => group === packagesGroup);

export function listKind(client: ClusterClient, version: string, plural: string): Promise<OlmObject[]> {
  // OLM copies each CSV into every namespace that its operator watches.
  return listOlmObjects(client, `${olmV0Group}/${version}`, plural, { labelSelector: "!olm.copiedFrom" });
}

/** Lists the packages that the CSV's properties of this type name. */
export function listPackages({ object }: OlmObject, type: "olm.package" | "olm.package.required"): string[] {
  const { properties = [] } =
    parseRecord<{ properties: unknown[] }>(
      object.metadata.annotations?.["operatorframework.io/properties"] ?? "",
    ) ?? {};
  return [properties]
    .flat()
    .filter((property) => valueAt(property, "type") === type)
    .map((property) => String(valueAt(property, "value.packageName")));
}

export function groupByPackage(subscriptions: OlmObject[], csvs: OlmObject[]): Operator[] {
  const operators = new Map<string, Operator>();
  const operatorOf = (packageName: string): Operator => {
    const operator = operators.get(packageName) ?? { packageName, subscriptions: [], csvs: [] };
    operators.set(packageName, operator);
    return operator;
  };
  for (const one of subscriptions) operatorOf(String(one.object.spec.name)).subscriptions.push(one);
  for (const csv of csvs) {
    const subscription = subscriptions.find(
      ({ object: { metadata, status } }) =>
        metadata.namespace === csv.object.metadata.namespace &&
        [status?.installedCSV, status?.currentCSV].includes(nameOf(csv)),
    );
    const packageName = subscription?.object.spec.name ?? listPackages(csv, "olm.package")[0] ?? nameOf(csv);
    operatorOf(packageName as string).csvs.push(csv);
  }
  return [...operators.values()].sort((a, b) => (a.packageName < b.packageName ? -1 : 1));
}

/** An OperatorCondition and each copy of a CSV have that CSV's name. */
function listOwningCsvs(metadata: ObjectMeta): string[] {
  const { labels = {}, annotations = {}, ownerReferences = [] } = metadata;
  const isLabelled =
    (labels["olm.owner.kind"] ?? "ClusterServiceVersion") === "ClusterServiceVersion" &&
    // An operator may copy the labels of its deployment onto what it makes.
    !ownerReferences.some(({ controller }) => controller);
  return [
    ...ownersIn(olmV0Group, metadata)
      .filter(({ kind }) => ["ClusterServiceVersion", "OperatorCondition"].includes(kind))
      .map(({ name }) => name),
    ...(isLabelled && labels["olm.owner"] ? [labels["olm.owner"]] : []),
    ...Object.entries(annotations)
      .filter(([key]) => key.startsWith(alongsidePrefix))
      .map(([, place]) => place.slice(place.indexOf("/") + 1)),
  ];
}

/** OLM names no owner on the RBAC that a bundle ships, so only its adoption shows whose it is. */
const isAdoptedFromOlm = (metadata: ObjectMeta): boolean =>
  isHeld({ metadata }) &&
  (!!metadata.labels?.["olm.managed"] ||
    !!metadata.managedFields?.some(({ manager = "" }) => marks.managerPattern.test(manager)));

export function findOwned(client: ClusterClient): Promise<Search> {
  return findDependents(
    client,
    olmV0Group,
    (metadata) => listOwningCsvs(metadata).length > 0 || isAdoptedFromOlm(metadata),
  );
}

export function selectDependents(operator: Operator, dependents: Dependent[]): Dependent[] {
  const csvs = operator.csvs.map(nameOf);
  const uids = operator.subscriptions.map(({ object }) => object.metadata.uid);
  return dependents.filter(
    ({ metadata }) =>
      listOwningCsvs(metadata).some((name) => csvs.includes(name)) ||
      ownersIn(olmV0Group, metadata).some(({ uid }) => uids.includes(uid)) ||
      (extensionOf({ metadata }) === operator.packageName && isAdoptedFromOlm(metadata)),
  );
}

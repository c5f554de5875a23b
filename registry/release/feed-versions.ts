// This file builds a ComponentVersion's spec from the resources in a component descriptor.

import { MANIFEST_MEDIA_TYPES } from "../../artifacts/formats/oci/manifest.ts";
import { parseLocation } from "../../artifacts/formats/oci/reference.ts";
import { unversionedType } from "../../artifacts/formats/ocm/fields.ts";
import { artifactAt, type ResourceLocation, signedDigest } from "../../artifacts/formats/ocm/location.ts";
import type { RepositoryLocation } from "../../artifacts/formats/ocm/repository-spec.ts";
import type { Resource as DescribedResource, Element, Label } from "../../artifacts/formats/ocm/types.ts";
import { isListed } from "../../artifacts/sources/network/hosts.ts";
import type { Found, Problem } from "../../lib/errors/reason-error.ts";
import { valueAt } from "../../lib/json/path.ts";
import { shorten } from "../../lib/text/shorten.ts";
import { componentKey } from "./charts.ts";
import type { ComponentVersion } from "./component-version.ts";
import type { Resource } from "./fields.ts";
import { deriveComponentName } from "./names.ts";

export interface SelectedVersion {
  component: string;
  version: string;
  resources: (DescribedResource & { location?: ResourceLocation })[];
  /** These parts are selected only for a values template. */
  repository?: RepositoryLocation;
  provider?: string;
  labels?: Label[];
  sources?: Element[];
  references?: Element[];
  /** The version's values template gave this text, or this problem. */
  values?: Found<string>;
}

export interface FeedRules {
  plainHttpHosts: string[];
  /** The Component or the scan has `verify`. */
  mustBeSigned: boolean;
  /** The feed's spec.entrypoint picks one of several charts. */
  entrypoint?: string;
}

export type Located = SelectedVersion["resources"][number];

export const valuesLabel = "opendefense.cloud/helm/values-for";

/** Returns the OCM component that a feed made the version from, or undefined if no feed made it. */
export function fedComponentOf({ metadata }: ComponentVersion): string | undefined {
  return metadata.annotations?.[componentKey];
}

/** Reports whether the version has a values template. */
export function hasValuesResource({ resources }: SelectedVersion): boolean {
  return resources.some(({ labels }) => labels?.some(({ name }) => name === valuesLabel));
}

function textAt(resource: Located, path: string): string {
  const value = valueAt(resource, path);
  return typeof value === "string" ? value : "";
}

function isBareBlob(resource: Located): boolean {
  return (
    /blob|layer/i.test(textAt(resource, "access.type")) &&
    !MANIFEST_MEDIA_TYPES.includes(textAt(resource, "access.mediaType"))
  );
}

/** Flux pulls manifests, so the address of a bare blob is of no use. */
export function artifactLocation(resource: Located): ResourceLocation | undefined {
  return isBareBlob(resource)
    ? artifactAt(textAt(resource, "access.globalAccess.imageReference"), resource)
    : resource.location;
}

function isPinnedToSignedDigest(resource: Located): boolean {
  const digest = signedDigest(resource);
  return !!digest && artifactLocation(resource)?.digest === digest;
}

/** Finds an artifact whose access names another digest than the signed one, which its location carries. */
export function findDigestMismatch({ resources }: SelectedVersion): Problem | undefined {
  for (const resource of resources.filter(isPinnedToSignedDigest)) {
    const [algorithm, signed] = (signedDigest(resource) as string).split(":");
    const fields = isBareBlob(resource)
      ? ["globalAccess.imageReference"]
      : [
          "imageReference",
          "reference",
          "helmChart",
          "localReference",
          "digest",
          "globalAccess.imageReference",
        ];
    const other = fields
      .map(
        (field) =>
          new RegExp(`(?:^|@)${algorithm}[:.]([0-9a-f]+)$`).exec(
            textAt(resource, `access.${field}`).trim(),
          )?.[1],
      )
      .find((value) => value && value !== signed);
    if (!other) continue;
    const message = `the access of the resource ${resource.name} names ${algorithm}:${other}, but its digest is ${algorithm}:${signed}; publish the component again`;
    return { reason: "DigestMismatch", message };
  }
  return undefined;
}

function buildResource(resource: Located, plainHttpHosts: string[]): Resource | undefined {
  const location = artifactLocation(resource);
  if (!location) return undefined;
  const { repository, tag = "", digest } = location;
  const insecure =
    textAt(resource, "access.imageReference").startsWith("http://") ||
    isListed(plainHttpHosts, new URL(`http://${parseLocation(repository).registry}`));
  return { repository, tag: digest ? `${tag}@${digest}` : tag || "latest", ...(insecure && { insecure }) };
}

/** Resources may share a name, and then differ in their extra identity or version. */
function assignKeys(resources: Located[]): string[] {
  const counts = new Map<string, number>();
  for (const { name } of resources) counts.set(name, (counts.get(name) ?? 0) + 1);
  const taken = new Set<string>();
  return resources.map(({ name, version, extraIdentity = {} }, index) => {
    const extras = Object.keys(extraIdentity)
      .sort()
      .map((key) => extraIdentity[key]);
    let key = counts.get(name) === 1 ? name : [name, ...(extras.length > 0 ? extras : [version])].join("-");
    while (taken.has(key)) key += `-${index}`;
    taken.add(key);
    return key;
  });
}

export function buildVersionSpec(
  { component, version, resources, values }: SelectedVersion,
  { plainHttpHosts, mustBeSigned, entrypoint }: FeedRules,
): Found<ComponentVersion["spec"]> {
  const keys = assignKeys(resources);
  const all = resources.map((described, index) => ({
    key: keys[index] as string,
    described,
    resource: buildResource(described, plainHttpHosts),
  }));
  const charts = all.filter(({ described }) => unversionedType(described.type).toLowerCase() === "helmchart");
  if (charts.length === 0)
    return { problem: { reason: "NoChart", message: "it has no resource of type helmChart" } };
  const chart = charts.find(({ key }) => charts.length === 1 || key === entrypoint);
  if (!chart) {
    const names = charts.map(({ key }) => key);
    const message = `it has ${charts.length} resources of type helmChart${entrypoint ? `, and none is ${entrypoint}` : ""}; set the feed's spec.entrypoint to one of ${shorten(names.join(", "), 256)}`;
    return { problem: { reason: "SeveralCharts", message } };
  }
  if (!chart.resource) {
    const message = `its chart is no OCI artifact that a target could pull (the access type is ${chart.described.access?.type}); transfer it to a registry with its resources`;
    return { problem: { reason: "ChartNotPullable", message } };
  }
  if (mustBeSigned && !isPinnedToSignedDigest(chart.described)) {
    const message =
      "the signature covers no digest that its chart could be pulled by; store the chart as an OCI artifact with a digest, and sign again";
    return { problem: { reason: "Unsigned", message } };
  }
  if (values?.problem) return values;
  chart.resource.helm = {
    name: chart.described.name,
    version: chart.described.version,
    valuesTemplate: values?.object,
  };
  return {
    object: {
      componentRef: { name: deriveComponentName(component) },
      tag: version,
      resources: Object.fromEntries(all.flatMap(({ key, resource }) => (resource ? [[key, resource]] : []))),
      entrypoint: { resourceName: chart.key, type: "helm" },
    },
  };
}

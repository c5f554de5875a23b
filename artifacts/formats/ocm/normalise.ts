// A component digest is the hash of a normal form. These forms follow what the OCM tools compute, which
// differs from the specification's text. Members that are undefined are left out of every encoding.
import canonicalize from "canonicalize";
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { parseProvider, schemaV3alpha1 } from "./descriptor.ts";
import { unversionedType } from "./fields.ts";
import type { Component, Descriptor, Digest, Element, Label, Reference, Resource, Source } from "./types.ts";

type LabelRule = (labels: Label[] | undefined) => JsonObject[] | undefined;

const nonEmpty = <T>(items: T[] | undefined): T[] | undefined => (items?.length ? items : undefined);

function labelRule(keep: "signed" | "all", optionalFields: ("version" | "merge")[]): LabelRule {
  return (labels) =>
    nonEmpty(labels?.filter((label) => keep === "all" || label.signing))?.map((label) => ({
      name: label.name,
      value: label.value ?? null,
      signing: label.signing || undefined,
      ...Object.fromEntries(optionalFields.map((field) => [field, label[field] || undefined])),
    }));
}

const signedLabels = labelRule("signed", ["version"]);
const allLabels = labelRule("all", ["version", "merge"]);

function digestFields(digest: Digest | undefined): Digest | undefined {
  if (!digest) return undefined;
  const { hashAlgorithm, normalisationAlgorithm, value } = digest;
  return { hashAlgorithm, normalisationAlgorithm, value };
}

function elementFields(
  { name, version = "", extraIdentity = {}, labels }: Element,
  rule: LabelRule,
): JsonObject {
  const hasExtraIdentity = Object.keys(extraIdentity).length > 0;
  return { name, version, extraIdentity: hasExtraIdentity ? extraIdentity : undefined, labels: rule(labels) };
}

function sourceFields(source: Source, rule: LabelRule): JsonObject {
  return { ...elementFields(source, rule), type: source.type ?? "" };
}

function resourceFields(resource: Resource, rule: LabelRule): JsonObject {
  const hasContent = !["none", "None"].includes(unversionedType(resource.access?.type ?? ""));
  const digest = hasContent ? digestFields(resource.digest) : undefined;
  return { ...sourceFields(resource, rule), relation: resource.relation, digest };
}

function referenceFields(reference: Reference, rule: LabelRule): JsonObject {
  const { componentName, digest } = reference;
  return { ...elementFields(reference, rule), componentName, digest: digestFields(digest) };
}

/** A Selection is what all algorithms take from a component, before their own changes. */
interface Selection extends JsonObject {
  provider: { name: string; labels?: JsonObject[] };
  resources: JsonObject[];
  sources: JsonObject[];
  componentReferences: JsonObject[];
}

function select(component: Component, rule: LabelRule, referenceRule: LabelRule): Selection {
  const provider = parseProvider(component);
  return {
    name: component.name,
    version: component.version,
    creationTime: component.creationTime || undefined,
    labels: rule(component.labels),
    provider: { name: provider.name, labels: rule(provider.labels) },
    resources: component.resources.map((resource) => resourceFields(resource, rule)),
    sources: component.sources.map((source) => sourceFields(source, rule)),
    componentReferences: component.componentReferences.map((entry) => referenceFields(entry, referenceRule)),
  };
}

function withTimeInSeconds(component: Component): Component {
  const written = component.creationTime;
  if (!written) return component;
  // Date.parse alone would read a time without a zone as local time.
  const isRfc3339 = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.test(written);
  const time = isRfc3339 ? Date.parse(written) : Number.NaN;
  if (Number.isNaN(time)) throw new Error(`creationTime "${written}" is not an RFC 3339 time`);
  const creationTime = new Date(Math.round(time / 1000) * 1000).toISOString().replace(".000Z", "Z");
  return { ...component, creationTime };
}

/** Goes through the resources in order, and adds the version to each identity that another one still has. */
function withDistinctResources(component: Component): Component {
  const counts = new Map<string, number>();
  const count = ({ name, extraIdentity = {} }: Resource, change: number): number => {
    const identity = jcs([name, extraIdentity]);
    const total = (counts.get(identity) ?? 0) + change;
    counts.set(identity, total);
    return total;
  };
  for (const resource of component.resources) count(resource, 1);
  const resources = component.resources.map((resource) => {
    const clashes = count(resource, -1) > 0;
    const distinct = clashes
      ? { ...resource, extraIdentity: { ...resource.extraIdentity, version: resource.version } }
      : resource;
    count(distinct, 1);
    return distinct;
  });
  return { ...component, resources };
}

/** Encodes by the JSON Canonicalization Scheme of RFC 8785. */
function jcs(value: unknown): string {
  return canonicalize(value) ?? "null";
}

function withoutNullMembers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNullMembers);
  if (!isJsonObject(value)) return value;
  const members = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(members.map(([key, member]) => [key, withoutNullMembers(member)]));
}

function asEntryLists(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asEntryLists);
  if (!isJsonObject(value)) return value;
  return Object.keys(value)
    .filter((key) => value[key] !== undefined)
    .sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
    .map((key) => ({ [key]: asEntryLists(value[key]) }));
}

/** Go's encoding/json escapes these characters, and they can only occur inside strings. */
function goJson(value: unknown): string {
  return JSON.stringify(value).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function v1(descriptor: Descriptor): string {
  const component = withDistinctResources(withTimeInSeconds(descriptor.component));
  const selection = select(component, signedLabels, signedLabels);
  const { provider, resources, sources, componentReferences, ...header } = selection;
  if (descriptor.meta.configuredSchemaVersion === schemaV3alpha1) {
    const labels = allLabels(parseProvider(component).labels);
    const metadata = { ...header, provider: { name: provider.name, labels } };
    const spec = {
      resources: nonEmpty(resources),
      sources: nonEmpty(sources),
      references: nonEmpty(componentReferences),
    };
    return goJson(asEntryLists({ apiVersion: schemaV3alpha1, kind: "ComponentVersion", metadata, spec }));
  }
  const withIdentity = (element: JsonObject): JsonObject => ({
    ...element,
    extraIdentity: element.extraIdentity ?? null,
  });
  return goJson(
    asEntryLists({
      meta: { schemaVersion: "v2" },
      component: {
        ...header,
        provider: parseProvider(component).labels?.length ? provider : provider.name,
        resources: resources.map(withIdentity),
        componentReferences: componentReferences.map(withIdentity),
      },
    }),
  );
}

function v2(descriptor: Descriptor): string {
  return v3({ ...descriptor, component: withDistinctResources(descriptor.component) });
}

function v3({ component }: Descriptor): string {
  return jcs({ component: select(withTimeInSeconds(component), signedLabels, allLabels) });
}

function v4alpha1({ component }: Descriptor): string {
  const selection = select(component, labelRule("signed", []), labelRule("all", []));
  for (const reference of selection.componentReferences) {
    reference.digest ??= { hashAlgorithm: "", normalisationAlgorithm: "", value: "" };
  }
  return jcs(withoutNullMembers({ component: selection }));
}

const normalisers = new Map([
  ["jsonNormalisation/v1", v1],
  ["jsonNormalisation/v2", v2],
  ["jsonNormalisation/v3", v3],
  ["jsonNormalisation/v4alpha1", v4alpha1],
]);

export const normalisationAlgorithms = [...normalisers.keys()];

export function normalise(descriptor: Descriptor, algorithm: string): Buffer {
  const normaliser = normalisers.get(algorithm);
  if (!normaliser) throw new Error(`the normalisation "${algorithm}" is not supported`);
  return Buffer.from(normaliser(descriptor));
}

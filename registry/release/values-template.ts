// This file finds a component's values template, and builds the data that SolAr's templates expect.
import { isDigest } from "../../artifacts/formats/oci/digest.ts";
import { unversionedType } from "../../artifacts/formats/ocm/fields.ts";
import { signedDigest } from "../../artifacts/formats/ocm/location.ts";
import type { ArchiveLocation } from "../../artifacts/formats/ocm/repository-spec.ts";
import type { Element, Label } from "../../artifacts/formats/ocm/types.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { stringFields } from "../../lib/json/object.ts";
import { parseRecord } from "../../lib/json/parse.ts";
import { artifactLocation, type Located, type SelectedVersion, valuesLabel } from "./feed-versions.ts";
import type { ValuesInput } from "./values-worker.ts";

export const templateFailed = "TemplateFailed";

/** The template is the first resource whose label names the chart's resource. */
export function findTemplate({ resources }: SelectedVersion, chart: string | undefined): Located | undefined {
  return resources.find(({ labels }) =>
    labels?.some(({ name, value }) => name === valuesLabel && value === chart),
  );
}

export interface TemplateBlob {
  /** The place is a registry's repository, as host/path, or a transport archive. */
  place: string | ArchiveLocation;
  digest: string;
}

/** Returns the blob that holds the template, by the digest that a signature would cover. */
export function locateTemplate(
  template: Located,
  { repository }: SelectedVersion,
  mustBeSigned: boolean,
): Found<TemplateBlob> {
  const { name, location, access } = template;
  const refuse = (reason: string, why: string): Found<never> => ({
    problem: { reason, message: `the values template ${name} ${why}` },
  });
  const fields = stringFields(access);
  const stated = (fields.localReference || fields.digest || "").replace(".", ":");
  const isInArchive =
    repository?.type === "CTF" && /^local(oci)?blob/i.test(fields.type ?? "") && isDigest(stated);
  const blob = isInArchive
    ? { place: repository, digest: stated }
    : location?.digest && { place: location.repository, digest: location.digest };
  if (!blob || !/blob|layer/i.test(fields.type ?? ""))
    return refuse(
      templateFailed,
      "is not one blob in a registry or transport archive; store it as a local blob",
    );
  const signed = signedDigest(template, ["genericBlobDigest/v1"]);
  if (!signed && mustBeSigned) return refuse("Unsigned", "has no digest that the signature covers");
  if (signed && stated !== signed)
    return refuse("DigestMismatch", `is stored as ${stated}, but its digest is ${signed}`);
  return { object: blob };
}

function describeLabels(labels: Label[] = []): object[] {
  return labels.map(({ name, value = null }) => ({ Name: name, Value: value }));
}

function describeElement({
  name,
  version = "",
  type,
  componentName,
  extraIdentity = {},
  labels,
}: Element): object {
  return {
    Name: name,
    Version: version,
    Type: type,
    ComponentName: componentName,
    ExtraIdentity: extraIdentity,
    Labels: describeLabels(labels),
  };
}

export function buildTemplateInput(template: string, selected: SelectedVersion): ValuesInput {
  const { component, version, provider = "", labels, resources, sources = [], references = [] } = selected;
  const addresses = resources.flatMap((resource) => {
    const location =
      unversionedType(resource.access?.type ?? "").toLowerCase() !== "helm" && artifactLocation(resource);
    if (!location) return [];
    const { repository, tag, digest } = location;
    return [
      [resource.name, `oci://${repository}${tag ? `:${tag}` : ""}${digest ? `@${digest}` : ""}`] as const,
    ];
  });
  return {
    template,
    references: Object.fromEntries(addresses),
    component: {
      Name: component,
      Version: version,
      Provider: {
        Name: (provider.startsWith("{") && parseRecord<{ name: string }>(provider)?.name) || provider,
      },
      Labels: describeLabels(labels),
      Resources: resources.map(describeElement),
      Sources: sources.map(describeElement),
      References: references.map(describeElement),
    },
  };
}

// This file reads a component descriptor of either schema into schema v2.
import { isJsonObject, maxNesting } from "../../../lib/json/object.ts";
import { Fields } from "./fields.ts";
import type { Spelling } from "./spelling.ts";
import type {
  Component,
  Descriptor,
  Digest,
  Element,
  Label,
  NestedDigest,
  Reference,
  Resource,
  Signature,
  Source,
} from "./types.ts";

export const schemaV3alpha1 = "ocm.software/v3alpha1";

export function parseDescriptor(document: unknown, spelling?: Spelling): Descriptor {
  try {
    checkNesting(document);
    const top = new Fields(document, "", spelling);
    const descriptor = top.has("apiVersion") && !top.has("meta") ? fromV3alpha1(top) : fromV2(top);
    return new Fields(descriptor).with({
      meta: descriptor.meta,
      component: descriptor.component,
      signatures: top.optionalList("signatures", readSignature),
      nestedDigests: top.optionalList("nestedDigests", readNestedDigest),
    });
  } catch (error) {
    throw new Error(`invalid component descriptor: ${(error as Error).message}`, { cause: error });
  }
}

/** Schema v2 packs a provider that has labels into a string of JSON. */
export function parseProvider({ provider }: Pick<Component, "provider">): { name: string; labels?: Label[] } {
  if (!provider.startsWith("{")) return { name: provider };
  let packed: unknown;
  try {
    packed = JSON.parse(provider);
  } catch {
    return { name: provider };
  }
  checkNesting(packed);
  const fields = new Fields(packed, "provider");
  return { name: fields.text("name"), labels: fields.optionalList("labels", readLabel) };
}

/** Nesting is limited, because hashing, storing and serving a descriptor all recurse into it. */
function checkNesting(value: unknown, depth = 0): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= maxNesting) throw new Error(`it is nested more than ${maxNesting} levels deep`);
  for (const member of Object.values(value)) checkNesting(member, depth + 1);
}

function fromV2(top: Fields): Descriptor {
  if (!top.has("meta"))
    throw new Error(`it has neither meta.schemaVersion v2 nor apiVersion ${schemaV3alpha1}`);
  const meta = top.object("meta");
  const schemaVersion = meta.text("schemaVersion");
  if (schemaVersion !== "v2")
    throw new Error(`meta.schemaVersion "${schemaVersion}" is not supported; use v2`);
  const component = top.object("component");
  const header = readHeader(component);
  return top.with({
    meta: meta.with({ schemaVersion: "v2" as const }),
    component: {
      ...header,
      repositoryContexts: component.list("repositoryContexts", (context) => context.written),
      ...readContent(component, "componentReferences", header.version),
    },
  });
}

function fromV3alpha1(top: Fields): Descriptor {
  const apiVersion = top.text("apiVersion");
  if (apiVersion !== schemaV3alpha1) {
    throw new Error(`apiVersion "${apiVersion}" is not supported; use ${schemaV3alpha1}`);
  }
  if (top.text("kind") !== "ComponentVersion") throw new Error("kind must be ComponentVersion");
  const header = readHeader(top.object("metadata"));
  const spec = top.has("spec") ? top.object("spec") : new Fields({});
  return top.with({
    apiVersion: undefined,
    kind: undefined,
    metadata: undefined,
    spec: undefined,
    repositoryContexts: undefined,
    meta: { schemaVersion: "v2" as const, configuredSchemaVersion: schemaV3alpha1 },
    component: {
      ...spec.with({ references: undefined }),
      ...header,
      repositoryContexts: top.list("repositoryContexts", (context) => context.written),
      ...readContent(spec, "references", header.version),
    },
  });
}

function readHeader(
  fields: Fields,
): Pick<Component, "name" | "version" | "provider" | "labels" | "creationTime"> {
  return fields.with({
    name: fields.text("name"),
    version: fields.text("version"),
    provider: readProvider(fields),
    labels: fields.optionalList("labels", readLabel),
    creationTime: fields.optionalText("creationTime"),
  });
}

function readProvider(header: Fields): string {
  const structured = isJsonObject(header.written.provider);
  const provider = structured ? JSON.stringify(header.written.provider) : header.text("provider");
  const { name, labels } = parseProvider({ provider });
  return structured && !labels?.length ? name : provider;
}

function readContent(
  fields: Fields,
  referencesKey: string,
  componentVersion: string,
): Pick<Component, "resources" | "sources" | "componentReferences"> {
  return {
    resources: fields.list("resources", (resource) => readResource(resource, componentVersion)),
    sources: fields.list("sources", readSource),
    componentReferences: fields.list(referencesKey, readReference),
  };
}

function elementFields(fields: Fields): Element {
  return {
    name: fields.text("name"),
    version: fields.optionalText("version"),
    extraIdentity: fields.optionalObject("extraIdentity", (identity) =>
      Object.fromEntries(Object.keys(identity.written).map((key) => [key, identity.optionalText(key) ?? ""])),
    ),
    labels: fields.optionalList("labels", readLabel),
  };
}

function sourceFields(fields: Fields): Source {
  return {
    ...elementFields(fields),
    type: fields.optionalText("type"),
    access: fields.optionalObject("access", (access) => access.with({ type: access.text("type") })),
  };
}

function readSource(fields: Fields): Source {
  return fields.with(sourceFields(fields));
}

function readResource(fields: Fields, componentVersion: string): Resource {
  const relation = fields.optionalText("relation");
  const inheritsVersion = relation === "local" && !fields.optionalText("version");
  return fields.with({
    ...sourceFields(fields),
    version: inheritsVersion ? componentVersion : fields.text("version"),
    type: fields.text("type"),
    relation,
    digest: fields.optionalObject("digest", readDigest),
  });
}

function readReference(fields: Fields): Reference {
  return fields.with({
    ...elementFields(fields),
    componentName: fields.text("componentName"),
    version: fields.text("version"),
    digest: fields.optionalObject("digest", readDigest),
  });
}

function readLabel(fields: Fields): Label {
  return fields.with({
    name: fields.text("name"),
    version: fields.optionalText("version"),
    signing: fields.optionalFlag("signing"),
  });
}

function readDigest(fields: Fields): Digest {
  return fields.with({
    hashAlgorithm: fields.optionalText("hashAlgorithm") ?? "",
    normalisationAlgorithm: fields.optionalText("normalisationAlgorithm") ?? "",
    value: fields.optionalText("value") ?? "",
  });
}

function readSignature(fields: Fields): Signature {
  const signature = fields.object("signature");
  return fields.with({
    name: fields.text("name"),
    digest: readDigest(fields.object("digest")),
    signature: signature.with({
      algorithm: signature.optionalText("algorithm") ?? "",
      mediaType: signature.optionalText("mediaType") ?? "",
      value: signature.optionalText("value") ?? "",
      issuer: signature.optionalText("issuer"),
    }),
  });
}

function readNestedDigest(fields: Fields): NestedDigest {
  return fields.with({
    name: fields.text("name"),
    version: fields.text("version"),
    digest: fields.optionalObject("digest", readDigest),
    resourceDigests: fields.optionalList("resourceDigests", (resource) =>
      resource.with({ ...elementFields(resource), digest: resource.optionalObject("digest", readDigest) }),
    ),
  });
}

// Catalogs carry a bundle's ClusterServiceVersion (CSV) in two forms, and this file reads both.
import { parseYamlDocuments } from "../yaml/parse.ts";
import { Fields } from "./fields.ts";

const csvKind = "ClusterServiceVersion";

export interface Csv {
  annotations: Fields;
  spec: Fields;
}

export type Properties = (type: string) => Fields[];

export function readProperties(bundle: Fields): Properties {
  const properties = bundle
    .objects("properties")
    .map((property) => ({ type: property.text("type"), property }));
  return (wanted) =>
    properties.filter(({ type }) => type === wanted).map(({ property }) => property.object("value"));
}

/** A bundle without a CSV gives one whose fields are all empty. */
export function readCsv(properties: Properties): Csv {
  const [metadata] = properties("olm.csv.metadata");
  if (metadata) return { annotations: metadata.object("annotations"), spec: metadata };
  const csv = embeddedCsv(properties) ?? new Fields({});
  return { annotations: csv.object("metadata").object("annotations"), spec: csv.object("spec") };
}

function embeddedCsv(properties: Properties): Fields | undefined {
  for (const object of properties("olm.bundle.object")) {
    const bytes = Buffer.from(object.text("data"), "base64");
    // Most embedded objects are large CRDs, which are not worth parsing.
    if (!bytes.includes(csvKind)) continue;
    const manifest = new Fields(parseManifest(bytes.toString()));
    if (manifest.text("kind") === csvKind) return manifest;
  }
  return undefined;
}

/** Embedded manifests are usually JSON, but YAML occurs. Text that is neither is no CSV. */
function parseManifest(text: string): unknown {
  try {
    return text.startsWith("{") ? JSON.parse(text) : parseYamlDocuments(text)[0];
  } catch {
    return undefined;
  }
}

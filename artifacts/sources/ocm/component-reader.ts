// This file finds the descriptor under a version's manifest, in every form that the OCM tools write.
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { isJsonObject } from "../../../lib/json/object.ts";
import { decodeText } from "../../../lib/text/decode.ts";
import type { OciDescriptor, OciManifest } from "../../formats/oci/manifest.ts";
import { parseDescriptor } from "../../formats/ocm/descriptor.ts";
import { Fields } from "../../formats/ocm/fields.ts";
import { readSpellings } from "../../formats/ocm/spelling.ts";
import type { Descriptor } from "../../formats/ocm/types.ts";
import { parseYamlDocuments } from "../../formats/yaml/parse.ts";
import { tarEntries } from "../archive/tar.ts";
import type { ComponentStore } from "./store.ts";

const maxDescriptorBytes = 16 * 1024 ** 2;
const maxConfigBytes = 1024 ** 2;
const descriptorFile = "component-descriptor.yaml";
/** Current and legacy media types differ only before this suffix. */
const layerMediaType = /\.component-descriptor(?:\.config)?\.v2\+(json|yaml)(\+tar)?$/;

export async function findDescriptorLayer(
  store: ComponentStore,
  component: string,
  tagged: OciManifest,
): Promise<OciDescriptor> {
  const { config } = tagged.manifests
    ? (await store.manifest(component, descriptorEntry(tagged.manifests))).manifest
    : tagged;
  if (!config) throw new Error("it is not an OCM component version: its manifest has no config");
  return descriptorLayer(await store.blob(component, config, maxConfigBytes), config);
}

export async function readDescriptor(
  store: ComponentStore,
  component: string,
  layer: OciDescriptor,
): Promise<Descriptor> {
  const [known, , inTar] = layerMediaType.exec(layer.mediaType) ?? [];
  if (!known) throw new Error(`the descriptor's media type "${layer.mediaType}" is not supported`);
  const bytes = await store.blob(component, layer, maxDescriptorBytes);
  return parseDescriptorText(decodeText(inTar ? await unpack(bytes) : bytes));
}

export function parseDescriptorText(text: string): Descriptor {
  const documents = parseDocuments(text);
  if (documents.length !== 1) throw new Error(`the descriptor must be one document, not ${documents.length}`);
  return parseDescriptor(documents[0], readSpellings(text)(0));
}

/** JSON is tried first whatever the media type says: it is far quicker, and writers label it as YAML too. */
function parseDocuments(text: string): unknown[] {
  try {
    return [JSON.parse(text)];
  } catch {}
  try {
    return parseYamlDocuments(text);
  } catch (error) {
    throw new Error(`the descriptor is neither JSON nor YAML: ${(error as Error).message}`, { cause: error });
  }
}

/** The other entries of an index are embedded artifacts. */
function descriptorEntry(entries: OciDescriptor[]): OciDescriptor {
  const marked = entries.filter(({ annotations }) => annotations?.["software.ocm.descriptor"] === "true");
  if (marked.length > 1) throw new Error(`its index marks ${marked.length} manifests as the descriptor`);
  const entry = marked[0] ?? entries[0];
  if (!entry) throw new Error("its index is empty");
  return entry;
}

function descriptorLayer(bytes: Buffer, config: OciDescriptor): OciDescriptor {
  let document: unknown;
  try {
    document = JSON.parse(decodeText(bytes));
  } catch {}
  if (!isJsonObject(document) || !document.componentDescriptorLayer) {
    throw new Error(
      `it is not an OCM component version: its config (${config.mediaType}) names no descriptor`,
    );
  }
  const layer = new Fields(document).object("componentDescriptorLayer");
  const { size } = layer.written;
  if (typeof size !== "number" || !Number.isSafeInteger(size) || size < 0) {
    throw new Error(`${layer.pathOf("size")} must be a number of bytes`);
  }
  return { mediaType: layer.text("mediaType"), digest: layer.text("digest"), size };
}

async function unpack(tar: Buffer): Promise<Buffer> {
  for await (const { path, type, body } of tarEntries(Readable.from([tar]), maxDescriptorBytes)) {
    if (type === "file" && path === descriptorFile) return await buffer(body);
  }
  throw new Error(`the descriptor's layer holds no ${descriptorFile}`);
}

// This file reads a registry+v1 bundle from the files of its image, or from the objects that a catalog embeds.
import { readdir, readFile, stat } from "node:fs/promises";
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { type BundleContent, invalidBundle, refuseIn } from "../../formats/bundle/model.ts";
import { readDocuments } from "../../formats/fbc/documents.ts";
import { Fields } from "../../formats/fbc/fields.ts";
import { resolveBelow } from "../source-root.ts";

const packageAnnotation = "operators.operatorframework.io.bundle.package.v1";
const maxManifestBytes = 128 * 2 ** 20;

export async function readBundleFolder(root: string): Promise<BundleContent> {
  const readMetadata = async (file: string): Promise<Fields | undefined> => {
    const path = await locate(root, file);
    return path ? new Fields(parseDocuments(file, await readFile(path))[0], refuseIn(file)) : undefined;
  };
  const annotations = await readMetadata("metadata/annotations.yaml");
  if (!annotations)
    throw invalidBundle("it has no metadata/annotations.yaml, so it is no registry+v1 bundle");
  const packageName = annotations.object("annotations").text(packageAnnotation);
  if (!packageName) throw invalidBundle(`metadata/annotations.yaml lacks ${packageAnnotation}`);
  const properties = (await readMetadata("metadata/properties.yaml"))?.objects("properties");
  return { packageName, objects: await readManifests(root), properties: properties?.map(({ raw }) => raw) };
}

/** `manifests` are the base64 values of a catalog's `olm.bundle.object` properties. */
export function readEmbeddedBundle(packageName: string, manifests: string[]): BundleContent {
  const objects = manifests.flatMap((data, index) =>
    parseObjects(`embedded object ${index + 1}`, Buffer.from(data, "base64")),
  );
  return { packageName, objects };
}

async function readManifests(root: string): Promise<JsonObject[]> {
  const folder = await locate(root, "manifests");
  if (!folder || !(await stat(folder)).isDirectory()) throw invalidBundle("it has no manifests folder");
  const objects: JsonObject[] = [];
  let bytes = 0;
  for (const name of (await readdir(folder)).sort()) {
    const file = `manifests/${name}`;
    const path = await locate(root, file);
    if (!path) throw invalidBundle(`${file} is a link to nothing`);
    const details = await stat(path);
    if (details.isDirectory()) throw invalidBundle(`${file} is a folder, and manifests/ must be flat`);
    bytes += details.size;
    if (bytes > maxManifestBytes)
      throw invalidBundle(`its manifests are over ${maxManifestBytes / 2 ** 20} MiB`);
    for (const object of parseObjects(file, await readFile(path))) objects.push(object);
  }
  return objects;
}

function locate(root: string, file: string): Promise<string | undefined> {
  return resolveBelow(root, file).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return undefined;
    throw invalidBundle(`${file} cannot be read, or links to a place outside the bundle`);
  });
}

function parseObjects(file: string, bytes: Buffer): JsonObject[] {
  const unwrap = (document: unknown): JsonObject[] => {
    if (!isJsonObject(document) || typeof document.kind !== "string")
      throw invalidBundle(`${file} holds something that is no Kubernetes object with a kind`);
    const isList = document.kind.endsWith("List") && Array.isArray(document.items);
    return isList ? (document.items as unknown[]).flatMap(unwrap) : [document];
  };
  return parseDocuments(file, bytes).flatMap(unwrap);
}

function parseDocuments(file: string, bytes: Buffer): unknown[] {
  try {
    return Array.from(readDocuments(bytes), ({ document }) => document);
  } catch (error) {
    throw invalidBundle(`${file}: ${(error as Error).message}`);
  }
}

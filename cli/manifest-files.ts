// The files, folders and standard input that -f names are read as kubectl reads them.

import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { scanJsonObject } from "../artifacts/formats/json/stream.ts";
import { ParseError, parseYamlDocuments } from "../artifacts/formats/yaml/parse.ts";
import { readLimited } from "../lib/async/read-limited.ts";
import { isJsonObject, type JsonObject } from "../lib/json/object.ts";
import { decodeText, encodingOf } from "../lib/text/decode.ts";

export interface ManifestDocument {
  startsFile: boolean;
  /** The place is a file and a line, such as `app.yaml:12`. */
  place: string;
  /** The text keeps its `---` line and comments, and has LF line ends. Joined, the texts give the file. */
  text: string;
  /** The value is absent when the text has only comments. */
  value?: unknown;
  /** The warning says, with the place, that some of the text is not in the value. */
  warning?: string;
}

const maxMebibytes = 32;

/** Documents split before a `---` line, or after a `...` line. */
const betweenDocuments = /(?<=\n)(?=---(?:[ \t\n]|$))|(?<=(?:^|\n)\.\.\.(?:[ \t][^\n]*)?\n)/;

export async function readManifests(paths: string[]): Promise<ManifestDocument[]> {
  const documents: ManifestDocument[][] = [];
  for (const path of paths)
    for (const file of await listFiles(path)) {
      const name = file === "-" ? "standard input" : file;
      documents.push(parseDocuments(name, await readText(file, name)));
    }
  return documents.flat();
}

type List = JsonObject & { kind: string; items: unknown[] };

function isList(value: JsonObject): value is List {
  return typeof value.kind === "string" && value.kind.endsWith("List") && Array.isArray(value.items);
}

/** Returns the document's object, or the items of its lists at any depth, with the type that a list implies. */
export function objectsOf(value: unknown, onList?: (list: JsonObject) => void): JsonObject[] {
  if (Array.isArray(value)) return value.flatMap((item) => objectsOf(item, onList));
  if (!isJsonObject(value)) return [];
  if (!isList(value)) return [value];
  const kind = value.kind.slice(0, -"List".length);
  for (const item of value.items.filter(isJsonObject))
    if (kind && !item.kind && !item.apiVersion) Object.assign(item, { apiVersion: value.apiVersion, kind });
  onList?.(value);
  return objectsOf(value.items, onList);
}

/** Returns the kind and name, such as `ClusterCatalog operatorhub`. */
export function titleOf({ kind, metadata }: JsonObject): string {
  const words = [kind, isJsonObject(metadata) && metadata.name].filter((word) => typeof word === "string");
  return words.join(" ") || "an object";
}

async function listFiles(path: string): Promise<string[]> {
  if (path === "-" || !(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = (await readdir(path, { withFileTypes: true }))
    .filter((entry) => !entry.isDirectory() && /\.(ya?ml|json)$/i.test(entry.name))
    .map(({ name }) => name)
    .sort();
  if (names.length === 0) throw new Error(`the folder ${path} has no .yaml, .yml or .json file`);
  return names.map((name) => join(path, name));
}

async function readText(file: string, name: string): Promise<string> {
  try {
    const source = file === "-" ? process.stdin : createReadStream(file);
    const bytes = await readLimited(source, maxMebibytes * 2 ** 20, `it is larger than ${maxMebibytes} MiB`);
    if (encodingOf(bytes) === "utf-8" && (!isUtf8(bytes) || bytes.includes(0)))
      throw new Error("it is not UTF-8 text; save it as UTF-8");
    // Files that were joined with cat keep a byte order mark each.
    return decodeText(bytes).replace(/\r\n?/g, "\n").replaceAll("\n\ufeff", "\n");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Error(`cannot read ${name}: ${code === "ENOENT" ? "there is no such file" : message}`);
  }
}

function parseDocuments(file: string, content: string): ManifestDocument[] {
  let nextLine = 1;
  const texts = splitJsonObjects(content) ?? content.split(betweenDocuments);
  return texts.map((text, index) => {
    const line = nextLine;
    const lines = text.split("\n");
    nextLine += lines.length - 1;
    const preamble = Math.max(
      0,
      lines.findIndex((one) => !/^\s*(?:---\s*)?(?:#|$)/.test(one)),
    );
    try {
      const place = `${file}:${line + preamble}`;
      const repeated = new Set<string>();
      const [value] = parseYamlDocuments(text, { onDuplicateKey: (path) => repeated.add(path) });
      return { startsFile: index === 0, place, text, value, warning: repetitionWarning(place, repeated) };
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      throw new Error(`${file}:${line + error.line - 1}: ${error.reason}`);
    }
  });
}

function repetitionWarning(place: string, paths: Set<string>): string | undefined {
  if (paths.has("kind"))
    return `${place}: kind is repeated, so only the last object is read; is a --- line missing?`;
  return paths.size > 0
    ? `${place}: only the last value is read of the repeated ${[...paths].join(", ")}`
    : undefined;
}

/** Splits concatenated JSON objects, as jq prints them, which are no YAML. Other text gives undefined. */
function splitJsonObjects(content: string): string[] | undefined {
  const bytes = Buffer.from(content);
  const afterSpace = (from: number): number => {
    let at = from;
    while ((bytes[at] ?? Number.POSITIVE_INFINITY) <= " ".charCodeAt(0)) at++;
    return at;
  };
  const texts: string[] = [];
  for (let start = 0; start < bytes.length; ) {
    if (bytes[afterSpace(start)] !== "{".charCodeAt(0)) return undefined;
    const { end, tooDeep } = scanJsonObject(bytes, start);
    if (tooDeep) return undefined;
    texts.push(bytes.toString("utf8", start, afterSpace(end)));
    start = afterSpace(end);
  }
  return texts;
}

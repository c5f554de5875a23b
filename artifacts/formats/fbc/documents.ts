// This file cuts one catalog file into documents, and parses one at a time so that memory stays small.
import { isUtf8 } from "node:buffer";
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { decodeText, encodingOf } from "../../../lib/text/decode.ts";
import { parseJsonObject, scanJsonObject } from "../json/stream.ts";
import { ParseError, parseYamlDocuments } from "../yaml/parse.ts";
import { formatSize, limits } from "./limits.ts";

const newline = 0x0a;
const openingBrace = 0x7b;
const percent = 0x25;
const whitespace = new Set([0x20, 0x09, 0x0d, newline]);
const byteOrderMark = Buffer.from("\ufeff");
const identityKeys = new Set(["schema", "package", "name"]);

export interface ParsedDocument {
  document: JsonObject;
  /** The document's strings may be slices of the parsed text, which keep all of that text alive. */
  holdsText: boolean;
}

/** Yields the documents of a JSON stream or of multi-document YAML, or throws a ParseError. */
export function* readDocuments(file: Buffer): Generator<ParsedDocument> {
  const bytes = toUtf8(file);
  let start = skipBlanks(bytes, 0);
  if (bytes[start] !== openingBrace) {
    yield* yamlDocuments(bytes, 0);
    return;
  }
  while (bytes[start] === openingBrace) {
    const extent = scanJsonObject(bytes, start);
    let value: unknown;
    try {
      value = parseSlice(bytes, start, extent.end, (text) => parseJsonObject(text, extent));
    } catch (jsonError) {
      yield* flowDocuments(bytes, start, jsonError);
      return;
    }
    yield { document: checkDocument(value, bytes, start), holdsText: extent.hasLongNumber };
    start = skipBlanks(bytes, extent.end);
  }
  yield* yamlDocuments(bytes, start);
}

/** YAML may also start with a brace. If neither format parses, the error is that of the likelier one. */
function* flowDocuments(bytes: Buffer, start: number, jsonError: unknown): Generator<ParsedDocument> {
  let likelyJson = bytes[skipBlanks(bytes, start + 1)] === '"'.charCodeAt(0);
  try {
    for (const document of yamlDocuments(bytes, start)) {
      likelyJson = false;
      yield document;
    }
  } catch (yamlError) {
    throw likelyJson ? jsonError : yamlError;
  }
}

function* yamlDocuments(bytes: Buffer, from: number): Generator<ParsedDocument> {
  for (let start = from; start < bytes.length; ) {
    const end = nextYamlDocument(bytes, start);
    const values = parseSlice(bytes, start, end, (text) => parseYamlDocuments(text, { exactIntegers: true }));
    for (const value of values) yield { document: checkDocument(value, bytes, start), holdsText: true };
    start = end;
  }
}

/** A line that starts with `---` ends a document wherever it stands, so finding it needs no parsing. */
function nextYamlDocument(bytes: Buffer, start: number): number {
  for (let at = bytes.indexOf("\n---", start); at !== -1; at = bytes.indexOf("\n---", at + 1)) {
    const followsDirective = at > 0 && bytes[bytes.lastIndexOf(newline, at - 1) + 1] === percent;
    if (whitespace.has(bytes[at + 4] ?? newline) && !followsDirective) return at + 1;
  }
  return bytes.length;
}

function parseSlice<T>(bytes: Buffer, start: number, end: number, parse: (text: string) => T): T {
  try {
    if (end - start > limits.documentBytes) {
      throw new ParseError(`the document does not end within ${formatSize(limits.documentBytes)}`, 1);
    }
    return parse(bytes.toString("utf8", start, end));
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    throw new ParseError(error.reason, findLineNumber(bytes, start) + error.line - 1);
  }
}

function checkDocument(value: unknown, bytes: Buffer, start: number): JsonObject {
  const fault = isJsonObject(value)
    ? keyProblem(value)
    : `expected an object with a schema, but found ${Array.isArray(value) ? "a list" : "text"}`;
  if (fault !== undefined) throw new ParseError(fault, findLineNumber(bytes, start));
  return value as JsonObject;
}

/** Finds the keys that catalogd refuses in a document, as the programs that read its stream would. */
function keyProblem(document: JsonObject): string | undefined {
  const spellings = new Map<string, string>();
  for (const [key, value] of Object.entries(document)) {
    const folded = key.toLowerCase();
    const other = spellings.get(folded);
    if (other !== undefined) return `the keys "${other}" and "${key}" of this document differ only in case`;
    if (identityKeys.has(folded) && typeof value !== "string" && value !== null) {
      return `"${key}" of this document must be a string; put it in quotes`;
    }
    spellings.set(folded, key);
  }
  return undefined;
}

function toUtf8(file: Buffer): Buffer {
  if (encodingOf(file) !== "utf-8") return Buffer.from(decodeText(file));
  if (isUtf8(file)) return file;
  let line = 1;
  for (let start = 0; ; line++) {
    const end = file.indexOf(newline, start) + 1 || file.length;
    if (!isUtf8(file.subarray(start, end))) throw new ParseError("the text is not UTF-8", line);
    start = end;
  }
}

/** Files joined with `cat` may have a byte order mark before any document. */
function skipBlanks(bytes: Buffer, from: number): number {
  for (let at = from; ; ) {
    if (whitespace.has(bytes[at] ?? 0)) at++;
    else if (byteOrderMark.every((byte, index) => byte === bytes[at + index])) at += byteOrderMark.length;
    else return at;
  }
}

function findLineNumber(bytes: Buffer, offset: number): number {
  let line = 1;
  for (let at = 0; at < offset; at++) if (bytes[at] === newline) line++;
  return line;
}

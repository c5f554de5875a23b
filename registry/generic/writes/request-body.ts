// This module parses the text of a request into JSON values, within the limits of size and nesting.
import { parseYamlDocuments } from "../../../artifacts/formats/yaml/parse.ts";
import { messageOf } from "../../../lib/errors/message.ts";
import { losesDigits } from "../../../lib/json/integers.ts";
import { formatPath, type JsonPath } from "../../../lib/json/path.ts";
import { shorten } from "../../../lib/text/shorten.ts";
import { ApiError, badRequest, type Cause } from "../errors.ts";

export const maxBodyBytes = 3 * 2 ** 20;
export const maxNesting = 100;
/** The managedFields of an object lie this much deeper than the fields that they name. */
const maxBodyNesting = maxNesting + 5;
const maxFindings = 100;

export interface Body {
  value: unknown;
  /** The keys at these paths were given twice, and their last value counts. */
  duplicates?: string[];
  /** These numbers would not be stored as they were written. */
  inexact?: Cause[];
}

export const tooLarge = (what: string): ApiError =>
  new ApiError(
    "RequestEntityTooLarge",
    `Request entity too large: ${what} is over the limit of ${maxBodyBytes} bytes`,
  );

export const tooDeep = (): ApiError => badRequest(`the object is nested more than ${maxNesting} levels deep`);

export function parseJsonBody(text: string): Body {
  try {
    const { duplicates, inexact } = scanJson(text);
    return { duplicates, inexact, value: JSON.parse(text) };
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw badRequest(`the request body is not valid JSON: ${messageOf(error)}`);
  }
}

export function parseYamlBody(text: string): Body {
  try {
    // JSON is the usual form even here, and far quicker to read as such.
    if (text.trimStart().startsWith("{")) return parseJsonBody(text);
  } catch (error) {
    if (messageOf(error) === tooDeep().message) throw error;
  }
  const duplicates: string[] = [];
  const inexact: Cause[] = [];
  let documents: unknown[];
  try {
    documents = parseYamlDocuments(text, {
      mendingAllowance: maxBodyBytes,
      onDuplicateKey: (path) => duplicates.length < maxFindings && duplicates.push(path),
      onLargeInteger: (value, path) => checkNumber(String(value), path, inexact),
    });
  } catch (error) {
    throw badRequest(`the request body is not valid YAML: ${messageOf(error)}`);
  }
  if (documents.length !== 1)
    throw badRequest(`the request body must be one YAML document, not ${documents.length}`);
  checkNesting(documents[0]);
  return { value: documents[0], duplicates, inexact };
}

export function checkNesting(value: unknown, depth = 1): void {
  if (typeof value !== "object" || value === null) return;
  if (depth > maxBodyNesting) throw tooDeep();
  for (const part of Object.values(value)) checkNesting(part, depth + 1);
}

interface Level {
  /** An array has no keys. */
  keys: Set<string> | undefined;
  key: string;
  index: number;
}

/** Only a number with 16 digits or an exponent can be beyond what a double holds. */
const largeNumber = /\d{16}|\d[eE]/;
const numberToken = /-?\d+(\.\d+)?([eE][-+]?\d+)?/y;

/** Finds the repeated keys and rounded numbers that JSON.parse hides, and refuses deep nesting before anything is built. */
function scanJson(text: string): Required<Omit<Body, "value">> {
  const duplicates: string[] = [];
  const inexact: Cause[] = [];
  const levels: Level[] = [];
  let expectsKey = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at] as string;
    if (character === "{" || character === "[") {
      expectsKey = character === "{";
      if (levels.push({ keys: expectsKey ? new Set() : undefined, key: "", index: 0 }) > maxBodyNesting)
        throw tooDeep();
    } else if (character === "}" || character === "]") {
      levels.pop();
    } else if (character === ",") {
      const level = levels.at(-1);
      if (level) level.index++;
      expectsKey = true;
    } else if (character === '"') {
      const end = endOfString(text, at);
      const level = levels.at(-1);
      if (expectsKey && level?.keys) {
        const key = text.slice(at + 1, end);
        level.key = key.includes("\\") ? (JSON.parse(`"${key}"`) as string) : key;
        if (level.keys.has(level.key) && duplicates.length < maxFindings)
          duplicates.push(formatShortPath(pathAt(levels)));
        level.keys.add(level.key);
      }
      expectsKey = false;
      at = end;
    } else if (character === "-" || (character >= "0" && character <= "9")) {
      numberToken.lastIndex = at;
      const number = numberToken.exec(text)?.[0] ?? character;
      if (largeNumber.test(number)) checkNumber(number, pathAt(levels), inexact);
      at += number.length - 1;
    }
  }
  return { duplicates, inexact };
}

/** A number with a fraction or an exponent is a double for Kubernetes too, so it need only be finite. */
function checkNumber(number: string, path: JsonPath, causes: Cause[]): void {
  if (causes.length >= maxFindings) return;
  const isFinite = Number.isFinite(Number(number));
  if (isFinite && !(/^-?\d+$/.test(number) && losesDigits(BigInt(number), path))) return;
  const what = isFinite
    ? "an integer beyond 2^53 cannot be stored exactly"
    : "the number is too large to store";
  const message = `Invalid value: ${shorten(number, 200)}: ${what}; write it as a string`;
  causes.push({ reason: "FieldValueInvalid", field: formatShortPath(path), message });
}

/** Returns the position of the quote that closes the JSON string which opens at `start`. */
export function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

function pathAt(levels: Level[]): JsonPath {
  return levels.map(({ keys, key, index }) => (keys ? key : index));
}

function formatShortPath(path: JsonPath): string {
  return formatPath(path.map((step) => (typeof step === "string" ? step.slice(0, 253) : step)));
}

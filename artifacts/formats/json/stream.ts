// These functions read one object at a time from concatenated JSON, which may be pretty-printed.
import { maxNesting } from "../../../lib/json/object.ts";
import { ParseError, parseYamlDocuments } from "../yaml/parse.ts";

const quote = 0x22;
const backslash = 0x5c;
/** `[` and `]` differ from `{` and `}` only in this bit. */
const braceBit = 0x20;
const openingBrace = 0x7b;
const closingBrace = 0x7d;
/** Every integer of fewer digits fits a double. */
const unsafeDigits = 16;

export interface JsonExtent {
  /** The end is just past the closing brace, or at the end of the input if there is none. */
  end: number;
  tooDeep: boolean;
  hasLongNumber: boolean;
}

/** Finds the end of the object that opens at `start`, by its brackets alone. */
export function scanJsonObject(bytes: Uint8Array, start: number): JsonExtent {
  const { length } = bytes;
  let depth = 0;
  let digits = 0;
  let hasLongNumber = false;
  for (let at = start; at < length; at++) {
    const byte = bytes[at] ?? 0;
    digits = byte >= 0x30 && byte <= 0x39 ? digits + 1 : 0;
    if (digits === unsafeDigits) hasLongNumber = true;
    if (byte === quote) {
      for (at++; at < length && bytes[at] !== quote; at++) if (bytes[at] === backslash) at++;
    } else if ((byte | braceBit) === openingBrace) {
      if (++depth > maxNesting) return { end: at, tooDeep: true, hasLongNumber };
    } else if ((byte | braceBit) === closingBrace && --depth === 0) {
      return { end: at + 1, tooDeep: false, hasLongNumber };
    }
  }
  return { end: length, tooDeep: false, hasLongNumber };
}

/** Parses the text that `scanJsonObject` marked out. Integers past 2^53 become bigints. Throws ParseError. */
export function parseJsonObject(text: string, { tooDeep, hasLongNumber }: JsonExtent): unknown {
  if (tooDeep) throw ParseError.at(text, text.length, `nested more than ${maxNesting} levels deep`);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const { message } = error as SyntaxError;
    const reason = message.replace(/(?: in JSON)? at position \d.*|, (?:\.\.\.)?".*/s, "");
    throw ParseError.at(text, errorPosition(text, message), `invalid JSON: ${reason}`);
  }
  // JSON is also YAML, and that reader can keep the digits which JSON.parse rounds away.
  return hasLongNumber ? parseYamlDocuments(text, { exactIntegers: true })[0] : value;
}

function errorPosition(text: string, message: string): number {
  if (!isUnexpectedToken(message)) return Number(/at position (\d+)/.exec(message)?.[1] ?? text.length);
  // This message has no position, so find the shortest beginning of the text that causes it.
  let good = 0;
  let bad = text.length;
  while (bad - good > 1) {
    const middle = (good + bad) >>> 1;
    if (hasUnexpectedToken(text.slice(0, middle))) bad = middle;
    else good = middle;
  }
  return good;
}

function hasUnexpectedToken(text: string): boolean {
  try {
    JSON.parse(text);
    return false;
  } catch (error) {
    return isUnexpectedToken((error as SyntaxError).message);
  }
}

function isUnexpectedToken(message: string): boolean {
  return message.startsWith("Unexpected token");
}

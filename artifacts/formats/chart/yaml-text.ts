// This file writes YAML that Helm's template engine passes through unchanged. It uses no library,
// whose next version could lay it out differently and so change every chart's digest.
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";

/** An Action is a template action that stands in place of a value. */
export class Action {
  constructor(readonly text: string) {}
}

/**
 * This pattern finds what would start an action, what Helm removes from its output, and what YAML
 * refuses or reads as a line break.
 */
const unsafe = /\{(?=\{)|<(?=no value>)|[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const plainKey = /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][\w./-]*$/i;
/** YAML allows 1024 characters in a key that has no `?` before it. */
const maxImplicitKeyLength = 1000;
/** Values that are nested deeper go on one line, so that indentation cannot multiply their size. */
const maxIndentLength = 20;

function quote(text: string): string {
  return JSON.stringify(text.toWellFormed()).replace(
    unsafe,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function sortMembers(object: JsonObject): [key: string, value: unknown][] {
  return Object.keys(object)
    .filter((key) => object[key] !== undefined)
    .sort()
    .map((key) => [plainKey.test(key) ? key : quote(key), object[key]]);
}

function inline(value: unknown): string {
  if (value instanceof Action) return value.text;
  if (typeof value === "string") return quote(value);
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members = sortMembers(value).map(
    ([key, member]) => `${key.length > maxImplicitKeyLength ? "? " : ""}${key}: ${inline(member)}`,
  );
  return `{${members.join(", ")}}`;
}

/** Writes a value after a key or a dash: on the same line, or on lines of its own. */
function nested(value: unknown, indent: string): string {
  const isCollection = typeof value === "object" && value !== null && !(value instanceof Action);
  const block = isCollection && indent.length < maxIndentLength && stringifyYaml(value, `${indent}  `);
  return block ? `\n${block}` : ` ${inline(value)}\n`;
}

/** Writes block style with sorted keys, and omits undefined members. An empty collection gives no text. */
export function stringifyYaml(value: object, indent = ""): string {
  if (!isJsonObject(value))
    return (value as unknown[]).map((item) => `${indent}-${nested(item, indent)}`).join("");
  return sortMembers(value)
    .map(([key, member]) => {
      const head = key.length > maxImplicitKeyLength ? `? ${key}\n${indent}` : key;
      return `${indent}${head}:${nested(member, indent)}`;
    })
    .join("");
}

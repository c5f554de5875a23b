// Positions in a string count code points. The string functions of @bufbuild/cel count UTF-16 units, and
// build a result before its size could be checked.
import type { Budget } from "../budget.ts";
import { ExpressionError, noSuchOverload } from "../errors.ts";
import { typeName, type Value } from "../values.ts";
import { overload } from "./overload.ts";

const surrogate = /[\ud800-\udfff]/;

/** Most text has one UTF-16 unit per code point, and can stand for itself. */
function codePoints(budget: Budget, text: string): string | string[] {
  if (!surrogate.test(text)) return text;
  budget.charge(text.length);
  return Array.from(text);
}

function size(budget: Budget, text: string): bigint {
  return BigInt(codePoints(budget, text).length);
}

function substring(budget: Budget, text: string, start: bigint, end?: bigint): string {
  const points = codePoints(budget, text);
  const stop = end ?? points.length;
  if (start < 0n || start > stop || stop > points.length) {
    const outside = [start, stop].find((index) => index < 0n || index > points.length);
    throw new ExpressionError(
      `cannot take ${start} to ${stop} of ${points.length} characters`,
      outside === undefined
        ? `invalid substring range. start: ${start}, end: ${stop}`
        : `index out of range: ${outside}`,
    );
  }
  const part = points.slice(Number(start), Number(stop));
  return typeof part === "string" ? part : part.join("");
}

/** At worst a search compares the whole needle at every position. */
function chargeSearch(budget: Budget, text: string, needle: string): void {
  budget.chargeText((text.length * needle.length) / 50);
}

function search(method: "indexOf" | "lastIndexOf") {
  return (budget: Budget, text: string, needle: string, from?: bigint): bigint => {
    chargeSearch(budget, text, needle);
    const found = text[method](
      needle,
      from === undefined ? undefined : substring(budget, text, 0n, from).length,
    );
    return found === -1 ? -1n : size(budget, text.slice(0, found));
  };
}

/** Returns at most `limit` parts, of which the last is the rest, as Go does. A negative limit means no limit. */
function split(budget: Budget, text: string, separator: string, limit = -1n): string[] {
  chargeSearch(budget, text, separator);
  const parts: string[] = [];
  let start = 0;
  while (limit < 0n || parts.length < limit - 1n) {
    const end =
      separator === ""
        ? start + ((text.codePointAt(start) ?? 0) > 0xffff ? 2 : 1)
        : text.indexOf(separator, start);
    if (end === -1 || end >= text.length) break;
    budget.charge(1);
    parts.push(text.slice(start, end));
    start = end + separator.length;
  }
  if (limit !== 0n && (text !== "" || separator !== "")) parts.push(text.slice(start));
  return parts;
}

function join(budget: Budget, parts: Value[], separator = ""): string {
  budget.charge(parts.length);
  let length = separator.length * parts.length;
  const texts = parts.map((part) => {
    if (typeof part !== "string")
      throw new ExpressionError(
        `join() takes strings, but found ${typeName(part)}`,
        `${noSuchOverload}: join(list)`,
      );
    length += part.length;
    return part;
  });
  budget.chargeText(length);
  return texts.join(separator);
}

function replace(budget: Budget, text: string, old: string, replacement: string, limit = -1n): string {
  const partLimit = limit < 0n ? -1n : limit + 1n;
  if (old !== "") return join(budget, split(budget, text, old, partLimit), replacement);
  // The empty string also occurs at both ends.
  const parts = ["", ...split(budget, text, ""), ""];
  const cut = limit < 0n ? parts.length : Number(partLimit);
  return join(budget, parts.slice(0, cut), replacement) + parts.slice(cut).join("");
}

function changeCase(letters: RegExp, change: "toLowerCase" | "toUpperCase") {
  return (budget: Budget, text: string): string =>
    text.replace(letters, (run) => {
      budget.charge(1);
      return run[change]();
    });
}

export const stringFunctions = [
  overload("size", ["string"], size),
  overload(".size", ["string"], size),
  overload(".contains", ["string", "string"], (budget, text, needle) => {
    chargeSearch(budget, text, needle);
    return text.includes(needle);
  }),
  overload(
    ".charAt",
    ["string", "int"],
    (budget, text, index) => codePoints(budget, substring(budget, text, index))[0] ?? "",
  ),
  overload(".substring", ["string", "int"], substring),
  overload(".substring", ["string", "int", "int"], substring),
  ...(["indexOf", "lastIndexOf"] as const).flatMap((method) => [
    overload(`.${method}`, ["string", "string"], search(method)),
    overload(`.${method}`, ["string", "string", "int"], search(method)),
  ]),
  overload(".lowerAscii", ["string"], changeCase(/[A-Z]+/g, "toLowerCase")),
  overload(".upperAscii", ["string"], changeCase(/[a-z]+/g, "toUpperCase")),
  overload(".split", ["string", "string"], split),
  overload(".split", ["string", "string", "int"], split),
  overload(".join", ["list"], join),
  overload(".join", ["list", "string"], join),
  overload(".replace", ["string", "string", "string"], replace),
  overload(".replace", ["string", "string", "string", "int"], replace),
  overload(".reverse", ["string"], (budget, text) => split(budget, text, "").reverse().join("")),
  overload(".repeat", ["string", "int"], (budget, text, count) => {
    if (count < 0n) throw new ExpressionError("repeat() takes no negative count");
    budget.chargeText(text.length * Number(count));
    return text.repeat(Number(count));
  }),
  overload("base64.encode", ["bytes"], (_, bytes) => Buffer.from(bytes).toString("base64")),
  overload("base64.decode", ["string"], (_, text) => {
    if (/[^A-Za-z\d+/=\r\n]|=[^=\r\n]/.test(text)) throw new ExpressionError("base64.decode() takes base64");
    return Buffer.from(text, "base64");
  }),
];

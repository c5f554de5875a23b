// A catalog's `skipRange` and `versionRange` use the ranges of blang/semver 4, quirks included.
import { compareVersions, parseStrictVersion, type Version } from "./version.ts";

const maxRangeLength = 4096;

/** Each operator maps to the results of `compareVersions` that satisfy it. */
const operators = new Map([
  ["", [0]],
  ["=", [0]],
  ["==", [0]],
  ["!", [-1, 1]],
  ["!=", [-1, 1]],
  ["<", [-1]],
  ["<=", [-1, 0]],
  [">", [1]],
  [">=", [0, 1]],
]);

type Comparison = [operator: string, version: string];

/** Throws an Error that says what is wrong with the text. */
export function parseSkipRange(text: string): (version: Version) => boolean {
  if (text.length > maxRangeLength)
    throw new Error(`the version range is longer than ${maxRangeLength} characters`);
  // Words of one character are dropped, so `1.0.0 - 2.0.0` means "equal to both".
  const words = text
    .replace(/([<>=]) +/g, "$1")
    .split(" ")
    .filter((word) => word.length > 1);
  const groups: string[][] = [[]];
  for (const word of words) {
    if (word === "||") groups.push([]);
    else groups.at(-1)?.push(word);
  }
  const tests = groups.map((group) => {
    if (group.length === 0) throw invalid(text, "nothing");
    return group.flatMap((word) => parseWord(word, text));
  });
  return (version) => tests.some((group) => group.every((test) => test(version)));
}

function parseWord(word: string, text: string): ((version: Version) => boolean)[] {
  const start = Math.max(word.search(/\d/), 0);
  const written: Comparison = [word.slice(0, start).trim(), word.slice(start)];
  return (word.includes("x") ? expandWildcard(written) : [written]).map(([operator, boundText]) => {
    const orders = operators.get(operator);
    const bound = parseStrictVersion(boundText);
    if (!orders || !bound) throw invalid(text, JSON.stringify(word));
    return (version) => orders.includes(compareVersions(version, bound));
  });
}

/** Any letter x leads here, even one in a pre-release tag. Such a word has no upper bound and may fail. */
function expandWildcard([operator, written]: Comparison): Comparison[] {
  const filled = written.replace(".x.x", ".x").replace(".x", ".0");
  const low = filled.split(".").length === 2 ? `${filled}.0` : filled;
  const high = versionAfter(low, written);
  switch (operator) {
    case ">":
      return [[">=", high]];
    case "<=":
      return [["<", high]];
    case "":
    case "=":
    case "==":
      return [
        [">=", low],
        ["<", high],
      ];
    case "!":
    case "!=":
      return [
        ["<", low],
        [">=", high],
      ];
    default:
      return [[operators.has(operator) ? operator : "", low]];
  }
}

/** Returns the first version past a wildcard, or "" if there is none. `1.x.x` counts as `1.0.x`. */
function versionAfter(low: string, written: string): string {
  const parts = written.split(".");
  const version = parseStrictVersion(low);
  if (!version || parts.at(-1) !== "x" || parts.length > 3) return "";
  return parts.length === 2 ? `${version.major + 1n}.0.0` : `${version.major}.${version.minor + 1n}.0`;
}

function invalid(text: string, found: string): Error {
  return new Error(
    `invalid version range ${JSON.stringify(text)}: expected comparisons such as ">=1.2.0 <1.3.0", but found ${found}`,
  );
}

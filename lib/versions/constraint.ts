// OLM's `version` and OCM's constraints use the ranges of Masterminds/semver 3.5, quirks included.
import { compareVersions, identifiersPattern, parseLooseVersion, type Version } from "./version.ts";

const maxConstraintLength = 512;
const maxGroups = 32;

/** A bound is a version in a range. Parts that are left out or written as wildcards are zero. */
interface Bound extends Version {
  /** This counts the parts given as numbers: 3 for `1.2.3`, 2 for `1.2.x`, 0 for `*`. */
  given: number;
}
type Test = (version: Version, bound: Bound) => boolean;

const atLeast: Test = (version, bound) => compareVersions(version, bound) >= 0;
const sameMajor: Test = (version, bound) => version.major === bound.major;
const sameMinor: Test = (version, bound) => sameMajor(version, bound) && version.minor === bound.minor;
/** Tests whether the version is one of those that `1.x` or `1.2.x` stands for. */
const covered: Test = (version, bound) =>
  (bound.given === 1 && sameMajor(version, bound)) || (bound.given === 2 && sameMinor(version, bound));

const tilde: Test = (version, bound) => {
  if (!atLeast(version, bound)) return false;
  if (bound.given === 1) return sameMajor(version, bound);
  const zero = bound.major === 0n && bound.minor === 0n && bound.patch === 0n;
  return (zero && bound.given !== 2) || sameMinor(version, bound);
};

const caret: Test = (version, bound) => {
  if (!atLeast(version, bound)) return false;
  if (bound.major > 0n || bound.given === 1) return sameMajor(version, bound);
  return (
    sameMinor(version, bound) && (bound.minor > 0n || bound.given === 2 || version.patch === bound.patch)
  );
};

const equal: Test = (version, bound) =>
  bound.given < 3 ? tilde(version, bound) : compareVersions(version, bound) === 0;

const notEqual: Test = (version, bound) => {
  if (!covered(version, bound)) return compareVersions(version, bound) !== 0;
  return bound.given === 2 && version.prerelease.join(".") !== bound.prerelease.join(".");
};

const above: Test = (version, bound) => compareVersions(version, bound) > 0 && !covered(version, bound);

const atMost: Test = (version, bound) =>
  compareVersions(version, bound) <= 0 ||
  covered(version, bound) ||
  (bound.given === 0 && sameMinor(version, bound));

const operators = new Map<string, Test>([
  ["", equal],
  ["=", equal],
  ["!=", notEqual],
  [">", above],
  ["<", (version, bound) => !atLeast(version, bound)],
  [">=", atLeast],
  ["=>", atLeast],
  ["<=", atMost],
  ["=<", atMost],
  ["~", tilde],
  ["~>", tilde],
  ["^", caret],
]);

const numbers = String.raw`[\dxX*]+(?:\.[\dxX*]+){0,2}`;
const suffix = String.raw`(?:-${identifiersPattern})?(?:\+${identifiersPattern})?`;
const hyphenRange = new RegExp(String.raw`(?<!\w)(v?${numbers}${suffix})\s+-\s+(v?${numbers}${suffix})`, "g");
const comparator = new RegExp(String.raw`^([=!<>~^]*)v?(${numbers})(${suffix})$`);

/** Throws an Error that says what is wrong with the text. */
export function parseConstraint(text: string): (version: Version) => boolean {
  if (Buffer.byteLength(text) > maxConstraintLength) {
    throw new Error(`the version constraint is longer than ${maxConstraintLength} bytes`);
  }
  const groups = text.replace(hyphenRange, ">=$1 <=$2 ").split("||");
  if (groups.length > maxGroups) throw invalid(text, `it has more than ${maxGroups} alternatives`);
  const tests = groups.map((group) => parseGroup(group, text));
  return (version) => tests.some((test) => test(version));
}

function parseGroup(group: string, text: string): (version: Version) => boolean {
  const comparisons = group
    .trim()
    .replace(/([=<>~^])\s+(?=[v\dxX*])/g, "$1")
    .split(/\s*,\s*|\s+/)
    .map((word) => parseComparison(word, text));
  const admitsPrereleases = comparisons.some(({ bound }) => bound.prerelease.length > 0);
  return (version) =>
    (admitsPrereleases || version.prerelease.length === 0) &&
    comparisons.every(({ test, bound }) => test(version, bound));
}

function parseComparison(word: string, text: string): { test: Test; bound: Bound } {
  const [, operator = "", written = "", rest = ""] = comparator.exec(word) ?? [];
  const parts = written.split(".");
  const wildcard = parts.findIndex((part) => /^[xX*]$/.test(part));
  const given = wildcard === -1 ? parts.length : wildcard;
  const version = parseLooseVersion((given === 0 ? "0" : parts.slice(0, given).join(".")) + rest);
  const test = operators.get(operator);
  if (test && version) return { test, bound: { ...version, given } };
  const found = word === "" ? "nothing" : JSON.stringify(word);
  throw invalid(text, `expected a comparison such as >=1.2.0, ~1.2 or 1.x, but found ${found}`);
}

function invalid(text: string, reason: string): Error {
  return new Error(`invalid version constraint ${JSON.stringify(text)}: ${reason}`);
}

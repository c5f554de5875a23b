import semver, { type SemVer } from "semver";

/** Numbers are bigints because Go's libraries take all 64 bits, and dates make long version numbers. */
export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  readonly prerelease: readonly string[];
  readonly build: readonly string[];
  /** This is absent when a number may be past 2^53, which semver would refuse or round. */
  readonly semver?: SemVer;
}

const maxVersionLength = 256;
const largestNumber = 2n ** 64n - 1n;

export const identifiersPattern = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
const looseSyntax = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?([-+].*)?$/;
const longNumber = /(\d\d)\d{14,}/g;
const numeric = /^\d+$/;

/** Reads a version as Masterminds/semver does, for which `v1.2` and `1.02.3` are fine. */
export function parseLooseVersion(text: string): Version | undefined {
  const match = text.length <= maxVersionLength ? looseSyntax.exec(text) : null;
  if (!match) return undefined;
  const [, major = 0, minor = 0, patch = 0, suffix = ""] = match;
  return parseStrictVersion([major, minor, patch].map(BigInt).join(".") + suffix);
}

/** Reads exactly SemVer 2.0, as blang/semver does. */
export function parseStrictVersion(text: string): Version | undefined {
  // semver would accept a leading v and spaces.
  if (text.length > maxVersionLength || !/^\d\S*$/.test(text)) return undefined;
  const shortened = text.replace(longNumber, "$1");
  const parsed = semver.parse(shortened);
  if (!parsed) return undefined;
  if (shortened !== text) return splitLargeVersion(text);
  return {
    major: BigInt(parsed.major),
    minor: BigInt(parsed.minor),
    patch: BigInt(parsed.patch),
    prerelease: parsed.prerelease.map(String),
    build: parsed.build,
    semver: parsed,
  };
}

/** The text must have the syntax of a version. */
function splitLargeVersion(text: string): Version | undefined {
  const [, numbers = "", prerelease, build] = /^([\d.]+)(?:-([^+]+))?(?:\+(.+))?$/.exec(text) ?? [];
  const [major = 0n, minor = 0n, patch = 0n] = numbers.split(".").map(BigInt);
  if ([major, minor, patch].some((part) => part > largestNumber)) return undefined;
  return { major, minor, patch, prerelease: prerelease?.split(".") ?? [], build: build?.split(".") ?? [] };
}

export function hasLeadingZero(identifier: string): boolean {
  return /^0\d+$/.test(identifier);
}

/** Returns SemVer precedence as -1, 0 or 1. Build metadata plays no part. */
export function compareVersions(a: Version, b: Version): number {
  if (a.semver && b.semver) return a.semver.compare(b.semver);
  return (
    compareNumbers(a.major, b.major) ||
    compareNumbers(a.minor, b.minor) ||
    compareNumbers(a.patch, b.patch) ||
    comparePrereleases(a.prerelease, b.prerelease)
  );
}

function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  // A version without a pre-release ranks highest.
  return a.length === 0 || b.length === 0 ? Math.sign(b.length - a.length) : compareIdentifierLists(a, b);
}

/** A list ranks below any longer list that starts with it. */
export function compareIdentifierLists(a: readonly string[], b: readonly string[]): number {
  for (const [index, left] of a.entries()) {
    const right = b[index];
    if (right === undefined) return 1;
    // semver compares numeric identifiers as doubles.
    const order =
      numeric.test(left) && numeric.test(right)
        ? compareNumbers(BigInt(left), BigInt(right))
        : semver.compareIdentifiers(left, right);
    if (order !== 0) return order;
  }
  return a.length < b.length ? -1 : 0;
}

function compareNumbers(a: bigint, b: bigint): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

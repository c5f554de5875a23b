import semver from "semver";

/** Numbers are bigints because Go's libraries take all 64 bits, and dates make long version numbers. */
export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  readonly prerelease: readonly string[];
  readonly build: readonly string[];
}

const maxVersionLength = 256;
const largestNumber = 2n ** 64n - 1n;

export const identifiersPattern = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
const suffixes = String.raw`(?:-(${identifiersPattern}))?(?:\+(${identifiersPattern}))?`;
const looseSyntax = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${suffixes}$`);
const strictSyntax = new RegExp(String.raw`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)${suffixes}$`);
const numeric = /^\d+$/;

/** As Masterminds/semver reads versions: `v1.2` and `1.02.3` are fine. */
export function parseLooseVersion(text: string): Version | undefined {
  return parseVersion(looseSyntax, text);
}

/** As blang/semver reads versions: exactly SemVer 2.0. */
export function parseStrictVersion(text: string): Version | undefined {
  return parseVersion(strictSyntax, text);
}

function parseVersion(syntax: RegExp, text: string): Version | undefined {
  const match = text.length <= maxVersionLength ? syntax.exec(text) : null;
  if (!match) return undefined;
  const [, major = "0", minor = "0", patch = "0", prerelease, build] = match;
  const version = {
    major: BigInt(major),
    minor: BigInt(minor),
    patch: BigInt(patch),
    prerelease: prerelease?.split(".") ?? [],
    build: build?.split(".") ?? [],
  };
  const fits = [version.major, version.minor, version.patch].every((part) => part <= largestNumber);
  return fits && !version.prerelease.some(hasLeadingZero) ? version : undefined;
}

export function hasLeadingZero(identifier: string): boolean {
  return /^0\d+$/.test(identifier);
}

/** SemVer precedence as -1, 0 or 1. Build metadata plays no part. */
export function compareVersions(a: Version, b: Version): number {
  return (
    compareNumbers(a.major, b.major) ||
    compareNumbers(a.minor, b.minor) ||
    compareNumbers(a.patch, b.patch) ||
    comparePrereleases(a.prerelease, b.prerelease)
  );
}

function comparePrereleases(a: readonly string[], b: readonly string[]): number {
  // No pre-release at all ranks highest.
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

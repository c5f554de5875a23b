// OLM orders rebuilds of one version by their release: 1.0.0 < 1.0.0+2 < 1.0.0+10 < 1.0.0+a.
import {
  compareIdentifierLists,
  compareVersions,
  hasLeadingZero,
  identifiersPattern,
  parseStrictVersion,
  type Version,
} from "./version.ts";

export interface BundleVersion {
  version: string;
  release?: string;
}

const maxReleaseLength = 20;
const releaseSyntax = new RegExp(`^${identifiersPattern}$`);

export function isValidRelease(text: string): boolean {
  return text.length <= maxReleaseLength && releaseSyntax.test(text) && !text.split(".").some(hasLeadingZero);
}

/** Returns the bundle's `release` property if that is valid, or else its build metadata if that is. */
export function bundleRelease(version: string, explicit?: string): string | undefined {
  return chooseRelease(parseStrictVersion(version), explicit);
}

function chooseRelease(version: Version | undefined, explicit = ""): string | undefined {
  return [explicit, version?.build.join(".") ?? ""].find(isValidRelease);
}

/** Orders by version, then by release. Versions that do not parse rank lowest, by their text. */
export function compareBundleVersions(a: BundleVersion, b: BundleVersion): number {
  return compareParsed([a, parseStrictVersion(a.version)], [b, parseStrictVersion(b.version)]);
}

/** Bundles of equal rank keep their order. Each version is parsed once. */
export function sortNewestFirst<T extends BundleVersion>(bundles: readonly T[]): T[] {
  return bundles
    .map((bundle): Parsed<T> => [bundle, parseStrictVersion(bundle.version)])
    .sort((a, b) => compareParsed(b, a))
    .map(([bundle]) => bundle);
}

type Parsed<T = BundleVersion> = [bundle: T, version: Version | undefined];

function compareParsed([a, left]: Parsed, [b, right]: Parsed): number {
  if (left && right) {
    return (
      compareVersions(left, right) ||
      compareIdentifierLists(
        chooseRelease(left, a.release)?.split(".") ?? [],
        chooseRelease(right, b.release)?.split(".") ?? [],
      )
    );
  }
  if (left || right) return left ? 1 : -1;
  return a.version < b.version ? -1 : a.version > b.version ? 1 : 0;
}

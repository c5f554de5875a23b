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
  const left = parseStrictVersion(a.version);
  const right = parseStrictVersion(b.version);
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

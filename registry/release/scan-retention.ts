import { matchesGlob } from "../../lib/text/glob.ts";
import type { ComponentVersion } from "./component-version.ts";
import { fedComponentOf } from "./feed-versions.ts";
import { sortNewestFirst } from "./follow.ts";
import { type ScanSpec, scanDefaults } from "./scan-fields.ts";
import { verificationProblem } from "./verification.ts";

/**
 * Returns the versions that a scan still asks for, whatever the registry lists. A deleted tag looks just like
 * a listing that broke off, so only the spec, or enough newer versions that can be released, retire a version.
 */
export function findRetained(spec: ScanSpec, owned: ComponentVersion[]): ComponentVersion[] {
  const { components, semver, limit } = { ...scanDefaults, ...spec };
  const newer = new Map<string, number>();
  return sortNewestFirst(owned, semver).filter((version) => {
    const component = fedComponentOf(version) ?? "";
    const count = newer.get(component) ?? 0;
    if (!version.metadata.deletionTimestamp && !verificationProblem(version)) newer.set(component, count + 1);
    return count < limit && components.some((glob) => matchesGlob(glob, component));
  });
}

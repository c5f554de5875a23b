import { parseConstraint } from "../../lib/versions/constraint.ts";
import { compareIdentifierLists, compareVersions, parseLooseVersion } from "../../lib/versions/version.ts";
import type { ComponentVersion } from "./component-version.ts";
import { verificationProblem } from "./verification.ts";

/**
 * Returns the newest version in a range. A version that is being deleted or is not verified counts only if
 * it is `current`, so that losing versions one by one does not walk a Release down through the older ones.
 */
export function findNewest(
  versions: ComponentVersion[],
  range: string,
  current: string | undefined,
): ComponentVersion | undefined {
  const isInRange = parseConstraint(range);
  return versions
    .filter(
      (object) =>
        object.metadata.name === current ||
        !(object.metadata.deletionTimestamp || verificationProblem(object)),
    )
    .flatMap((object) => {
      const version = parseLooseVersion(object.spec.tag.replace("_", "+"));
      return version && isInRange(version) ? [{ object, version }] : [];
    })
    .sort(
      (a, b) =>
        compareVersions(b.version, a.version) || compareIdentifierLists(b.version.build, a.version.build),
    )[0]?.object;
}

import { parseConstraint } from "../../lib/versions/constraint.ts";
import { compareIdentifierLists, compareVersions, parseLooseVersion } from "../../lib/versions/version.ts";
import type { ComponentVersion } from "./component-version.ts";
import type { Reference } from "./fields.ts";
import { followedName } from "./names.ts";
import type { Release } from "./release.ts";
import { verificationProblem } from "./verification.ts";

/** Returns the componentRef.name that a Release follows, and the namespace in which it does so. */
export function followedRefOf({ metadata, spec: { follow } }: Release): Required<Reference> | undefined {
  return (
    follow && {
      name: followedName(follow.component),
      namespace: follow.namespace || metadata.namespace || "",
    }
  );
}

/** Returns the version that a Release names, or else the one that its status says it has. */
export function versionRefOf({ spec, status }: Release): Reference | undefined {
  if (spec.componentVersionRef || !status?.componentVersion) return spec.componentVersionRef;
  const used = status.history?.find(({ componentVersion }) => componentVersion === status.componentVersion);
  return { name: status.componentVersion, namespace: used?.namespace };
}

/**
 * Returns the newest version in the Release's range. One that is being deleted or is not verified counts only if
 * the Release has it now, so that losing versions one by one does not walk a Release down through the older ones.
 */
export function findNewest(versions: ComponentVersion[], release: Release): ComponentVersion | undefined {
  const current = versionRefOf(release);
  const isCurrent = ({ metadata }: ComponentVersion): boolean =>
    metadata.name === current?.name &&
    metadata.namespace === (current.namespace || release.metadata.namespace);
  const usable = versions.filter(
    (object) => isCurrent(object) || !(object.metadata.deletionTimestamp || verificationProblem(object)),
  );
  return sortNewestFirst(usable, release.spec.follow?.semver ?? "*")[0];
}

/** Leaves out the versions that are not in the range. */
export function sortNewestFirst(versions: ComponentVersion[], range: string): ComponentVersion[] {
  const isInRange = parseConstraint(range);
  return versions
    .flatMap((object) => {
      const version = parseLooseVersion(object.spec.tag.replace("_", "+"));
      return version && isInRange(version) ? [{ object, version }] : [];
    })
    .sort(
      (a, b) =>
        compareVersions(b.version, a.version) || compareIdentifierLists(b.version.build, a.version.build),
    )
    .map(({ object }) => object);
}

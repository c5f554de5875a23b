// Where an extension goes from where it is: resolution, with rollback and approval on top.

import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import type { BundleRecord } from "../labels.ts";
import { findListed, type PackageInCatalogs } from "./packages.ts";
import { pathFrom, pathTo, pinOf } from "./paths.ts";
import { orFailure, resolveStep } from "./resolve.ts";

export interface Position {
  installed?: BundleRecord;
  /** The bundles of the kept revisions that were rolled out in full, oldest first. */
  kept: BundleRecord[];
}

export interface UpgradePath {
  /** The first step or, with none, the installed bundle. */
  bundle: BundleRecord;
  /** Empty when the installed bundle stays. */
  path: BundleRecord[];
  isRollback?: boolean;
  /** Whether the first step waits for a person. */
  needsApproval?: boolean;
  warnings: string[];
}

/** Throws the ReasonError ResolutionFailed. */
export function findUpgradePath(
  offers: PackageInCatalogs,
  spec: ExtensionSpec,
  { installed, kept }: Position,
): UpgradePath {
  const filter = spec.source.catalog;
  const isPinned = pinOf(filter);
  // A pin approves the way to its version, and not a rebuild that appears once that is installed.
  const isPinnedElsewhere = !!installed && !!isPinned && !isPinned(installed);
  const known = isPinnedElsewhere && kept.findLast(isPinned);
  if (known)
    return {
      bundle: known,
      path: [known],
      isRollback: compareBundleVersions(known, installed) < 0,
      warnings: [],
    };

  const path = orFailure(() => pathFrom(offers, filter, installed));
  if (path instanceof ReasonError) {
    if (!installed) throw path;
    const wasRolledBack = kept.some((other) => compareBundleVersions(other, installed) > 0);
    const mayStay = filter.version
      ? isPinned?.(installed) && (!offers.hasCatalogs || wasRolledBack)
      : !offers.hasCatalogs;
    if (!mayStay) throw path;
    return { bundle: installed, path: [], warnings: [`upgrades cannot be looked for: ${path.message}`] };
  }
  const isManual = spec.upgrade?.approval === "Manual";
  // A catalog may give the installed bundle another image, which nobody has approved.
  const bundle = path[0] ?? (isManual && installed ? installed : resolveStep(offers, filter, installed));
  const course: UpgradePath = { bundle, path, warnings: channelWarnings(offers, spec, bundle) };
  return isManual && installed && !isPinnedElsewhere && path.length > 0
    ? approved(offers, spec, installed, course)
    : course;
}

function approved(
  offers: PackageInCatalogs,
  spec: ExtensionSpec,
  installed: BundleRecord,
  course: UpgradePath,
): UpgradePath {
  const name = spec.upgrade?.approvedBundle;
  if (course.path.some((step) => step.name === name)) return course;
  if (!name || name === installed.name) return { ...course, needsApproval: true };
  // The catalog may have moved on since the approval, and now lead past that bundle.
  const detour = pathTo(offers, spec.source.catalog, installed, ({ entry }) => entry.bundle === name);
  if (detour?.[0]) return { ...course, bundle: detour[0], path: detour };
  const warning = `spec.upgrade.approvedBundle approves nothing, because no upgrade leads to ${name}`;
  return { ...course, needsApproval: true, warnings: [...course.warnings, warning] };
}

/** Resolution pays no heed to the default channel, which surprises those who know OLM v0. */
function channelWarnings(offers: PackageInCatalogs, spec: ExtensionSpec, bundle: BundleRecord): string[] {
  const { offer, entry } = findListed(offers, bundle) ?? {};
  const defaultChannel = offer?.package?.defaultChannel;
  if (spec.source.catalog.channels?.length || !defaultChannel || entry?.channels?.includes(defaultChannel))
    return [];
  return [
    `${bundle.name} is not in the default channel ${defaultChannel}; set spec.source.catalog.channels to follow one channel`,
  ];
}

// This file adds rollbacks and approvals to resolution.
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import type { BundleRecord } from "../annotations.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import { findListed, type PackageInCatalogs } from "./packages.ts";
import { findPathFrom, findPathTo, parsePin } from "./paths.ts";
import { describeNotServing, joinChannels, listChannels, orFailure, resolveStep } from "./resolve.ts";

export interface Position {
  installed?: BundleRecord;
  /** These bundles belong to the kept revisions that were rolled out in full, oldest first. */
  kept: BundleRecord[];
}

export interface UpgradePath {
  /** The bundle is the first step, or the installed bundle if there is no step. */
  bundle: BundleRecord;
  /** The path is empty when the installed bundle stays. */
  path: BundleRecord[];
  isRollback?: boolean;
  /** The first step waits for a person's approval. */
  needsApproval?: boolean;
  warnings: string[];
}

/** Throws the ReasonError ResolutionFailed. */
export function findUpgradePath(
  catalogs: PackageInCatalogs,
  spec: ExtensionSpec,
  { installed, kept }: Position,
): UpgradePath {
  const filter = spec.source.catalog;
  const isPinned = parsePin(filter);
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

  const path = orFailure(() => findPathFrom(catalogs, filter, installed));
  if (path instanceof ReasonError) {
    if (!installed) throw path;
    const wasRolledBack = kept.some((other) => compareBundleVersions(other, installed) > 0);
    const mayStay = filter.version
      ? isPinned?.(installed) && (!catalogs.hasCatalogs || wasRolledBack)
      : !catalogs.hasCatalogs;
    if (!mayStay) throw path;
    return { bundle: installed, path: [], warnings: [`upgrades cannot be looked for: ${path.message}`] };
  }
  const isManual = spec.upgrade?.approval === "Manual";
  // A catalog may give the installed bundle another image, which nobody has approved.
  const bundle = path[0] ?? (isManual && installed ? installed : resolveStep(catalogs, filter, installed));
  const warnings = [
    ...(catalogs.pending.length > 0 ? [describeNotServing(catalogs.pending, "is left out")] : []),
    ...channelWarnings(catalogs, spec, bundle),
  ];
  const upgrade: UpgradePath = { bundle, path, warnings };
  return isManual && installed && !isPinnedElsewhere && path.length > 0
    ? applyApproval(catalogs, spec, installed, upgrade)
    : upgrade;
}

function applyApproval(
  catalogs: PackageInCatalogs,
  spec: ExtensionSpec,
  installed: BundleRecord,
  upgrade: UpgradePath,
): UpgradePath {
  const name = spec.upgrade?.approvedBundle;
  if (upgrade.path.some((step) => step.name === name)) return upgrade;
  if (!name || name === installed.name) return { ...upgrade, needsApproval: true };
  // The catalog may have moved on since the approval, and now lead past that bundle.
  const detour = findPathTo(catalogs, spec.source.catalog, installed, ({ entry }) => entry.bundle === name);
  if (detour?.[0]) return { ...upgrade, bundle: detour[0], path: detour };
  const warning = `spec.upgrade.approvedBundle approves nothing, because no upgrade leads to ${name}`;
  return { ...upgrade, needsApproval: true, warnings: [...upgrade.warnings, warning] };
}

function channelWarnings(catalogs: PackageInCatalogs, spec: ExtensionSpec, bundle: BundleRecord): string[] {
  const { channels = [], packageName } = spec.source.catalog;
  const known = listChannels(catalogs);
  const unknown = channels.filter((channel) => !known.includes(channel));
  if (unknown.length > 0)
    return [
      `${packageName} has no channel ${unknown.join(" or ")}; its channels are ${joinChannels(catalogs)}`,
    ];
  // Resolution ignores the default channel, which surprises those who know OLM v0.
  const { source, entry } = findListed(catalogs, bundle) ?? {};
  const defaultChannel = source?.package?.defaultChannel;
  if (channels.length > 0 || !defaultChannel || entry?.channels?.includes(defaultChannel)) return [];
  return [
    `${bundle.name} is not in the default channel ${defaultChannel}; set spec.source.catalog.channels to follow one channel`,
  ];
}

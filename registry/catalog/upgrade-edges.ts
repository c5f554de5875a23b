import type { BundleEntry, ChannelEntry, ChannelMember } from "../../artifacts/formats/fbc/catalog-index.ts";
import { parseSkipRange } from "../../lib/versions/skip-range.ts";
import { parseStrictVersion, type Version } from "../../lib/versions/version.ts";

interface Graph {
  bundles: readonly Pick<BundleEntry, "package" | "bundle" | "version">[];
  channels: readonly ChannelEntry[];
}

export interface Installed {
  name: string;
  version?: string;
  package?: string;
}

/** Returns, by package, the bundles that `installed` can upgrade to in one step. No channels means any. */
export function upgradesFrom(
  index: Graph,
  installed: Installed,
  channels: readonly string[],
): Map<string, Set<string>> {
  const { name } = installed;
  const packages = installed.package ? [installed.package] : inferPackages(index, name);
  const upgrades = new Map(packages.map((packageName) => [packageName, new Set<string>()]));
  const listed = index.bundles.find((bundle) => bundle.bundle === name && upgrades.has(bundle.package));
  const version = parseStrictVersion(installed.version ?? listed?.version ?? "");
  for (const { package: packageName, channel, entries = [] } of index.channels) {
    const found = upgrades.get(packageName);
    if (!found || (channels.length > 0 && !channels.includes(channel))) continue;
    for (const entry of entries)
      if (entry.name !== name && (hasEdgeFrom(entry, name) || isInSkipRange(entry, version)))
        found.add(entry.name);
  }
  return upgrades;
}

/** A skip range names no package, so the package must be inferred from the bundle's name. */
function inferPackages(index: Graph, bundle: string): string[] {
  const mentioning = index.channels.filter(({ entries = [] }) =>
    entries.some((entry) => entry.name === bundle || hasEdgeFrom(entry, bundle)),
  );
  if (mentioning.length > 0) return mentioning.map((channel) => channel.package);
  // A bundle that was pruned from the catalog still starts as its siblings do: "name.v1.2.3".
  const stem = (name: string): string => name.replace(/[.-]v?\d+\.\d+.*$/, "");
  return index.bundles.filter((other) => stem(other.bundle) === stem(bundle)).map((other) => other.package);
}

function hasEdgeFrom({ replaces, skips }: ChannelMember, bundle: string): boolean {
  return replaces === bundle || (skips?.includes(bundle) ?? false);
}

/** A range that does not parse is no edge, as in OLM. */
export function isInSkipRange({ skipRange }: ChannelMember, version: Version | undefined): boolean {
  try {
    return skipRange !== undefined && version !== undefined && parseSkipRange(skipRange)(version);
  } catch {
    return false;
  }
}

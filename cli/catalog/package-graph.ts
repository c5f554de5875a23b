import { type BundleVersion, compareBundleVersions } from "../../lib/versions/release.ts";
import type { BundleSpec } from "../../registry/catalog/catalog-bundle.ts";
import type { ClusterCatalog } from "../../registry/catalog/cluster-catalog.ts";
import type { Connection } from "../connection.ts";
import type { Graph } from "../diagrams/graph.ts";
import { ifAllowed, listOf } from "../requests.ts";
import { alternativesTo } from "../suggestions.ts";
import { withProgress } from "../terminal/progress.ts";
import { paint, tell } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";
import type { Branch } from "../terminal/tree.ts";
import { type Channel, channelSection, type Entry } from "./channel-diagram.ts";
import { checkCatalogs, type PackageSpec } from "./search.ts";

interface ChannelSpec {
  channel: string;
  head?: string;
  entries?: Omit<Entry, "label">[];
  deprecation?: { message: string };
}

export async function packageGraph(connection: Connection, name: string, only?: string[]): Promise<Graph> {
  const base = await connection.groupPath("catalog");
  const { found, specs, bundles } = await withProgress("Reading the catalog", async () => {
    const found = await findPackage(connection, base, name);
    const [specs, bundles] = await Promise.all([
      listSpecs<ChannelSpec>(connection, `${base}/catalogchannels`, found),
      listSpecs<BundleSpec>(connection, `${base}/catalogbundles`, found),
    ]);
    return { found, specs, bundles };
  });
  const title = `${found.catalog}:${found.package}`;
  const known = specs.map(({ channel }) => channel);
  const unknown = only?.find((channel) => !known.includes(channel));
  if (unknown !== undefined)
    throw new Error(`${title} has no channel "${unknown}"${alternativesTo(unknown, known)}`);

  const labelOf = labeller(bundles);
  const byName = new Map(bundles.map((bundle) => [bundle.bundle, bundle]));
  const channels = specs
    .filter(({ channel }) => only?.includes(channel) ?? true)
    .map(
      ({ channel, head, entries = [], deprecation }): Channel => ({
        name: channel,
        head,
        isDefault: channel === found.defaultChannel,
        deprecation,
        entries: newestFirst(
          entries.map((entry) => ({
            ...entry,
            label: labelOf(entry.name),
            deprecation: byName.get(entry.name)?.deprecation,
          })),
          byName,
        ),
      }),
    )
    .sort(
      (a, b) =>
        Number(b.isDefault) - Number(a.isDefault) || a.name.localeCompare(b.name, "en", { numeric: true }),
    );
  return {
    asTree: () => ({
      text: joined(paint("bold", safeLine(title)), deprecated(found)),
      children: () => channels.map((channel) => channelBranch(channel, labelOf)),
    }),
    asDiagram: () => ({
      title,
      direction: "BT",
      sections: channels.map((channel) => channelSection(channel, labelOf)),
    }),
  };
}

async function listSpecs<T>(connection: Connection, path: string, of: Partial<PackageSpec>): Promise<T[]> {
  const fields = { "spec.catalog": of.catalog, "spec.package": of.package };
  return (await listOf<{ spec: T }>(connection, path, fields)).map(({ spec }) => spec);
}

async function findPackage(connection: Connection, base: string, given: string): Promise<PackageSpec> {
  const [, catalog, name] = /^(?:([^:]+):)?([^:].*)$/s.exec(given) ?? [];
  if (!name || name.endsWith(":")) throw new Error(`expected PACKAGE or CATALOG:PACKAGE, not "${given}"`);
  const list = (packageName?: string): Promise<PackageSpec[]> =>
    listSpecs(connection, `${base}/catalogpackages`, { catalog, package: packageName });
  const matches = await list(name);
  if (matches.length > 1)
    throw new Error(
      `several catalogs hold ${name}; choose from ${matches.map((spec) => `${spec.catalog}:${name}`).join(", ")}`,
    );
  if (matches[0]) return matches[0];
  await checkCatalogs(connection, base, catalog ? [catalog] : []);
  const idle = await describeIdleCatalogs(connection, base, catalog);
  if (catalog && idle[0]) throw new Error(idle[0]);
  for (const message of idle) tell(message, "warning");
  const known = (await ifAllowed(list()))?.map((spec) => spec.package) ?? [];
  throw new Error(
    `${catalog ? `the catalog ${catalog} has no` : "no catalog has a"} package "${name}"${alternativesTo(name, known)}`,
  );
}

/** A catalog that has failed to load must not read as one that lacks the package. */
async function describeIdleCatalogs(connection: Connection, base: string, name?: string): Promise<string[]> {
  const catalogs = await ifAllowed(
    listOf<ClusterCatalog>(connection, `${base}/clustercatalogs`, { "metadata.name": name }),
  );
  return (catalogs ?? []).flatMap(({ metadata, status }) => {
    const [serving, ready] = ["Serving", "Ready"].map((type) =>
      status?.conditions?.find((condition) => condition.type === type),
    );
    if (serving?.status === "True") return [];
    return `the catalog ${metadata.name} is not being served: ${ready?.message ?? "it has not loaded yet"}`;
  });
}

/** A bundle goes by its version, unless it is not in the catalog or another has the same. */
function labeller(bundles: BundleSpec[]): (name: string) => string {
  const counts = new Map<string, number>();
  for (const { version } of bundles) counts.set(version, (counts.get(version) ?? 0) + 1);
  const labels = new Map(
    bundles.map(({ bundle, version }) => [bundle, counts.get(version) === 1 ? version : ""]),
  );
  return (name) => labels.get(name) || name;
}

function newestFirst(entries: Entry[], bundles: Map<string, BundleSpec>): Entry[] {
  const versionOf = ({ name }: Entry): BundleVersion => bundles.get(name) ?? { version: "" };
  return entries.toSorted((a, b) => compareBundleVersions(versionOf(b), versionOf(a)));
}

const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join("  ");

function deprecated({ deprecation }: { deprecation?: { message: string } }): string | undefined {
  return deprecation && paint("yellow", safeLine(`deprecated: ${deprecation.message}`));
}

/** Bundles are listed, not nested: a chain of a hundred would run off the screen. */
function channelBranch(channel: Channel, labelOf: (name: string) => string): Branch {
  const width = channel.entries.reduce((widest, { label }) => Math.max(widest, safeLine(label).length), 0);
  const entryBranch = (entry: Entry): Branch => {
    const { name, label, replaces, skips = [], skipRange } = entry;
    const edges = [
      replaces && `replaces ${labelOf(replaces)}`,
      skips.length > 0 && `skips ${skips.map(labelOf).join(", ")}`,
      skipRange && `from ${skipRange}`,
    ];
    const notes = joined(
      name === channel.head && paint("green", "head"),
      paint("dim", safeLine(edges.filter(Boolean).join("; "))),
      deprecated(entry),
    );
    return { text: joined(paint("cyan", safeLine(label).padEnd(notes ? width : 0)), notes) };
  };
  return {
    text: joined(
      paint("bold", safeLine(channel.name)) + (channel.isDefault ? " (default)" : ""),
      deprecated(channel),
    ),
    children: () => channel.entries.map(entryBranch),
  };
}

import { shorten } from "../../../lib/text/shorten.ts";
import { bundleRelease, compareBundleVersions, sortNewestFirst } from "../../../lib/versions/release.ts";
import type {
  Api,
  BundleEntry,
  ChannelEntry,
  Deprecation,
  DocumentLocation,
  PackageEntry,
} from "./catalog-index.ts";
import { readCsv, readProperties } from "./csv.ts";
import { Fields } from "./fields.ts";
import { type Bundle, type Declaration, findHeads, firstByKey, type Member, type Package } from "./model.ts";

const maxDescriptionLength = 300;
const maxSearchTextLength = 32 * 1024;

export type DocumentReader = (location: DocumentLocation) => unknown;

export class PackageEntries {
  /** The bundles are ordered newest first. */
  readonly bundles: BundleEntry[];
  readonly channels: ChannelEntry[];
  private readonly bundlesByName: Map<string, BundleEntry>;
  private readonly deprecations: Map<string, { message: string }>;

  constructor(private readonly pkg: Package) {
    // A notice for the package counts even if it wrongly gives a name.
    this.deprecations = firstByKey(
      pkg.deprecations ?? [],
      ({ schema, name }) => `${schema} ${schema === "olm.package" ? "" : name}`,
    );
    const channels = sortedByKey(pkg.channels).map(([name, members]) => ({
      name,
      members: distinctMembers(members),
    }));
    const channelsOf = new Map([...pkg.bundles.keys()].map((name) => [name, [] as string[]]));
    for (const { name, members } of channels) {
      for (const member of members) channelsOf.get(member.name)?.push(name);
    }
    this.bundles = sortNewestFirst(
      sortedByKey(pkg.bundles).map(([name, bundle]) => this.bundleEntry(name, bundle, channelsOf.get(name))),
    );
    this.bundlesByName = new Map(this.bundles.map((entry) => [entry.bundle, entry]));
    this.channels = channels.map(({ name, members }) => this.channelEntry(name, members));
  }

  /** Descriptions are large, so they stay on disk until this method reads the few that it needs. */
  describe(
    { defaultChannel, location }: Declaration,
    read: DocumentReader,
  ): { entry: PackageEntry; searchText: string } {
    const headName = this.channels.find(({ channel }) => channel === defaultChannel)?.head ?? "";
    const head = this.bundlesByName.get(headName);
    const headLocation = this.pkg.bundles.get(headName)?.location;
    const { annotations, spec } = readCsv(readProperties(new Fields(headLocation && read(headLocation))));
    const descriptions = [
      annotations.text("description"),
      new Fields(read(location)).text("description"),
      spec.text("description"),
    ];
    const entry = {
      package: this.pkg.name,
      ...withoutEmpty({
        displayName: spec.text("displayName"),
        description: descriptions.map(summarize).find((summary) => summary !== ""),
        provider: spec.object("provider").text("name"),
        keywords: distinctTexts(spec.texts("keywords")),
        defaultChannel,
        latestVersion: head?.version,
        channels: this.channels.map(({ channel, head }) => ({
          name: channel,
          ...withoutEmpty({ head, version: this.bundlesByName.get(head ?? "")?.version }),
        })),
        providedAPIs: head?.providedAPIs,
        deprecation: this.deprecation("olm.package", ""),
      }),
    };
    const searchText = distinctTexts(descriptions).join("\n").slice(0, maxSearchTextLength).toLowerCase();
    return { entry, searchText };
  }

  private bundleEntry(name: string, bundle: Bundle, channels: string[] | undefined): BundleEntry {
    const { version = "", release } = bundle.identities[0] ?? {};
    return {
      package: this.pkg.name,
      bundle: name,
      version,
      ...withoutEmpty({
        release: bundleRelease(version, release),
        image: bundle.image,
        channels,
        installModes: distinctTexts(bundle.installModes),
        providedAPIs: distinctApis(bundle.providedAPIs),
        requiredAPIs: distinctApis(bundle.requiredAPIs),
        requiredPackages: bundle.requiredPackages,
        deprecation: this.deprecation("olm.bundle", name),
        // The images go last, so that a reader that does not need them can cut them off.
        relatedImages: bundle.relatedImages
          .filter(({ image }) => image !== "")
          .map((related) => (related.name === "" ? { image: related.image } : related)),
      }),
    };
  }

  private channelEntry(channel: string, members: Member[]): ChannelEntry {
    return {
      package: this.pkg.name,
      channel,
      ...withoutEmpty({
        head: this.head(members),
        entries: members.map(({ name, replaces, skips, skipRange }) => ({
          name,
          ...withoutEmpty({
            version: this.bundlesByName.get(name)?.version,
            replaces,
            skips: distinctTexts(skips),
            skipRange,
          }),
        })),
        deprecation: this.deprecation("olm.channel", channel),
      }),
    };
  }

  /** In a broken channel with no head or several, the highest version stands in. */
  private head(members: Member[]): string | undefined {
    const heads = findHeads(members);
    const versionOf = (name: string): { version: string } => this.bundlesByName.get(name) ?? { version: "" };
    return (heads.length > 0 ? heads : members.map(({ name }) => name))
      .sort((a, b) => compareBundleVersions(versionOf(b), versionOf(a)))
      .at(0);
  }

  private deprecation(schema: string, name: string): Deprecation | undefined {
    const notice = this.deprecations.get(`${schema} ${name}`);
    return notice && { message: notice.message };
  }
}

/** Returns the first paragraph that is not a Markdown heading, on one line. */
function summarize(description: string): string {
  const paragraphs = description
    .replace(/^ {0,3}#{1,6}[ \t].*$/gm, "")
    .trim()
    .split(/\n[ \t\r]*\n/, 1);
  return shorten((paragraphs[0] ?? "").replace(/\s+/g, " ").trim(), maxDescriptionLength);
}

export function sortedByKey<T>(map: Map<string, T>): [string, T][] {
  return [...map].sort(([a], [b]) => (a < b ? -1 : 1));
}

function distinctMembers(members: Member[]): Member[] {
  return [...firstByKey(members, ({ name }) => name).values()].filter(({ name }) => name !== "");
}

function distinctTexts(texts: string[]): string[] {
  return [...new Set(texts)].filter((text) => text !== "");
}

export function distinctApis(apis: Api[]): Api[] {
  const keyOf = ({ group, version, kind }: Api): string =>
    `${group.length} ${version.length} ${group}${version}${kind}`;
  return [...firstByKey(apis, keyOf).values()];
}

function withoutEmpty<T extends object>(fields: T): Partial<T> {
  const present: Partial<T> = {};
  for (const key in fields) {
    const value = fields[key];
    if (Array.isArray(value) ? value.length > 0 : value !== undefined && value !== "") present[key] = value;
  }
  return present;
}

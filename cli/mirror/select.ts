// A selection holds the bundles that the flags ask for, and those that they depend on.
import type { Fields } from "../../artifacts/formats/fbc/fields.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { parseSkipRange } from "../../lib/versions/skip-range.ts";
import { parseStrictVersion, type Version } from "../../lib/versions/version.ts";
import { isInSkipRange } from "../../registry/catalog/upgrade-edges.ts";
import { alternativesTo } from "../suggestions.ts";
import { tell } from "../terminal/style.ts";
import type { CatalogPackage, Kept } from "./catalog-package.ts";
import { coverBundles } from "./channels.ts";
import type { ServedCatalog } from "./served-catalog.ts";

export interface PackageRequest {
  name: string;
  range?: string;
}

export interface SelectionFlags {
  package?: PackageRequest[];
  installed?: boolean;
  defaultChannel?: [packageName: string, channel: string][];
}

/** A requirement maps each package that could meet it to the bundles that do. */
type Candidates = Map<CatalogPackage, string[]>;

/** Returns the filtered packages, each of them valid. */
export async function selectPackages(
  catalog: ServedCatalog,
  flags: SelectionFlags,
): Promise<CatalogPackage[]> {
  const selection = new Selection(catalog);
  for (const request of flags.package ?? []) await selection.addPackage(request);
  if (flags.installed) await selection.addInstalled();
  await selection.addDependencies();
  await catalog.assertUnchanged();
  return selection.filter(new Map(flags.defaultChannel));
}

function bundlesInRange(source: CatalogPackage, allows: (version: Version) => boolean): string[] {
  return [...source.bundles.keys()].filter((bundle) => {
    const version = parseStrictVersion(source.versionOf(bundle).version);
    return version && allows(version);
  });
}

class Selection {
  readonly #wanted = new Map<CatalogPackage, Kept>();

  constructor(private readonly catalog: ServedCatalog) {}

  async addPackage({ name, range }: PackageRequest): Promise<void> {
    const source = await this.catalog.readPackage(name);
    if (!source) {
      const hint = alternativesTo(name, await this.catalog.listPackages());
      throw new Error(`the catalog ${this.catalog.name} has no package "${name}"${hint}`);
    }
    const inRange = range === undefined ? undefined : bundlesInRange(source, parseConstraint(range));
    if (inRange?.length === 0) {
      const versions = source
        .newestFirst(source.bundles.keys())
        .map((bundle) => source.versionOf(bundle).version);
      throw new Error(
        `no version of ${name} matches "${range}"; the newest are ${versions.slice(0, 8).join(", ")}`,
      );
    }
    for (const channel of source.channels.keys())
      this.#want(
        source,
        channel,
        inRange ??
          source
            .chainOf(channel)
            .slice(0, 1)
            .map((head) => head.name),
      );
  }

  /** Adds each installed bundle, and all that it can reach by upgrades in its extension's channels. */
  async addInstalled(): Promise<void> {
    for (const { metadata, spec, status } of await this.catalog.listExtensions()) {
      const installed = status?.install?.bundle;
      const origin = status?.revisions?.at(-1)?.catalog ?? this.catalog.name;
      const { packageName, channels: named = [] } = spec.source.catalog;
      if (!installed) continue;
      const source = origin === this.catalog.name ? await this.catalog.readPackage(packageName) : undefined;
      if (!source) {
        tell(
          `the extension ${metadata.name} is passed over, because it is not from the catalog ${this.catalog.name}`,
          "note",
        );
        continue;
      }
      const channels = [...source.channels].filter(
        ([channel]) => named.length === 0 || named.includes(channel),
      );
      const reached = new Map([[installed.name, installed.version]]);
      for (const [from, version] of reached) {
        const parsed = parseStrictVersion(version);
        for (const next of channels.flatMap(([, members]) => members))
          if (next.replaces === from || next.skips.includes(from) || isInSkipRange(next, parsed))
            reached.set(next.name, source.versionOf(next.name).version);
      }
      if (reached.size === 1 && !source.bundles.has(installed.name))
        tell(
          `the catalog has neither ${installed.name}, which ${metadata.name} runs, nor an upgrade from it`,
          "warning",
        );
      for (const [channel] of channels) this.#want(source, channel, [...reached.keys()]);
    }
  }

  /** Meeting one requirement may bring in further bundles, which have their own. */
  async addDependencies(): Promise<void> {
    const seen = new Set<string>();
    for (let count = -1; count < seen.size; ) {
      count = seen.size;
      for (const source of this.#wanted.keys())
        for (const bundle of this.#keptBundles(source)) {
          if (seen.has(`${source.name} ${bundle}`)) continue;
          seen.add(`${source.name} ${bundle}`);
          const of = (type: string): Fields[] => source.propertiesOf(bundle, type);
          for (const value of of("olm.package.required")) await this.#requirePackage(bundle, value);
          for (const value of of("olm.gvk.required")) await this.#requireApi(bundle, value);
          for (const value of of("olm.constraint")) await this.#requireConstraint(bundle, value);
        }
    }
  }

  filter(defaults: Map<string, string>): CatalogPackage[] {
    if (this.#wanted.size === 0) throw new Error(`nothing in the catalog ${this.catalog.name} is selected`);
    for (const name of defaults.keys())
      if (![...this.#wanted.keys()].some((source) => source.name === name))
        throw new Error(`--default-channel: the package ${name} is not copied`);
    const packages = [...this.#wanted].map(([source, wanted]) => {
      const kept = this.#kept(source);
      const defaultChannel = defaults.get(source.name) ?? source.defaultChannel;
      if (!kept.has(defaultChannel))
        throw new Error(
          `the default channel ${defaultChannel} of ${source.name} is not copied; pass --default-channel ${source.name}=CHANNEL with one of ${[...kept.keys()].join(", ")}`,
        );
      for (const [channel, names] of kept) {
        const extra = [...names].filter((name) => !wanted.get(channel)?.has(name));
        if (extra.length > 0)
          tell(
            `the channel ${channel} of ${source.name} also keeps ${extra.join(", ")}, or it would be split`,
            "warning",
          );
      }
      const filtered = source.filter(kept, defaultChannel);
      const [problem] = filtered.findProblems();
      if (problem) throw new Error(`the filtered catalog would not be valid: ${problem}`);
      return filtered;
    });
    return packages.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Bundles that the channel does not list are ignored. */
  #want(source: CatalogPackage, channel: string, bundles: string[]): void {
    const listed = bundles.filter((bundle) =>
      source.channels.get(channel)?.some(({ name }) => name === bundle),
    );
    if (listed.length === 0) return;
    const wanted: Kept = this.#wanted.get(source) ?? new Map();
    this.#wanted.set(source, wanted.set(channel, new Set([...(wanted.get(channel) ?? []), ...listed])));
  }

  #kept(source: CatalogPackage): Kept {
    const covered = [...(this.#wanted.get(source) ?? [])].map(
      ([channel, wanted]) => [channel, coverBundles(source, channel, wanted)] as const,
    );
    return new Map(covered.filter(([, names]) => names.size > 0));
  }

  #keptBundles(source: CatalogPackage): string[] {
    return [...this.#kept(source).values()].flatMap((names) => [...names]);
  }

  async #requirePackage(bundle: string, value: Fields): Promise<void> {
    const [name, range] = [value.text("packageName") || value.text("name"), value.text("versionRange")];
    const source = await this.catalog.readPackage(name);
    let allows: (version: Version) => boolean;
    try {
      allows = range ? parseSkipRange(range) : () => true;
    } catch (error) {
      return tell(`${bundle} needs the package ${name}, with an ${messageOf(error)}`, "warning");
    }
    this.#meet(
      bundle,
      `the package ${name} ${range}`.trim(),
      new Map(source && [[source, bundlesInRange(source, allows)]]),
    );
  }

  async #requireApi(bundle: string, value: Fields): Promise<void> {
    const api = { group: value.text("group"), version: value.text("version"), kind: value.text("kind") };
    const candidates: Candidates = new Map();
    for (const provider of await this.catalog.findProviders(api)) {
      const source = await this.catalog.readPackage(provider.package);
      if (source) candidates.set(source, [...(candidates.get(source) ?? []), provider.bundle]);
    }
    this.#meet(bundle, `the API ${api.kind} in ${api.group}/${api.version}`, candidates);
  }

  async #requireConstraint(bundle: string, value: Fields): Promise<void> {
    if (value.get("package")) return this.#requirePackage(bundle, value.object("package"));
    if (value.get("gvk")) return this.#requireApi(bundle, value.object("gvk"));
    if (value.get("any") || value.get("cel"))
      tell(`${bundle} has a constraint that leaves a choice; add what meets it with --package`, "warning");
    for (const part of value.object("all").objects("constraints"))
      await this.#requireConstraint(bundle, part);
  }

  /** Unless a kept bundle meets the requirement, adds the newest one that does, from a default channel if possible. */
  #meet(bundle: string, requirement: string, candidates: Candidates): void {
    const isMet = [...candidates].some(([source, bundles]) =>
      this.#keptBundles(source).some((one) => bundles.includes(one)),
    );
    if (isMet) return;
    const options = [...candidates].flatMap(([source, bundles]) =>
      source
        .newestFirst(bundles)
        .flatMap((name) =>
          [...source.channels]
            .filter(([, members]) => members.some((member) => member.name === name))
            .map(([channel]) => ({ source, channel, name })),
        ),
    );
    const choice = options.find(({ source, channel }) => channel === source.defaultChannel) ?? options[0];
    if (!choice) return tell(`${bundle} needs ${requirement}, which the catalog does not offer`, "warning");
    tell(`${bundle} needs ${requirement}, so ${choice.name} is copied too`, "note");
    this.#want(choice.source, choice.channel, [choice.name]);
  }
}

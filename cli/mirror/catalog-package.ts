// A package is held as its documents' lines, so that those which are not edited keep every byte.
import { readProperties } from "../../artifacts/formats/fbc/csv.ts";
import { Fields } from "../../artifacts/formats/fbc/fields.ts";
import { findProblems } from "../../artifacts/formats/fbc/indexer.ts";
import { findHeads, type Member, readMembers } from "../../artifacts/formats/fbc/model.ts";
import type { JsonObject } from "../../lib/json/object.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { type BundleVersion, compareBundleVersions } from "../../lib/versions/release.ts";

/** This maps each channel to the names of the bundles that are kept in it. */
export type Kept = Map<string, Set<string>>;

export class CatalogPackage {
  readonly channels = new Map<string, Member[]>();
  readonly bundles = new Map<string, Fields>();
  readonly defaultChannel: string;
  readonly #documents: Fields[];

  constructor(
    readonly name: string,
    readonly lines: string[],
  ) {
    this.#documents = lines.map((line) => new Fields(JSON.parse(line)));
    const ofSchema = (schema: string): Fields[] =>
      this.#documents.filter((one) => one.text("schema") === schema);
    this.defaultChannel = ofSchema("olm.package")[0]?.text("defaultChannel") ?? "";
    for (const channel of ofSchema("olm.channel"))
      this.channels.set(channel.text("name"), readMembers(channel));
    for (const bundle of ofSchema("olm.bundle")) this.bundles.set(bundle.text("name"), bundle);
  }

  propertiesOf(bundle: string, type: string): Fields[] {
    return readProperties(this.bundles.get(bundle) ?? new Fields({}))(type);
  }

  versionOf(bundle: string): BundleVersion {
    const [identity] = this.propertiesOf(bundle, "olm.package");
    return { version: identity?.text("version") ?? "", release: identity?.text("release") };
  }

  newestFirst(bundles: Iterable<string>): string[] {
    const versioned = [...bundles].map((name) => ({ name, ...this.versionOf(name) }));
    return versioned.sort((a, b) => compareBundleVersions(b, a)).map(({ name }) => name);
  }

  /** Returns a channel's head, then what that replaces, and so on. Of several heads, the newest counts. */
  chainOf(channel: string): Member[] {
    const members = this.channels.get(channel) ?? [];
    const byName = new Map(members.map((member) => [member.name, member]));
    const chain = new Set<Member>();
    let member = byName.get(this.newestFirst(findHeads(members))[0] ?? "");
    for (; member && !chain.has(member); member = byName.get(member.replaces)) chain.add(member);
    return [...chain];
  }

  /** Returns the package with only the kept entries, whose edges stay as they are. */
  filter(kept: Kept, defaultChannel: string): CatalogPackage {
    const bundles = new Set([...kept.values()].flatMap((names) => [...names]));
    const isKept = (schema: string, name: string): boolean =>
      schema === "olm.channel" ? !!kept.get(name)?.size : schema !== "olm.bundle" || bundles.has(name);
    const lines = this.#documents.flatMap((document, index) => {
      const [schema, name] = [document.text("schema"), document.text("name")];
      const edit = (fields: JsonObject): string => stringifySorted({ ...document.raw, ...fields });
      const withEntries = (test: (entry: Fields) => boolean | undefined): string[] => {
        const entries = document.objects("entries").filter(test);
        return entries.length > 0 ? [edit({ entries: entries.map(({ raw }) => raw) })] : [];
      };
      if (!isKept(schema, name)) return [];
      if (schema === "olm.package") return edit({ defaultChannel });
      if (schema === "olm.channel") return withEntries((entry) => kept.get(name)?.has(entry.text("name")));
      if (schema !== "olm.deprecations") return this.lines[index] ?? [];
      return withEntries((entry) =>
        isKept(entry.object("reference").text("schema"), entry.object("reference").text("name")),
      );
    });
    return new CatalogPackage(this.name, lines);
  }

  /** Lists the breaches of the `opm validate` rules. */
  findProblems(): string[] {
    return findProblems(this.#documents.map(({ raw }) => raw));
  }
}

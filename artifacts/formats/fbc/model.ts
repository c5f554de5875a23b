// These are the parts of each schema that the index and the validation rules need, as they were written.
import type { Api, DocumentLocation } from "./catalog-index.ts";
import { readCsv, readProperties } from "./csv.ts";
import type { Fields } from "./fields.ts";

export interface Declaration {
  defaultChannel: string;
  location: DocumentLocation;
}

export interface Member {
  name: string;
  replaces: string;
  skips: string[];
  skipRange: string;
}

export interface Bundle {
  /** Each identity is an `olm.package` property. A valid bundle has one. */
  identities: { packageName: string; version: string; release: string }[];
  image: string;
  hasEmbeddedObjects: boolean;
  installModes: string[];
  providedAPIs: Api[];
  requiredAPIs: Api[];
  requiredPackages: { packageName: string; versionRange: string }[];
  relatedImages: { name: string; image: string }[];
  location: DocumentLocation;
}

export interface DeprecationEntry {
  schema: string;
  name: string;
  message: string;
}

/** A Package gathers every document that names it, even if none declares it. */
export interface Package {
  name: string;
  declaration?: Declaration;
  channels: Map<string, Member[]>;
  bundles: Map<string, Bundle>;
  deprecations?: DeprecationEntry[];
}

export function readMembers(channel: Fields): Member[] {
  return channel.objects("entries").map((entry) => ({
    name: entry.text("name"),
    replaces: entry.text("replaces"),
    skips: entry.texts("skips"),
    skipRange: entry.text("skipRange"),
  }));
}

export function readBundle(bundle: Fields, location: DocumentLocation): Bundle {
  const properties = readProperties(bundle);
  return {
    identities: properties("olm.package").map((value) => ({
      packageName: value.text("packageName"),
      version: value.text("version"),
      release: value.text("release"),
    })),
    image: bundle.text("image"),
    hasEmbeddedObjects: properties("olm.bundle.object").length > 0,
    installModes: readCsv(properties)
      .spec.objects("installModes")
      .filter((mode) => mode.isTrue("supported"))
      .map((mode) => mode.text("type")),
    providedAPIs: properties("olm.gvk").map(readApi),
    requiredAPIs: properties("olm.gvk.required").map(readApi),
    requiredPackages: properties("olm.package.required").map((value) => ({
      packageName: value.text("packageName"),
      versionRange: value.text("versionRange"),
    })),
    relatedImages: bundle
      .objects("relatedImages")
      .map((related) => ({ name: related.text("name"), image: related.text("image") })),
    location,
  };
}

function readApi(value: Fields): Api {
  return { group: value.text("group"), version: value.text("version"), kind: value.text("kind") };
}

export function readDeprecations(deprecations: Fields): DeprecationEntry[] {
  return deprecations.objects("entries").map((entry) => {
    const reference = entry.object("reference");
    return { schema: reference.text("schema"), name: reference.text("name"), message: entry.text("message") };
  });
}

/** Returns the names of the members that no other replaces or skips. A valid channel has one. */
export function findHeads(members: Member[]): string[] {
  const superseded = new Set(members.flatMap((member) => [member.replaces, ...member.skips]));
  return [...new Set(members.map((member) => member.name))].filter(
    (name) => name !== "" && !superseded.has(name),
  );
}

export function firstByKey<T>(items: T[], keyOf: (item: T) => string): Map<string, T> {
  const first = new Map<string, T>();
  for (const item of items) {
    const key = keyOf(item);
    if (!first.has(key)) first.set(key, item);
  }
  return first;
}

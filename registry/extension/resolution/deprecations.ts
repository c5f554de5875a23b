import type { BundleRecord } from "../annotations.ts";
import type { CatalogFilter } from "../extension-spec.ts";
import { findListed, type PackageInCatalogs } from "./packages.ts";

/** Each subject has the catalog's deprecation messages, or undefined if no catalog knows the subject. */
export type Deprecations = Record<"package" | "channel" | "bundle", string[] | undefined>;

type Named = Pick<BundleRecord, "name" | "catalog">;

/** The package and its channels are looked up in the catalog that `chosen` is from. */
export function findDeprecations(
  catalogs: PackageInCatalogs,
  { channels = [] }: CatalogFilter,
  bundle?: Named,
  chosen = bundle,
): Deprecations {
  const source =
    (chosen && findListed(catalogs, chosen)?.source) ??
    catalogs.served.find(({ bundles }) => bundles.length > 0);
  const listMessages = (entries: ({ deprecation?: { message: string } } | undefined)[]): string[] =>
    entries.flatMap((entry) => (entry?.deprecation ? [entry.deprecation.message] : []));
  return {
    package: source && listMessages([source.package]),
    channel:
      source &&
      listMessages(
        source.channels.filter(({ channel }) => channels.length === 0 || channels.includes(channel)),
      ),
    bundle: source && bundle && listMessages([findListed(catalogs, bundle)?.entry]),
  };
}

export const allMessages = (deprecations: Deprecations): string[] =>
  Object.values(deprecations).flatMap((messages) => messages ?? []);

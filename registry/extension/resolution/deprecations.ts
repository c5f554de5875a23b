import type { CatalogFilter } from "../extension-spec.ts";
import type { BundleRecord } from "../labels.ts";
import { findListed, type PackageInCatalogs } from "./packages.ts";

/** What the catalog says, by subject. Undefined where no catalog knows the subject. */
export type Deprecations = Record<"package" | "channel" | "bundle", string[] | undefined>;

type Named = Pick<BundleRecord, "name" | "catalog">;

/** The package and its channels are looked up in the catalog that `chosen` is from. */
export function deprecationsOf(
  offers: PackageInCatalogs,
  { channels = [] }: CatalogFilter,
  bundle?: Named,
  chosen = bundle,
): Deprecations {
  const offer =
    (chosen && findListed(offers, chosen)?.offer) ?? offers.served.find(({ bundles }) => bundles.length > 0);
  const messagesOf = (entries: ({ deprecation?: { message: string } } | undefined)[]): string[] =>
    entries.flatMap((entry) => (entry?.deprecation ? [entry.deprecation.message] : []));
  return {
    package: offer && messagesOf([offer.package]),
    channel:
      offer &&
      messagesOf(offer.channels.filter(({ channel }) => channels.length === 0 || channels.includes(channel))),
    bundle: offer && bundle && messagesOf([findListed(offers, bundle)?.entry]),
  };
}

export const allMessages = (deprecations: Deprecations): string[] =>
  Object.values(deprecations).flatMap((messages) => messages ?? []);

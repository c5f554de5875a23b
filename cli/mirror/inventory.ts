import type { RepositoryName } from "../../artifacts/formats/oci/reference.ts";

/** A root is a manifest that is copied with all that it contains. It keeps the name that it has at its source. */
export interface Root extends RepositoryName {
  digest: string;
  tag?: string;
}

/** An inventory says all that there is to copy. It is plain data, because a folder carries it to the other site. */
export interface Inventory {
  catalog: { name: string; labels?: Record<string, string>; priority?: number };
  packages: {
    name: string;
    /** These are the package's filtered documents. */
    lines: string[];
    /** Each bundle lists the images that it names, as it spells them. */
    bundles: { name: string; images: string[] }[];
  }[];
  /** An image's first root is the image itself. The others are its signatures and referrers. */
  images: { reference: string; roots: Root[] }[];
}

/** Source hosts stay apart, each in a path segment. A segment cannot hold the colon of a port, nor brackets. */
export function hostSegment(registry: string): string {
  // A rule for a host also covers its default port, so both must have one path.
  return registry
    .replace(/:443$/, "")
    .replace(/^\[(.*)\]/, (_, address: string) => `ipv6-${Buffer.from(address).toString("hex")}`)
    .replace(":", "_");
}

export function pathOf({ registry, repository }: RepositoryName): string {
  return `${hostSegment(registry)}/${repository}`;
}

/** Registries may collect a manifest that has no tag. This form is not that of the referrers tag. */
export function tagForDigest(digest: string): string {
  return `digest-${digest.replace(/^\w+:/, "").slice(0, 64)}`;
}

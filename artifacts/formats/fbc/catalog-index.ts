// The index holds what is known about a catalog without reading its documents. It is plain JSON.

export interface Api {
  group: string;
  version: string;
  kind: string;
}

export interface Deprecation {
  message: string;
}

export interface PackageEntry {
  package: string;
  displayName?: string;
  description?: string;
  provider?: string;
  keywords?: string[];
  defaultChannel?: string;
  /** The latest version is that of the default channel's head. */
  latestVersion?: string;
  channels?: { name: string; head?: string; version?: string }[];
  providedAPIs?: Api[];
  deprecation?: Deprecation;
}

/** A ChannelMember is a bundle's entry in a channel, with the bundles that may upgrade to it. */
export interface ChannelMember {
  name: string;
  version?: string;
  replaces?: string;
  skips?: string[];
  skipRange?: string;
}

export interface ChannelEntry {
  package: string;
  channel: string;
  head?: string;
  entries?: ChannelMember[];
  deprecation?: Deprecation;
}

export interface BundleEntry {
  package: string;
  bundle: string;
  /** The version is kept as written, so it may be invalid or empty. */
  version: string;
  release?: string;
  image?: string;
  channels?: string[];
  installModes?: string[];
  providedAPIs?: Api[];
  requiredAPIs?: Api[];
  requiredPackages?: { packageName: string; versionRange: string }[];
  relatedImages?: { name?: string; image: string }[];
  deprecation?: Deprecation;
}

/** A location is a document's byte range in the `all` stream, with its newline. An absent key is "". */
export type DocumentLocation = [
  schema: string,
  packageName: string,
  name: string,
  offset: number,
  length: number,
];

export interface CatalogIndex {
  summary: { packages: number; channels: number; bundles: number };
  /** The problems are the first breaches of the `opm validate` rules. */
  problems: string[];
  /** The documents are in the order of the stream. */
  documents: DocumentLocation[];
  /** Packages, channels and bundles are sorted by package, then name. */
  packages: PackageEntry[];
  channels: ChannelEntry[];
  bundles: BundleEntry[];
  /** The search text of a package is its long descriptions in lower case. */
  searchText: Record<string, string>;
}

// What is known about a catalog without reading its documents. All of it is plain JSON.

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
  /** The version of the default channel's head. */
  latestVersion?: string;
  channels?: { name: string; head?: string; version?: string }[];
  providedAPIs?: Api[];
  deprecation?: Deprecation;
}

/** A bundle's place in a channel, with the bundles that may upgrade to it. */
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
  /** As written, so it need not be valid; "" if the bundle gives none. */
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

/** Where a document lies in the `all` stream, in bytes, its newline included. An absent key is "". */
export type DocumentLocation = [
  schema: string,
  packageName: string,
  name: string,
  offset: number,
  length: number,
];

export interface CatalogIndex {
  summary: { packages: number; channels: number; bundles: number };
  /** The first breaches of the `opm validate` rules. */
  problems: string[];
  /** In the order of the stream. */
  documents: DocumentLocation[];
  /** These three are sorted by package, then name. */
  packages: PackageEntry[];
  channels: ChannelEntry[];
  bundles: BundleEntry[];
  /** For each of `packages`, its long descriptions in lower case. */
  searchText: Record<string, string>;
}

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

/** Names the package that a document belongs to. Documents of other schemas count too. */
export function findPackageName([schema, owner, name]: [string, string, string, ...number[]]): string {
  return schema === "olm.package" ? name : owner;
}

export interface CatalogReport {
  summary: { packages: number; channels: number; bundles: number };
  /** The problems are the first breaches of the `opm validate` rules. */
  problems: string[];
}

/** A PackageReport is one package's part of a CatalogReport. */
export interface PackageReport extends CatalogReport {
  /** Each of these concerns one document, which it names by its position among the package's own. */
  documentProblems: [position: number, problem: string][];
}

export interface PackageIndex {
  /** The package "" holds the documents that name no package. */
  name: string;
  report: PackageReport;
  /** Some bundle of the package provides each of these. */
  providedAPIs: Api[];
  /** The documents are in the order of the stream. */
  documents: DocumentLocation[];
  /** This list has one entry, or none if no document declares the package. */
  packages: PackageEntry[];
  /** The channels are sorted by name. */
  channels: ChannelEntry[];
  /** The bundles are ordered newest first. */
  bundles: BundleEntry[];
  /** The search text of a declared package is its long descriptions in lower case. */
  searchText: string[];
}

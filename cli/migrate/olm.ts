// A migration sees either generation of OLM through these interfaces. The folders v0 and v1 implement them.
import type { Location } from "../../cluster/resource-mapper.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import type { CertificateProvider } from "../../registry/extension/render/target.ts";
import type { Manifest } from "../../registry/objectdeployment/manifest.ts";
import type { Connection } from "../connection.ts";
import type { Peers } from "../convert/draft.ts";
import type { Dependent, OlmObject } from "./dependents.ts";

export interface Olm {
  name: string;
  /** A cluster has this OLM if it serves this version. */
  apiVersion: string;
  /** These are the names of its controllers' deployments and leases. */
  controllers: { deployments: string[]; leases: string[] };
  read(connection: Connection): Promise<OlmState>;
}

export interface OlmCatalog extends OlmObject<unknown> {
  /** Chandler's copy has this name. */
  name: string;
  peers?: Peers;
}

export interface OlmState {
  catalogs: OlmCatalog[];
  installations: Installation[];
  /** These titles name what is no installation, and would stay with OLM. */
  staying: string[];
  unsearched: string[];
  /** Releases whatever is no installation, and then searches for what OLM still owns. */
  finish(): Promise<Remainder>;
}

export interface Remainder {
  /** Each object that would be deleted with OLM has one owner here. */
  owners: { kind: string; name: string }[];
  unsearched: string[];
}

export interface InstalledBundle {
  name: string;
  version: string;
  image?: string;
}

/** A PlannedObject is an object of an extension's plan, with what the cluster has under its name. */
export interface PlannedObject {
  manifest: Manifest;
  location?: Location;
  live?: Manifest;
}

export interface Findings {
  /** Each problem stops the migration. */
  problems: string[];
  warnings: string[];
}

/** An installation is an operator of OLM's, and becomes the extension of this name. */
export interface Installation {
  readonly name: string;
  /** The title names OLM's own object. */
  readonly title: string;
  /** The summary says in a few words what is adopted. */
  readonly summary: string;
  readonly dependents: Dependent[];
  /** An earlier run has finished with a migrated installation. */
  readonly isMigrated: boolean;
  /** OLM v0 has installed whatever the bundle requires. */
  readonly hasProviders?: boolean;
  /** Chandler must use this provider of webhook certificates. */
  readonly certificates: CertificateProvider | undefined;
  /** Returns no bundle if OLM never began to install. Throws if the operator cannot be taken over as it is. */
  convert(others: Installation[]): Promise<{ manifest: ClusterExtension; bundle?: InstalledBundle }>;
  /** Fills in what only Chandler's catalogs can tell. */
  complete?(manifest: ClusterExtension): Promise<void>;
  checkObject(object: PlannedObject, findings: Findings): Promise<void>;
  /** Readies the live objects, so that their adoption disturbs nothing. */
  prepare?(objects: PlannedObject[]): Promise<void>;
  /** Takes the objects from OLM. The bundle does not hold those that are `unused`. */
  release(unused: Dependent[]): Promise<void>;
  /** Marks OLM's own objects as migrated. */
  retire(): Promise<void>;
}

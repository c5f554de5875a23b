// These types describe component descriptors in schema v2, and the graph they form. All are plain JSON.
import type { RepositoryLocation } from "./repository-spec.ts";

/** Fields that Chandler does not know are kept, because users get whole descriptors back. */
interface Extensible {
  [field: string]: unknown;
}

export interface Digest {
  hashAlgorithm: string;
  normalisationAlgorithm: string;
  value: string;
}

export interface Label extends Extensible {
  name: string;
  value?: unknown;
  version?: string;
  signing?: boolean;
}

export interface Access extends Extensible {
  type: string;
}

/** An Element is what resources, sources and references share. Names alone may repeat. */
export interface Element extends Extensible {
  name: string;
  version?: string;
  extraIdentity?: Record<string, string>;
  labels?: Label[];
}

export interface Source extends Element {
  type?: string;
  access?: Access;
}

export interface Resource extends Source {
  version: string;
  type: string;
  relation?: string;
  digest?: Digest;
}

export interface Reference extends Element {
  version: string;
  componentName: string;
  digest?: Digest;
}

export interface Component extends Extensible {
  name: string;
  version: string;
  /** The provider is a name, or the JSON text of `{name, labels}`. */
  provider: string;
  labels?: Label[];
  creationTime?: string;
  repositoryContexts: unknown[];
  resources: Resource[];
  sources: Source[];
  componentReferences: Reference[];
}

export interface Signature extends Extensible {
  name: string;
  digest: Digest;
  signature: { algorithm: string; mediaType: string; value: string; issuer?: string };
}

export interface NestedDigest extends Extensible {
  name: string;
  version: string;
  digest?: Digest;
  resourceDigests?: (Element & { digest?: Digest })[];
}

export interface Descriptor extends Extensible {
  /** `configuredSchemaVersion` names the original schema if that is not v2. Normalisation v1 depends on it. */
  meta: { schemaVersion: "v2"; configuredSchemaVersion?: string };
  component: Component;
  signatures?: Signature[];
  nestedDigests?: NestedDigest[];
}

export interface GraphNode {
  repository: RepositoryLocation;
  /** The version's tag pointed to this digest. */
  manifestDigest: string;
  /** The descriptor's size as JSON counts towards the limit on a graph. */
  bytes: number;
  descriptor: Descriptor;
}

export interface UnresolvedComponent {
  name: string;
  version: string;
  /** Only a scan gives a reason, for a version that it has found but refuses. */
  reason?: string;
  message: string;
}

export interface ResolvedGraph {
  /** The nodes are breadth first from the root, in the order of the references. Each occurs once. */
  nodes: GraphNode[];
  rootDigest: Digest;
  unresolved: UnresolvedComponent[];
}

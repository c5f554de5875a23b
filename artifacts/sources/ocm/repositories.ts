import { type FetchedManifest, NotFoundError } from "../../formats/oci/manifest.ts";
import {
  parseRepositorySpec,
  type RepositoryLocation,
  versionTag,
} from "../../formats/ocm/repository-spec.ts";
import type { GraphNode } from "../../formats/ocm/types.ts";
import type { SourceAccess } from "../oci/access.ts";
import { OciClient } from "../oci/client.ts";
import { openArchive } from "./archive-store.ts";
import { findDescriptorLayer, readDescriptor } from "./component-reader.ts";
import { wrapErrors } from "./resolve-error.ts";
import { type ComponentStore, registryStore } from "./store.ts";

export interface RepositoryEnvironment {
  access: SourceAccess;
  sourceRoot?: string;
  signal: AbortSignal;
  /** Decides when a descriptor of this size is read, and returns the node that the graph keeps for it. */
  intake?(this: void, size: number, read: () => Promise<GraphNode>): Promise<GraphNode>;
}

export interface Address {
  repository: RepositoryLocation;
  name: string;
  version: string;
  /** The version was read from a tag, which is ambiguous: `1.0.0-a+b` and `1.0.0-a.build-b` share one. */
  listed?: boolean;
}

/** Repositories opens each repository that one job reads once, when it is first needed. */
export class Repositories {
  readonly #sourceRoot: string | undefined;
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;
  readonly #intake: Required<RepositoryEnvironment>["intake"];
  readonly #client: OciClient;
  readonly #stores = new Map<string, Promise<ComponentStore>>();

  constructor({ access, sourceRoot, signal, intake = (_, read) => read() }: RepositoryEnvironment) {
    this.#intake = intake;
    this.#sourceRoot = sourceRoot;
    this.#signal = AbortSignal.any([signal, this.#closing.signal]);
    this.#client = new OciClient(access, this.#signal);
  }

  open(location: RepositoryLocation): Promise<ComponentStore> {
    const store =
      this.#stores.get(location.key) ??
      wrapErrors("GetRepositoryFailed", `cannot open ${location.key}`, () =>
        location.type === "OCI"
          ? registryStore(location, this.#client)
          : openArchive(location, this.#sourceRoot, this.#signal),
      );
    this.#stores.set(location.key, store);
    return store;
  }

  /**
   * Returns undefined only when the tag does not exist: a version with a missing blob is broken, not absent.
   * `known` is returned as it is when the tag still points to its manifest.
   */
  async fetch(
    { repository, name, version, listed }: Address,
    known?: GraphNode,
  ): Promise<GraphNode | undefined> {
    const store = await this.open(repository);
    let tagged: FetchedManifest;
    try {
      tagged = await store.manifestByTag(name, versionTag(version));
    } catch (error) {
      if (error instanceof NotFoundError) return undefined;
      throw error;
    }
    if (known?.manifestDigest === tagged.digest) return known;
    return this.#read(repository, name, tagged, (own) =>
      listed ? versionTag(own) === versionTag(version) : own === version,
    );
  }

  /** The node may be of any version of the component. */
  async fetchByDigest(repository: RepositoryLocation, name: string, digest: string): Promise<GraphNode> {
    const store = await this.open(repository);
    return this.#read(repository, name, await store.manifest(name, { digest }), () => true);
  }

  async #read(
    repository: RepositoryLocation,
    name: string,
    tagged: FetchedManifest,
    isWanted: (version: string) => boolean,
  ): Promise<GraphNode> {
    const store = await this.open(repository);
    const layer = await findDescriptorLayer(store, name, tagged.manifest);
    return this.#intake(layer.size, async () => {
      const descriptor = await readDescriptor(store, name, layer);
      const { component } = descriptor;
      if (component.name !== name || !isWanted(component.version)) {
        throw new Error(`its tag holds the descriptor of ${component.name}:${component.version}`);
      }
      const bytes = Buffer.byteLength(JSON.stringify(descriptor));
      return { repository, manifestDigest: tagged.digest, bytes, descriptor };
    });
  }

  /** Closing also aborts the reads that are under way. */
  async close(): Promise<void> {
    this.#closing.abort();
    await this.#client.close();
  }
}

export async function withRepositories<T>(
  environment: RepositoryEnvironment,
  job: (repositories: Repositories) => Promise<T>,
): Promise<T> {
  const repositories = new Repositories(environment);
  try {
    return await job(repositories);
  } catch (error) {
    environment.signal.throwIfAborted();
    throw error;
  } finally {
    await repositories.close();
  }
}

export function locate(spec: unknown): Promise<RepositoryLocation> {
  return wrapErrors("GetRepositoryFailed", "invalid repository", () => parseRepositorySpec(spec));
}

/** Fails with a ReasonError unless the registry answers, or the archive's index can be read. */
export async function checkRepository(spec: unknown, environment: RepositoryEnvironment): Promise<void> {
  const location = await locate(spec);
  await withRepositories(environment, async (repositories) => {
    const store = await repositories.open(location);
    await wrapErrors("GetRepositoryFailed", `cannot reach ${location.key}`, () => store.check());
  });
}

// A scan finds the newest versions of some components from a repository's tags. It follows no references.

import { inParallel } from "../../../lib/async/in-parallel.ts";
import { RetryLaterError } from "../../../lib/async/retry.ts";
import { yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import { messageOf } from "../../../lib/errors/message.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { matchesGlob } from "../../../lib/text/glob.ts";
import { parseConstraint } from "../../../lib/versions/constraint.ts";
import type { Version } from "../../../lib/versions/version.ts";
import { listCandidates } from "../../formats/ocm/choose-version.ts";
import { type RepositoryLocation, versionTag } from "../../formats/ocm/repository-spec.ts";
import type { Verification } from "../../formats/ocm/signature.ts";
import type { GraphNode, UnresolvedComponent } from "../../formats/ocm/types.ts";
import { locate, type Repositories, type RepositoryEnvironment, withRepositories } from "./repositories.ts";
import { verifyRoot } from "./resolve.ts";
import type { ComponentStore } from "./store.ts";

const maxScannedVersions = 10_000;
const maxScannedComponents = 2000;

export interface ScanRequest {
  repositorySpec: unknown;
  /** Each entry is a name, or a glob in which `*` stands for any text. */
  components: string[];
  semver: string;
  limit: number;
  verify: Verification[];
}

export interface ScanEnvironment extends RepositoryEnvironment {
  /** Returns the node of an earlier result that has this manifest, which saves fetching it again. */
  held(repositoryKey: string, name: string, manifestDigest: string): Promise<GraphNode | undefined>;
  /** Returns the nodes that the last scan had for a component. */
  heldBefore(repositoryKey: string, name: string): Promise<GraphNode[]>;
}

export interface Scanned {
  /** A node that `unresolved` names is here only so that the next scan need not fetch it. */
  nodes: GraphNode[];
  /** An entry without a version stands for all versions of its component. */
  unresolved: UnresolvedComponent[];
  /** The registry has asked to be left alone for this long. */
  waitMs?: number;
}

/** Fails unless at least one component has tags. Any other failure affects only its component or version. */
export async function scanRepository(request: ScanRequest, environment: ScanEnvironment): Promise<Scanned> {
  const location = await locate(request.repositorySpec);
  return withRepositories(environment, async (repositories) => {
    const store = await repositories.open(location);
    return new Scan(request, environment, { location, repositories, store }).run();
  });
}

interface Source {
  location: RepositoryLocation;
  repositories: Repositories;
  store: ComponentStore;
}

class Scan {
  readonly #request: ScanRequest;
  readonly #environment: ScanEnvironment;
  readonly #source: Source;
  readonly #isInRange: (version: Version) => boolean;
  #versionCount = 0;
  #refusal: RetryLaterError | undefined;

  constructor(request: ScanRequest, environment: ScanEnvironment, source: Source) {
    this.#request = request;
    this.#environment = environment;
    this.#source = source;
    this.#isInRange = parseConstraint(request.semver);
  }

  async run(): Promise<Scanned> {
    const parts = await inParallel(await this.#listComponents(), (name) => this.#scanComponent(name));
    const unresolved = parts.flatMap((part) => part.unresolved);
    if (unresolved.filter(({ version }) => !version).length === parts.length)
      throw this.#refusal ?? new ReasonError("CheckVersionFailed", unresolved[0]?.message ?? "");
    return { nodes: parts.flatMap((part) => part.nodes), unresolved, waitMs: this.#refusal?.waitMs };
  }

  async #listComponents(): Promise<string[]> {
    const { location } = this.#source;
    const globs = this.#request.components.filter((entry) => entry.includes("*"));
    const names = new Set(this.#request.components.filter((entry) => !globs.includes(entry)));
    const listed = globs.length > 0 ? await this.#listAll() : [];
    for (const name of listed) {
      if (globs.some((glob) => matchesGlob(glob, name))) names.add(name);
      await yieldToEventLoop();
    }
    if (names.size > maxScannedComponents) throw tooMany(`${maxScannedComponents} components`);
    if (names.size > 0) return [...names].sort();
    const message = `none of the ${listed.length} components in ${location.key} matches ${globs.join(", ")}; check the globs, and the Repository's subPath`;
    throw new ReasonError("CheckVersionFailed", message);
  }

  async #listAll(): Promise<string[]> {
    const { location, store } = this.#source;
    try {
      return await store.components();
    } catch (error) {
      if (error instanceof RetryLaterError) throw error;
      const message = `cannot list the components in ${location.key}: ${messageOf(error)}; only a glob needs that list`;
      throw new ReasonError("CheckVersionFailed", message);
    }
  }

  async #scanComponent(name: string): Promise<Scanned> {
    const { location, store } = this.#source;
    const scanned: Scanned = { nodes: [], unresolved: [] };
    let tags: string[] = [];
    const message = await this.#attempt(`component ${name} in ${location.key}`, async () => {
      tags = await store.tags(name);
      if (tags.length === 0) throw new Error("it has no tags");
    });
    if (message) scanned.unresolved.push({ name, version: "", message });

    const waiting = listCandidates(tags).filter(({ version }) => this.#isInRange(version));
    const reads = new Map<string, Promise<GraphNode>>();
    // A tag that proves to be an alias leaves room for the next one.
    for (let room = this.#request.limit; room > 0 && waiting.length > 0; ) {
      const batch = waiting.splice(0, room);
      if ((this.#versionCount += batch.length) > maxScannedVersions)
        throw tooMany(`${maxScannedVersions} versions`);
      for (const { node, problem } of await inParallel(batch, ({ text }) =>
        this.#scanTag(name, text, reads),
      )) {
        if (node) scanned.nodes.push(node);
        if (problem) scanned.unresolved.push(problem);
        if (node || problem) room--;
      }
    }
    await this.#keepUnreachable(name, scanned);
    return scanned;
  }

  /** Returns neither a node nor a problem for an alias, such as the tag `1.2` on the version 1.2.3. */
  async #scanTag(
    name: string,
    listed: string,
    reads: Map<string, Promise<GraphNode>>,
  ): Promise<{ node?: GraphNode; problem?: UnresolvedComponent }> {
    const tag = versionTag(listed);
    let node: GraphNode | undefined;
    const message = await this.#attempt(`component ${name}:${listed}`, async () => {
      const digest = await this.#source.store.digestOfTag(name, tag);
      if (!reads.has(digest)) reads.set(digest, this.#read(name, digest));
      node = await reads.get(digest);
    });
    if (!node) return { problem: { name, version: listed, message: message ?? "" } };
    await yieldToEventLoop();
    const { descriptor } = node;
    const { version } = descriptor.component;
    if (versionTag(version) !== tag) return {};
    try {
      verifyRoot({ descriptor }, this.#request.verify);
      return { node };
    } catch (error) {
      return { node, problem: { name, version, reason: "NotVerified", message: messageOf(error) } };
    }
  }

  async #read(name: string, digest: string): Promise<GraphNode> {
    const { location, repositories } = this.#source;
    return (
      (await this.#environment.held(location.key, name, digest)) ??
      repositories.fetchByDigest(location, name, digest)
    );
  }

  /** The descriptors of versions that could not be looked at stay held, so that an outage costs no fetch. */
  async #keepUnreachable(name: string, { nodes, unresolved }: Scanned): Promise<void> {
    const failed = new Set(unresolved.filter(({ reason }) => !reason).map(({ version }) => version));
    if (failed.size === 0) return;
    for (const node of await this.#environment.heldBefore(this.#source.location.key, name))
      if (failed.has("") || failed.has(node.descriptor.component.version)) nodes.push(node);
  }

  /** Returns why a step failed. After a Retry-After no step runs. A spent quota or memory limit ends the scan. */
  async #attempt(subject: string, step: () => Promise<void>): Promise<string | undefined> {
    try {
      if (this.#refusal) throw this.#refusal;
      await step();
      return undefined;
    } catch (error) {
      this.#environment.signal.throwIfAborted();
      if (error instanceof ReasonError) throw error;
      if (error instanceof RetryLaterError) this.#refusal = error;
      return `${subject}: ${messageOf(error)}`;
    }
  }
}

function tooMany(what: string): ReasonError {
  const message = `the scan selects more than ${what}; narrow its components or semver, or set a limit`;
  return new ReasonError("CheckVersionFailed", message);
}

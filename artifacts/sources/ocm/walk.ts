// A Walk follows references from a root, breadth first, and checks the digest on every edge.
// It keeps no descriptor, so a node may read its own from disk each time.
import { yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { DigestChecker, isStated, isSupported } from "../../formats/ocm/digest.ts";
import {
  componentKey,
  indexNestedDigests,
  type NestedDigests,
  withNestedDigests,
} from "../../formats/ocm/nested-digests.ts";
import type { RepositoryLocation } from "../../formats/ocm/repository-spec.ts";
import type {
  Digest,
  GraphNode,
  Reference,
  ResolvedGraph,
  UnresolvedComponent,
} from "../../formats/ocm/types.ts";
import type { Address } from "./repositories.ts";
import { wrapErrors } from "./resolve-error.ts";

const concurrency = 16;
const maxComponents = 50_000;
const maxGraphBytes = 256 * 1024 ** 2;

export interface WalkOptions {
  route(this: void, name: string, version: string): RepositoryLocation;
  held(address: Address): Promise<GraphNode | undefined>;
  /** Returns undefined when the version does not exist. */
  fetch(address: Address, known?: GraphNode): Promise<GraphNode | undefined>;
  /** The root's signatures were checked, so every edge must carry that trust on. */
  verified: boolean;
  ignoreMissing: boolean;
  signal: AbortSignal;
}

type Link = Pick<Reference, "componentName" | "version" | "digest">;

interface Visit {
  address: Address;
  node: GraphNode;
  /** A held node is not fresh, because the repository may have replaced it since. */
  fresh: boolean;
  /** A digest may be of any of these forms of the descriptor. References are followed from the first. */
  forms: [DigestChecker, ...DigestChecker[]];
  references: Link[];
  /** A node is pinned once some reference's digest has matched it. */
  pinned?: boolean;
}

interface Edge {
  parent: Visit;
  reference: Link;
}

/** Edges are the references from one level of the graph to one component version. */
type Edges = [Edge, ...Edge[]];

type Walked = Pick<ResolvedGraph, "nodes" | "unresolved">;

export class Walk {
  readonly #options: WalkOptions;
  readonly #nestedDigests: NestedDigests;
  readonly #root: Visit;
  /** Visits are keyed by componentKey. A version that does not exist maps to undefined. */
  readonly #visits = new Map<string, Visit | undefined>();
  #bytes = 0;

  constructor(root: GraphNode, options: WalkOptions) {
    this.#options = options;
    this.#nestedDigests = indexNestedDigests(root.descriptor);
    const { name, version } = root.descriptor.component;
    this.#root = this.#admit({ repository: root.repository, name, version }, root, true);
  }

  /** A pass that had to replace a node it had already followed starts again, reusing all it loaded. */
  async run(): Promise<Walked> {
    for (;;) {
      const walked = await this.#pass();
      if (walked) return walked;
    }
  }

  async #pass(): Promise<Walked | undefined> {
    const nodes = [this.#root.node];
    const unresolved: UnresolvedComponent[] = [];
    const reached = new Set([componentKey(this.#root.address.name, this.#root.address.version)]);
    for (let level = [this.#root]; level.length > 0; ) {
      const targets = edgesByTarget(level);
      const added = [...targets].filter(([key]) => !reached.has(key));
      for (const [key] of added) reached.add(key);
      if (reached.size > maxComponents) throw this.#tooLarge(`${maxComponents} component versions`);
      await inParallel(added, ([key, edges]) => this.#load(key, edges));

      const suspects = await this.#check(targets);
      if (suspects.size > 0) {
        await inParallel([...suspects], ([visit, edge]) => this.#fetch(visit.address, edge, visit.node));
        return undefined;
      }
      level = [];
      for (const [key, [edge]] of added) {
        const visit = this.#visits.get(key);
        if (visit) level.push(visit);
        else unresolved.push(this.#unresolved(edge));
      }
      for (const { node } of level) nodes.push(node);
    }
    return { nodes, unresolved };
  }

  /** Other walks share the thread, and a walk over held nodes would never wait by itself. */
  async #pause(): Promise<void> {
    await yieldToEventLoop();
    this.#options.signal.throwIfAborted();
  }

  async #load(key: string, edges: Edges): Promise<void> {
    await this.#pause();
    const address = this.#routeEdge(edges[0]);
    if (!this.#visits.has(key)) {
      const held = await this.#options.held(address);
      const visit = held && this.#admit(address, held, false);
      if (!visit || edges.some((edge) => this.#mismatch(edge, visit)))
        await this.#fetch(address, edges[0], held);
    }
    const { ignoreMissing, verified } = this.#options;
    if (this.#visits.get(key) || (ignoreMissing && !verified)) return;
    const advice = ignoreMissing ? "; with verify set, no reference may be missing" : "";
    throw new ReasonError("GetComponentVersionFailed", this.#unresolved(edges[0]).message + advice);
  }

  async #fetch(address: Address, edge: Edge, known: GraphNode | undefined): Promise<void> {
    const subject = address === edge.parent.address ? `component ${formatAddress(address)}` : describe(edge);
    const node = await wrapErrors("GetComponentVersionFailed", subject, () =>
      this.#options.fetch(address, known),
    );
    if (node) this.#admit(address, node, true);
    else this.#visits.set(componentKey(address.name, address.version), undefined);
  }

  #admit(address: Address, node: GraphNode, fresh: boolean): Visit {
    const key = componentKey(address.name, address.version);
    this.#bytes += node.bytes - (this.#visits.get(key)?.node.bytes ?? 0);
    if (this.#bytes > maxGraphBytes) throw this.#tooLarge(`${maxGraphBytes / 1024 ** 2} MiB of descriptors`);
    const written = new DigestChecker(() => node.descriptor);
    const completed = new DigestChecker(() => withNestedDigests(node.descriptor, this.#nestedDigests));
    // Under a signature only the hashed form is followed, or nestedDigests would be taken on trust.
    const forms: Visit["forms"] = this.#options.verified ? [completed] : [written, completed];
    const references = forms[0]
      .read()
      .component.componentReferences.map(({ componentName, version, digest }) => ({
        componentName,
        version,
        digest,
      }));
    const visit = { address, node, fresh, forms, references };
    this.#visits.set(key, visit);
    return visit;
  }

  /** Throws on a mismatch, unless an outdated held node could explain it. Returns such nodes. */
  async #check(targets: Map<string, Edges>): Promise<Map<Visit, Edge>> {
    const suspects = new Map<Visit, Edge>();
    for (const [key, edges] of targets) {
      const child = this.#visits.get(key);
      if (!child) continue;
      await this.#pause();
      for (const edge of edges) {
        const mismatch = this.#mismatch(edge, child);
        if (!mismatch) continue;
        if (!child.fresh) suspects.set(child, edge);
        else if (!edge.parent.fresh && !edge.parent.pinned) suspects.set(edge.parent, edge);
        else throw edgeError(edge, mismatch);
      }
    }
    return suspects;
  }

  #mismatch(edge: Edge, child: Visit): string | undefined {
    const digest = this.#checkableDigest(edge);
    if (!digest) return undefined;
    try {
      if (!child.forms.some((form) => form.match(digest))) return child.forms[0].describeMismatch(digest);
    } catch (error) {
      if (error instanceof ReasonError) throw error;
      return `its digest cannot be computed: ${(error as Error).message}`;
    }
    child.pinned = true;
    return undefined;
  }

  #checkableDigest(edge: Edge): Digest | undefined {
    const { digest } = edge.reference;
    if (isStated(digest) && isSupported(digest)) return digest;
    if (!this.#options.verified) return undefined;
    const fault = isStated(digest)
      ? `the reference's digest (${digest.hashAlgorithm}, ${digest.normalisationAlgorithm}) is not supported`
      : "the reference has no digest";
    throw edgeError(edge, `${fault}, so the signature cannot vouch for it`);
  }

  #routeEdge({ reference: { componentName: name, version } }: Edge): Address {
    return { repository: this.#options.route(name, version), name, version };
  }

  #unresolved(edge: Edge): UnresolvedComponent {
    const { repository, name, version } = this.#routeEdge(edge);
    return { name, version, message: `${describe(edge)}: not found in ${repository.key}` };
  }

  #tooLarge(limit: string): ReasonError {
    const message = `the graph of ${formatAddress(this.#root.address)} has more than ${limit}`;
    return new ReasonError("GetComponentVersionFailed", message);
  }
}

function formatAddress({ name, version }: Address): string {
  return `${name}:${version}`;
}

function describe({ parent, reference }: Edge): string {
  return `component ${reference.componentName}:${reference.version}, referenced by ${formatAddress(parent.address)}`;
}

function edgeError(edge: Edge, fault: string): ReasonError {
  return new ReasonError("GetComponentVersionFailed", `${describe(edge)}: ${fault}`);
}

function edgesByTarget(parents: Visit[]): Map<string, Edges> {
  const targets = new Map<string, Edges>();
  for (const parent of parents) {
    for (const reference of parent.references) {
      const key = componentKey(reference.componentName, reference.version);
      const edges = targets.get(key);
      if (edges) edges.push({ parent, reference });
      else targets.set(key, [{ parent, reference }]);
    }
  }
  return targets;
}

/** Rejects on the first failure, and starts nothing after it. */
async function inParallel<T>(items: T[], task: (item: T) => Promise<void>): Promise<void> {
  // The workers share one generator, which a failing loop closes for all of them.
  const queue = (function* () {
    yield* items;
  })();
  const work = async (): Promise<void> => {
    for (const item of queue) await task(item);
  };
  await Promise.all(Array.from({ length: Math.min(concurrency, items.length) }, work));
}

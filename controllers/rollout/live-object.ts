import { ClusterError } from "../../cluster/client.ts";
import type { Location, ObjectReference } from "../../cluster/resource-mapper.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import type { DesiredObject } from "../../registry/objectdeployment/content.ts";
import {
  identityOf,
  isSameObject,
  type Manifest,
  referenceOf,
} from "../../registry/objectdeployment/manifest.ts";
import {
  isHeldBy,
  judgeOwnership,
  withOwnership,
  withoutOwnership,
} from "../../registry/objectdeployment/ownership.ts";
import { type Probe, probeFailures } from "../../registry/objectdeployment/probes.ts";
import type { ClusterAccess } from "./cluster-access.ts";
import type { Finding } from "./findings.ts";
import type { Revision } from "./revision.ts";

/** The cache holds the last version of each synced object, which needs no request until that version changes. */
export type ObservedCache = Map<string, { uid?: string; resourceVersion?: string; messages: string[] }>;

export interface RevisionAccess {
  cluster: ClusterAccess;
  revision: Revision;
  probes?: Probe[];
  cache: ObservedCache;
}

export type State =
  /** The object matches its manifest, and `messages` are the probes that it fails. */
  | "synced"
  /** The object may be missing or different, and has had no dry run yet. */
  | "due"
  /** The dry run passed. */
  | "accepted"
  /** The object cannot be read, or the dry run failed. */
  | "refused"
  /** The manifest does not fit the scope of its kind. */
  | "invalid"
  | "terminating"
  | "collision"
  /** A later revision holds the object. */
  | "superseded";

/** A LiveObject tracks one object of a revision through one pass. */
export class LiveObject implements Finding {
  readonly reference: ObjectReference;
  state: State = "due";
  messages: string[] = [];
  isPresent = false;
  /** This revision holds the object if it is superseded. */
  laterRevision: number | undefined;
  readonly #cluster: ClusterAccess;
  readonly #revision: Revision;
  readonly #probes: Probe[];
  readonly #desired: DesiredObject;
  readonly #cache: ObservedCache;
  #location: Location | undefined;
  #live: Manifest | undefined;

  constructor({ cluster, revision, probes = [], cache }: RevisionAccess, desired: DesiredObject) {
    this.reference = referenceOf(desired.manifest);
    this.#cluster = cluster;
    this.#revision = revision;
    this.#probes = probes;
    this.#desired = desired;
    this.#cache = cache;
  }

  get resource(): string | undefined {
    return this.#location?.resource;
  }

  /** The identity ignores the namespace of an object that the cluster knows to be cluster-scoped. */
  get identity(): string {
    const isClusterScoped = this.#location?.isNamespaced === false;
    return identityOf(isClusterScoped ? { ...this.reference, namespace: undefined } : this.reference);
  }

  /** Reads the object and decides who owns it. The revision is known to have held it at `heldSince`. */
  async observe(heldSince: string | undefined): Promise<void> {
    try {
      await this.#observe(heldSince);
    } catch (error) {
      // The pass goes on, because another object may be the webhook or server that this one needs.
      if (!ClusterError.isAnswer(error)) throw error;
      this.#settle("refused", [`it cannot be read: ${error.message}`]);
    }
  }

  /** A missing or unmarked object that a later revision has applied must not come back with older content. */
  leaveTo(revision: number, applied: ObjectReference[]): void {
    if (this.state !== "due" || (this.#live && isHeldBy(this.#revision, this.#live))) return;
    const isNamespaced = this.#location?.isNamespaced ?? true;
    if (!applied.some((other) => isSameObject(this.reference, other, isNamespaced))) return;
    this.laterRevision = revision;
    this.#settle("superseded", [`revision ${revision} has yet to restore it`]);
  }

  invalidate(why: string): void {
    this.#settle("invalid", [why]);
  }

  async #observe(heldSince: string | undefined): Promise<void> {
    const { client, mapper, watches } = this.#cluster;
    const location = await mapper.locate(this.reference);
    this.#location = location;
    if (!location) return;
    if (location.isNamespaced && !this.reference.namespace)
      return this.invalidate("it needs metadata.namespace");
    const known = this.#cache.get(identityOf(this.reference));
    const seenVersion = await watches.follow(this.#revision.owner.name, location);
    if (known && seenVersion && known.resourceVersion === seenVersion) {
      this.isPresent = true;
      return this.#settle("synced", known.messages);
    }

    const live = await client.find<Manifest>(location.path);
    this.#live = live;
    this.isPresent = live !== undefined;
    if (!live) return;
    const { uid, creationTimestamp = "", deletionTimestamp } = live.metadata;
    // An edit may strip the annotations, and is drift like any other.
    const wasOurs = known ? known.uid === uid : heldSince !== undefined && creationTimestamp <= heldSince;
    const claim = judgeOwnership(live, this.#revision, this.#desired.protection, wasOurs);
    if (claim.is === "later") {
      this.laterRevision = claim.revision;
      this.#settle("superseded", probeFailures(this.#probes, live, true));
    } else if (deletionTimestamp)
      this.#settle("terminating", ["it is being deleted, and will be created again"]);
    else if (claim.is === "collision") this.#settle("collision", [claim.why]);
  }

  /** Asks the cluster what applying would change, because only the cluster knows its defaults and canonical forms. */
  async dryRunApply(): Promise<void> {
    const result = await this.#apply(true);
    const live = this.#live;
    if (!result) return;
    if (live && isHeldBy(this.#revision, live) && jsonEqual(withoutOwnership(result), withoutOwnership(live)))
      this.#remember(live);
    else this.#settle("accepted", []);
  }

  /** Takes a superseded object back if that would change nothing but its annotations. */
  async reclaimIfEqual(): Promise<void> {
    const { messages } = this;
    const result = await this.#apply(true);
    if (result && this.#live && jsonEqual(withoutOwnership(result), withoutOwnership(this.#live)))
      this.#settle("accepted", []);
    else this.#settle("superseded", messages);
  }

  async write(): Promise<void> {
    const result = await this.#apply(false);
    if (result) this.#remember(result);
  }

  /** Returns undefined when the cluster refuses. A conflict is thrown, because the owner must then be decided again. */
  async #apply(dryRun: boolean): Promise<Manifest | undefined> {
    const { apiVersion, kind } = this.reference;
    const { client, mapper, watches } = this.#cluster;
    try {
      // An earlier phase of this pass may have brought the CRD.
      const location = (this.#location ??= await mapper.locate(this.reference));
      if (!location) {
        this.#settle("refused", [
          `the cluster does not serve ${kind} in ${apiVersion}; is its CRD installed?`,
        ]);
        return undefined;
      }
      await watches.follow(this.#revision.owner.name, location);
      const manifest = withOwnership(this.#revision, this.#desired.manifest);
      // A create ignores version 1 and no object has it, so this never overwrites an object that appeared meanwhile.
      const { uid, resourceVersion = "1" } = this.#live?.metadata ?? {};
      const namespace = location.isNamespaced ? this.reference.namespace : undefined;
      return await client.apply<Manifest>(
        location.path,
        { ...manifest, metadata: { ...manifest.metadata, namespace, uid, resourceVersion } },
        dryRun,
      );
    } catch (error) {
      if (!ClusterError.isAnswer(error) || ClusterError.is(error, 409, 429)) throw error;
      if (error.code === 404) mapper.forget(apiVersion);
      // The cluster's message may quote the values.
      this.#settle("refused", [
        kind === "Secret" && [400, 500].includes(error.code)
          ? `the cluster refuses its content (${error.code})`
          : error.message,
      ]);
      return undefined;
    }
  }

  #remember(live: Manifest): void {
    const { uid, resourceVersion } = live.metadata;
    this.isPresent = true;
    this.#settle("synced", probeFailures(this.#probes, live));
    this.#cache.set(identityOf(this.reference), { uid, resourceVersion, messages: this.messages });
  }

  #settle(state: State, messages: string[]): void {
    this.state = state;
    this.messages = messages;
  }
}

import { ClusterError, metadataOnly } from "../../cluster/client.ts";
import type { Location, ObjectReference } from "../../cluster/resource-mapper.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { apply, dryRunApply } from "../../registry/objectdeployment/apply/apply.ts";
import { deleteVersion } from "../../registry/objectdeployment/apply/replace.ts";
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
import type { ImmutableChangePolicy } from "../../registry/objectdeployment/rollout-fields.ts";
import type { ClusterAccess } from "./cluster-access.ts";
import type { Finding } from "./findings.ts";
import type { Revision } from "./revision.ts";
import { findWorkloadFault } from "./workload-faults.ts";

/** The cache holds the last version of each synced object, which needs no request until that version changes. */
export type ObservedCache = Map<string, { uid?: string; resourceVersion?: string; messages: string[] }>;

export interface RevisionAccess {
  cluster: ClusterAccess;
  revision: Revision;
  probes?: Probe[];
  cache: ObservedCache;
  onImmutableChange?: ImmutableChangePolicy;
}

export type State =
  /** The object matches its manifest, and `messages` are the probes that it fails. */
  | "synced"
  /** The object may be missing or different, and has had no dry run yet. */
  | "due"
  /** The dry run passed. */
  | "accepted"
  /** The object may be deleted and created again, which alone can change its immutable fields. */
  | "replaceable"
  /** The object cannot be read, or the dry run failed. */
  | "refused"
  /** The manifest does not fit the scope of its kind. */
  | "invalid"
  | "terminating"
  | "collision"
  /** A later revision holds the object. */
  | "superseded";

const beingDeleted = "it is being deleted, and will be created again";

/** A LiveObject tracks one object of a revision through one pass. */
export class LiveObject implements Finding {
  readonly reference: ObjectReference;
  state: State = "due";
  messages: string[] = [];
  needsPerson = false;
  isPresent = false;
  /** This revision holds the object if it is superseded. */
  laterRevision: number | undefined;
  readonly #cluster: ClusterAccess;
  readonly #revision: Revision;
  readonly #probes: Probe[];
  readonly #desired: DesiredObject;
  readonly #cache: ObservedCache;
  readonly #mayReplace: boolean;
  #location: Location | undefined;
  #live: Manifest | undefined;

  constructor(
    { cluster, revision, probes = [], cache, onImmutableChange }: RevisionAccess,
    desired: DesiredObject,
  ) {
    this.reference = referenceOf(desired.manifest);
    this.#cluster = cluster;
    this.#revision = revision;
    this.#probes = probes;
    this.#desired = desired;
    this.#cache = cache;
    this.#mayReplace = onImmutableChange === "Replace";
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
    } else if (deletionTimestamp) this.#settle("terminating", [beingDeleted]);
    else if (claim.is === "collision") this.#settle("collision", [claim.why]);
  }

  /** Asks the cluster what applying would change, because only the cluster knows its defaults and canonical forms. */
  async dryRunApply(): Promise<void> {
    const result = await this.#send(dryRunApply);
    if (!result) return;
    if (this.#live && isHeldBy(this.#revision, this.#live) && this.#isLiveEqual(result))
      this.#remember(this.#live);
    else this.#settle("accepted", []);
  }

  /** Takes a superseded object back if that would change nothing but its annotations. */
  async reclaimIfEqual(): Promise<void> {
    const { messages } = this;
    const result = await this.#send(dryRunApply);
    if (result && this.#isLiveEqual(result)) this.#settle("accepted", []);
    else this.#settle("superseded", messages);
  }

  async write(): Promise<void> {
    if (this.state === "replaceable" && !(await this.#delete())) return;
    const result = await this.#send(apply);
    if (result) this.#remember(result);
  }

  /** Adds the cause to the messages of a workload that fails its probes. */
  async diagnose(): Promise<void> {
    const fault = this.#location && (await findWorkloadFault(this.#cluster.client, this.#location.path));
    if (fault) this.#settle(this.state, [fault.message, ...this.messages], fault.needsPerson);
  }

  /** Returns whether the object is gone. After a kill at this point, the next pass finds it missing and creates it. */
  async #delete(): Promise<boolean> {
    const { client } = this.#cluster;
    const location = this.#location as Location;
    await deleteVersion(client, location, this.#live as Manifest);
    this.#live = undefined;
    this.isPresent = (await client.find(location.path, metadataOnly.object)) !== undefined;
    if (this.isPresent) this.#settle("terminating", [beingDeleted]);
    return !this.isPresent;
  }

  /** Returns undefined when the cluster refuses. A conflict is thrown, because the owner must then be decided again. */
  async #send(write: typeof apply): Promise<Manifest | undefined> {
    const location = await this.#follow();
    if (!location) return undefined;
    const { client, mapper } = this.#cluster;
    const manifest = withOwnership(this.#revision, this.#desired.manifest);
    const answer = await write({ client, location, manifest, live: this.#live });
    if (answer.outcome === "Accepted") return answer.result;
    const { outcome, code, message, isFinal } = answer;
    if (code === 404) mapper.forget(this.reference.apiVersion);
    if (outcome === "Refused") this.#settle("refused", [message], isFinal);
    else if (this.#mayReplace) this.#settle("replaceable", []);
    else
      this.#settle(
        "refused",
        [`set onImmutableChange to Replace to delete it and create it again: ${message}`],
        true,
      );
    return undefined;
  }

  /** Locates and watches the object, whose CRD an earlier phase of this pass may have brought. */
  async #follow(): Promise<Location | undefined> {
    const { apiVersion, kind } = this.reference;
    const { mapper, watches } = this.#cluster;
    try {
      const location = (this.#location ??= await mapper.locate(this.reference));
      if (location) await watches.follow(this.#revision.owner.name, location);
      else
        this.#settle("refused", [
          `the cluster does not serve ${kind} in ${apiVersion}; is its CRD installed?`,
        ]);
      return location;
    } catch (error) {
      if (!ClusterError.isAnswer(error) || error.code === 429) throw error;
      this.#settle("refused", [error.message]);
      return undefined;
    }
  }

  #isLiveEqual(result: Manifest): boolean {
    return !!this.#live && jsonEqual(withoutOwnership(result), withoutOwnership(this.#live));
  }

  #remember(live: Manifest): void {
    const { uid, resourceVersion } = live.metadata;
    this.isPresent = true;
    this.#settle("synced", probeFailures(this.#probes, live));
    this.#cache.set(identityOf(this.reference), { uid, resourceVersion, messages: this.messages });
  }

  #settle(state: State, messages: string[], needsPerson = false): void {
    this.needsPerson = needsPerson;
    this.state = state;
    this.messages = messages;
  }
}

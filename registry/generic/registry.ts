import type { Logger } from "pino";
import { cloneJson, jsonEqual } from "../../lib/json/deep.ts";
import { type Change, type Log, StorageFullError } from "../../storage/log.ts";
import { AuditAnnotations, audit } from "../observability/audit.ts";
import { hasReason } from "./errors.ts";
import type { Group, Kind, Reader, StoredKind, ViewKind } from "./kind.ts";
import type { KubeObject, ObjectMeta } from "./object-meta.ts";
import { Quota, type QuotaOptions } from "./quota.ts";
import type { Collection } from "./reads/collection.ts";
import { keyPrefix, keyPrefixOf, StoredItem } from "./reads/item.ts";
import { maxResidentBytes } from "./reads/large-objects.ts";
import { Snapshot } from "./reads/snapshot.ts";
import { StoredCollection } from "./reads/stored-collection.ts";
import { ViewCollection } from "./reads/view-collection.ts";
import { recordVersion, versionKey } from "./version-record.ts";
import { type Admission, admitAll } from "./writes/admission.ts";
import type { DeleteOptions } from "./writes/lifecycle.ts";
import { type Named, Store, type WriteOptions } from "./writes/store.ts";

export interface RegistryOptions extends QuotaOptions {
  log: Log;
  groups: Group[];
  /** Views are a function of Chandler's version, so their history does not reach across a change of it. */
  version: string;
  admit?: Admission;
  /** The logger gets an audit line for each change that controllers make, other than to status and finalizers. */
  logger?: Logger;
}

const ownWrites: WriteOptions = { writer: { manager: "chandler" }, fieldValidation: "Strict" };
/** Status writes have no caller, since a webhook that is down must not keep Chandler from saying so. */
const ownStatusWrites: WriteOptions = {
  writer: { manager: "chandler", subresource: "status" },
  ignoresQuota: true,
  fieldValidation: "Strict",
};

/** The API server and the controllers read and write the served kinds of one log through a Registry. */
export class Registry implements Reader {
  readonly log: Log;
  readonly groups: readonly Group[];
  readonly quota: Quota;
  /** Returns the same kinds on another handle of the same log, such as one that fences a leader's writes. */
  readonly on: (log: Log) => Registry;
  readonly #logger: Logger | undefined;
  readonly #stores = new Map<Kind, Store>();
  readonly #collections = new Map<Kind, Collection>();

  static async open(options: RegistryOptions): Promise<Registry> {
    const { log, groups, version, logger } = options;
    try {
      if (log.get(versionKey)?.value !== version) await recordVersion(log, version);
    } catch (error) {
      // Reads are served even when not a byte can be written.
      if (!(error instanceof StorageFullError)) throw error;
      logger?.warn({ cause: error.message }, "cannot record the version");
    }
    log.subscribe((changes) => {
      // Listeners, and watchers that keep up, share the parsed objects for this turn. Many are never read again.
      setImmediate(() => {
        for (const { previous, current } of changes) {
          if (previous) StoredItem.release(previous);
          // A large object keeps little parsed, and is slow to read again.
          if (current && current.value.length < maxResidentBytes) StoredItem.release(current);
        }
      });
    });
    const kinds = groups.flatMap((group) => group.kinds).filter((kind) => kind.resourceType === "stored");
    return new Registry(options, new Quota(log, kinds, options));
  }

  private constructor(options: RegistryOptions, quota: Quota) {
    const { log, groups, admit = admitAll } = options;
    this.on = (other) => new Registry({ ...options, log: other }, quota);
    this.quota = quota;
    this.log = log;
    this.groups = groups;
    this.#logger = options.logger;
    for (const kind of groups.flatMap((group) => group.kinds)) {
      if (kind.resourceType === "view") this.#collections.set(kind, new ViewCollection(kind, log));
      if (kind.resourceType !== "stored") continue;
      this.#collections.set(kind, new StoredCollection(kind, log));
      this.#stores.set(kind, new Store(kind, log, admit, quota));
    }
  }

  get storedKinds(): StoredKind[] {
    return [...this.#stores.keys()] as StoredKind[];
  }

  collection(kind: StoredKind | ViewKind): Collection {
    return requireServed(this.#collections, kind);
  }

  store(kind: StoredKind): Store {
    return requireServed(this.#stores, kind);
  }

  get<T extends KubeObject>(kind: StoredKind<T>, namespace: string, name: string): T | undefined {
    return new Snapshot(this.log).get(kind, namespace, name);
  }

  list<T extends KubeObject>(kind: StoredKind<T>, namespace?: string): T[] {
    return new Snapshot(this.log).list(kind, namespace);
  }

  /** Calls the listener for each later change of the kind. Returns the function that unsubscribes it. */
  onChange<T extends KubeObject>(
    kind: StoredKind<T>,
    listener: (current: T | undefined, previous: T | undefined) => void,
  ): () => void {
    const prefix = keyPrefix(kind);
    return this.log.subscribe((changes) => {
      for (const { current, previous } of groupByKeyPrefix(changes).get(prefix) ?? [])
        listener(current && StoredItem.of<T>(current).object, previous && StoredItem.of<T>(previous).object);
    });
  }

  async create(kind: StoredKind, object: KubeObject): Promise<void> {
    const annotations = new AuditAnnotations();
    const options = { ...ownWrites, caller: { annotate: annotations.add } };
    const item = await this.#inTurn(kind, object, (store, { namespace }) =>
      store.create(namespace, { value: cloneJson(object) }, options),
    );
    this.#audit("create", kind, item, annotations);
  }

  /** Creates or updates an object by server-side apply, taking the fields that it sets. */
  async apply(kind: StoredKind, object: KubeObject): Promise<void> {
    const annotations = new AuditAnnotations();
    const caller = { annotate: annotations.add };
    const options = { ...ownWrites, caller, force: true, authorizeCreate: async () => {} };
    const before = this.log.revision;
    const { item, isCreated } = await this.#inTurn(kind, object, (store, target) =>
      store.apply(target, { value: cloneJson(object) }, options),
    );
    if (item.entry.revision > before) this.#audit(isCreated ? "create" : "patch", kind, item, annotations);
  }

  /** Runs `change` on a copy of the newest version of `object`, and stores it. Does nothing once the object is gone. */
  async modify<T extends KubeObject>(
    kind: StoredKind<T>,
    object: T,
    change: (copy: T) => void,
  ): Promise<void> {
    const target = targetOf(object.metadata);
    const attempt = async (): Promise<void> => {
      const stored = this.get(kind, target.namespace, target.name);
      if (!stored || stored.metadata.uid !== object.metadata.uid) return;
      // An update without managedFields keeps them, and they are the larger half of an object.
      const live = { ...stored, metadata: { ...stored.metadata, managedFields: undefined } };
      const copy = cloneJson(live);
      change(copy);
      if (jsonEqual(copy, live)) return;
      const annotations = new AuditAnnotations();
      // A webhook that is down must not keep Chandler from letting an object go.
      const caller = differsInFinalizersOnly(live, copy) ? undefined : { annotate: annotations.add };
      const options = { ...ownWrites, caller, ignoresQuota: true };
      const item = await this.store(kind).update(target, { value: cloneJson(copy) }, options);
      if (caller && String(item.entry.revision) !== live.metadata.resourceVersion)
        this.#audit("update", kind, item, annotations);
    };
    for (;;) {
      try {
        return await this.store(kind).inTurn(target, 0, attempt);
      } catch (error) {
        if (!hasReason(error, "Conflict", "NotFound")) throw error;
      }
    }
  }

  /** Stores what `change` makes of the newest status of `object`. `change` must leave its argument as it is. */
  modifyStatus<T extends KubeObject>(
    kind: StoredKind<T>,
    { metadata }: T,
    change: (status: T["status"]) => T["status"],
  ): Promise<void> {
    const [store, target] = [this.store(kind), targetOf(metadata)];
    return store.inTurn(target, 0, () => store.modifyStatus(target, metadata.uid, change, ownStatusWrites));
  }

  /** Deletes exactly this version of an object. Returns false when the object has changed or gone. */
  async remove(
    kind: StoredKind,
    { metadata }: KubeObject,
    propagationPolicy?: DeleteOptions["propagationPolicy"],
  ): Promise<boolean> {
    const [store, target] = [this.store(kind), targetOf(metadata)];
    const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
    const annotations = new AuditAnnotations();
    const options = { preconditions, propagationPolicy, caller: { annotate: annotations.add } };
    try {
      const { item } = await store.inTurn(target, 0, () => store.delete(target, options));
      this.#audit("delete", kind, item, annotations);
      return true;
    } catch (error) {
      if (!hasReason(error, "Conflict", "NotFound")) throw error;
      return false;
    }
  }

  /** Runs a write that sends a whole object, in its turn. */
  #inTurn<T>(
    kind: StoredKind,
    object: KubeObject,
    write: (store: Store, target: Named) => Promise<T>,
  ): Promise<T> {
    const [store, target] = [this.store(kind), targetOf(object.metadata)];
    return store.inTurn(target, JSON.stringify(object).length, () => write(store, target));
  }

  #audit(verb: string, { group, plural }: StoredKind, item: StoredItem, annotations: AuditAnnotations): void {
    const { namespace, name, entry } = item;
    const resourceVersion = verb === "delete" ? undefined : String(entry.revision);
    const subject = { group, resource: plural, namespace: namespace || undefined, name };
    if (this.#logger)
      audit(this.#logger, { verb, ...subject, resourceVersion, annotations: annotations.values });
  }
}

const groupedBatches = new WeakMap<readonly Change[], Map<string, Change[]>>();

/** Groups a batch once, for the dozens of listeners that each want one kind. */
function groupByKeyPrefix(changes: readonly Change[]): Map<string, Change[]> {
  let grouped = groupedBatches.get(changes);
  if (grouped) return grouped;
  groupedBatches.set(changes, (grouped = new Map()));
  for (const change of changes) {
    const prefix = keyPrefixOf(change.key);
    if (!grouped.get(prefix)?.push(change)) grouped.set(prefix, [change]);
  }
  return grouped;
}

function targetOf({ namespace = "", name }: ObjectMeta): Named {
  return { namespace, name };
}

function differsInFinalizersOnly(live: KubeObject, next: KubeObject): boolean {
  return jsonEqual(live, { ...next, metadata: { ...next.metadata, finalizers: live.metadata.finalizers } });
}

function requireServed<T>(byKind: Map<Kind, T>, kind: Kind): T {
  const value = byKind.get(kind);
  if (!value) throw new Error(`${kind.kind} is not among the served kinds`);
  return value;
}

import { Histogram } from "prom-client";
import { cloneJson, jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject } from "../../../lib/json/object.ts";
import { type Log, StaleWriteError } from "../../../storage/log.ts";
import { alreadyExists, badRequest, conflict, hasReason, notFound } from "../errors.ts";
import type { StoredKind } from "../kind.ts";
import type { KubeObject } from "../object-meta.ts";
import type { Quota } from "../quota.ts";
import { announce, encodeObject, keyPrefix, objectKey, StoredItem } from "../reads/item.ts";
import { Snapshot } from "../reads/snapshot.ts";
import type { Admission, Caller } from "./admission.ts";
import {
  type DecodeOptions,
  decodeConfiguration,
  decodeObject,
  refuseBody,
  refusePatch,
  type Target,
} from "./decode.ts";
import { type Client, largeWriteBytes, writeInTurn } from "./large-writes.ts";
import {
  checkPreconditions,
  type DeleteOptions,
  generatedName,
  isUnchanged,
  prepareCreate,
  prepareDelete,
  prepareUpdate,
} from "./lifecycle.ts";
import { applyConfiguration, recordUpdate, type Writer } from "./managed-fields/ownership.ts";
import { finalizerWarnings, servesDeletion } from "./metadata-rules.ts";
import { applyJsonPatch, mergePatch } from "./patches.ts";
import { type Body, checkNesting, maxBodyBytes, tooLarge } from "./request-body.ts";

export interface WriteOptions extends DecodeOptions {
  writer: Writer;
  dryRun?: boolean;
  caller?: Caller;
  /** Chandler's own changes to an object pass every quota, so that it can report on the object and let it go. */
  ignoresQuota?: boolean;
}

export interface ApplyOptions extends WriteOptions {
  force: boolean;
  /** Throws unless the caller may also create. */
  authorizeCreate(): Promise<void>;
}

export type Named = Required<Target>;

const nameAttempts = 8;

const commitDurations = new Histogram({
  name: "chandler_storage_write_duration_seconds",
  help: "From handing a write to the log until it is durable, or has failed.",
  labelNames: ["result"],
  buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10],
});

/** Writes one stored kind. Each write decodes, records ownership, mutates, validates, admits and commits. */
export class Store {
  readonly #kind: StoredKind;
  readonly #log: Log;
  readonly #admission: Admission;
  readonly #quota: Quota;

  constructor(kind: StoredKind, log: Log, admission: Admission, quota: Quota) {
    this.#quota = quota;
    this.#kind = kind;
    this.#log = log;
    this.#admission = admission;
  }

  async create(namespace: string, body: Body, options: WriteOptions): Promise<StoredItem> {
    const sent = decodeObject(this.#kind, { namespace }, body, options, refuseBody);
    if (sent.metadata.resourceVersion)
      throw badRequest("resourceVersion should not be set on objects to be created");
    delete sent.metadata.deletionTimestamp;
    delete sent.metadata.deletionGracePeriodSeconds;
    sent.metadata.managedFields = recordUpdate(this.#kind, undefined, sent, options.writer);
    const given = await this.#mutate(sent, undefined, options);
    const { metadata } = given;
    const prefix = metadata.name ? undefined : metadata.generateName;
    for (let attempt = 1; ; attempt++) {
      if (prefix) metadata.name = generatedName(prefix);
      try {
        return await this.#insert(given, options);
      } catch (error) {
        if (!(error instanceof StaleWriteError)) throw error;
        if (!prefix || attempt === nameAttempts) throw alreadyExists(this.#kind, metadata.name);
      }
    }
  }

  async update(target: Named, body: Body, options: WriteOptions): Promise<StoredItem> {
    const given = decodeObject(this.#kind, target, body, options, refuseBody);
    return retryStale(() => {
      const live = this.#require(target);
      checkPreconditions(this.#kind, live.object, { uid: given.metadata.uid });
      return this.#replace(live, this.#withOwnership(live, given, options), options);
    });
  }

  /** Works as `update` does through /status, without decoding again what is stored. Does nothing once the object is gone. */
  modifyStatus(
    target: Named,
    uid: string | undefined,
    change: (status: unknown) => unknown,
    options: WriteOptions,
  ): Promise<void> {
    return retryStale(async () => {
      const live = this.#find(target);
      if (!live || live.metadata.uid !== uid) return;
      const { apiVersion, kind, status: before } = live.object;
      const value = { apiVersion, kind, status: cloneJson(change(before)) };
      if (jsonEqual(value.status, before)) return;
      const { status } = decodeObject(this.#kind, { namespace: "" }, { value }, options, refuseBody);
      await this.#replace(live, this.#withOwnership(live, { ...live.object, status }, options), options);
    });
  }

  patch(
    target: Named,
    type: "merge" | "json",
    { value, duplicates }: Body,
    options: WriteOptions,
  ): Promise<StoredItem> {
    if (type === "merge" && !isJsonObject(value)) throw badRequest("a merge patch must be an object");
    return retryStale(() => {
      const live = this.#require(target);
      const applyPatch = type === "merge" ? mergePatch : applyJsonPatch;
      const patched = applyPatch(JSON.parse(live.json), cloneJson(value));
      checkNesting(patched);
      const given = decodeObject(this.#kind, target, { value: patched, duplicates }, options, refusePatch);
      return this.#replace(live, this.#withOwnership(live, given, options), options);
    });
  }

  async apply(
    target: Named,
    body: Body,
    options: ApplyOptions,
  ): Promise<{ item: StoredItem; isCreated: boolean }> {
    if (options.writer.subresource) this.#require(target);
    const config = decodeConfiguration(this.#kind, body, options);
    return retryStale(async () => {
      const live = options.writer.subresource ? this.#require(target) : this.#find(target);
      const applied = applyConfiguration(this.#kind, live?.object, config, options.writer, options.force);
      const decoding = { ...options, keepsNulls: true };
      const given = decodeObject(this.#kind, target, { value: applied }, decoding, refusePatch);
      if (live) return { item: await this.#replace(live, given, options), isCreated: false };
      if (given.metadata.uid) {
        const why = `uid mismatch: the object has UID ${given.metadata.uid}, and none exists`;
        throw conflict(this.#kind, target.name, why);
      }
      await options.authorizeCreate();
      const item = await this.#insert(await this.#mutate(given, undefined, options), options);
      return { item, isCreated: true };
    });
  }

  /** `isGone` is false while the object waits for finalizers. */
  delete(target: Named, options: DeleteOptions): Promise<{ item: StoredItem; isGone: boolean }> {
    return retryStale(async () => {
      const live = this.#require(target);
      checkPreconditions(this.#kind, live.object, options.preconditions);
      const write = { kind: this.#kind, old: live.object, options };
      await this.#admission.mutate(write);
      await this.#admission.validate(write);
      for (const warning of this.#kind.deletionWarnings?.(live.object, options) ?? [])
        options.caller?.warn?.(warning);
      const waiting = prepareDelete(this.#kind, live.object, options);
      if (waiting)
        return {
          item: await this.#commit(waiting, live, { dryRun: options.dryRun, ignoresQuota: true }),
          isGone: false,
        };
      if (!options.dryRun) await timed(this.#log.remove(live.entry.key, live.entry.revision));
      return { item: live, isGone: true };
    });
  }

  async deleteAll(targets: readonly Named[], options: DeleteOptions): Promise<void> {
    const remove = (target: Named): Promise<unknown> =>
      this.inTurn(target, 0, () => this.delete(target, options)).catch((error: unknown) => {
        if (!hasReason(error, "NotFound")) throw error;
      });
    // A batch is large enough to share syncs, and small enough for watchers to keep up.
    for (let start = 0; start < targets.length; start += 256)
      await Promise.all(targets.slice(start, start + 256).map(remove));
  }

  /** Every write runs through this, from before its body is parsed, so that large ones take turns. */
  inTurn<T>(target: Named, bodyBytes: number, write: () => Promise<T>, client?: Client): Promise<T> {
    const storedBytes = this.#log.get(this.#keyOf(target))?.value.length ?? 0;
    const { namespace } = target;
    const isLargeCreate = storedBytes === 0 && bodyBytes >= largeWriteBytes;
    const guarded = isLargeCreate ? () => this.#quota.guardLargeCreate(namespace, bodyBytes, write) : write;
    return writeInTurn(namespace, storedBytes + bodyBytes, guarded, client);
  }

  #withOwnership(live: StoredItem, given: KubeObject, { writer }: WriteOptions): KubeObject {
    return {
      ...given,
      metadata: { ...given.metadata, managedFields: recordUpdate(this.#kind, live.object, given, writer) },
    };
  }

  async #mutate(object: KubeObject, old: KubeObject | undefined, options: WriteOptions): Promise<KubeObject> {
    return (await this.#admission.mutate({ kind: this.#kind, object, old, options })) ?? object;
  }

  #insert(given: KubeObject, options: WriteOptions): Promise<StoredItem> {
    const object = prepareCreate(this.#kind, given);
    return this.#commit(object, undefined, options, () => this.#admit(object, undefined, options));
  }

  async #replace(live: StoredItem, given: KubeObject, options: WriteOptions): Promise<StoredItem> {
    const old = live.object;
    const mutated = await this.#mutate(given, old, options);
    const object = prepareUpdate(this.#kind, mutated, old, options.writer.subresource);
    const admit = (): Promise<void> => this.#admit(object, old, options);
    if (!object.metadata.deletionTimestamp || object.metadata.finalizers?.length)
      return this.#commit(object, live, options, admit);
    await admit();
    if (!options.dryRun) await timed(this.#log.remove(live.entry.key, live.entry.revision));
    return new StoredItem({ ...live.entry, value: encodeObject(object, live) });
  }

  async #admit(object: KubeObject, old: KubeObject | undefined, options: WriteOptions): Promise<void> {
    await this.#admission.validate({ kind: this.#kind, object, old, options });
    const { warn, writer } = options;
    if (!warn || writer.subresource) return;
    const own = this.#kind.warnings?.(object, old, new Snapshot(this.#log)) ?? [];
    for (const warning of [...finalizerWarnings(object.metadata, old?.metadata), ...own]) warn(warning);
  }

  /** `admit` runs after every other check, since it charges the cluster's ResourceQuota. */
  async #commit(
    object: KubeObject,
    live: StoredItem | undefined,
    { dryRun, writer, ignoresQuota }: Partial<WriteOptions>,
    admit?: () => Promise<void>,
  ): Promise<StoredItem> {
    if (live && isUnchanged(live.object, object)) {
      await admit?.();
      return live;
    }
    const { namespace = "", name, deletionTimestamp } = object.metadata;
    const [key, value] = [this.#keyOf({ namespace, name }), encodeObject(object, live)];
    const entry = { key, value, revision: live?.entry.revision ?? 0 };
    // Deletion and status add a little to an object, and must work on one that is at the limit.
    if (Buffer.byteLength(value) > (deletionTimestamp || writer?.subresource ? 2 : 1) * maxBodyBytes)
      throw tooLarge("the object, with its managedFields,");
    // The controller of a finalizer may have to write status before it lets the object go.
    const isExempt = ignoresQuota || (deletionTimestamp && writer?.subresource);
    const release = isExempt ? undefined : await this.#quota.reserve(this.#kind, entry);
    const withdraw = live ? undefined : announce(key, value, object);
    try {
      // A deletion does not pause here, so that the objects of a collection go in their order.
      if (admit) await admit();
      if (dryRun && !live && this.#log.get(key)) throw new StaleWriteError(key);
      if (dryRun) return new StoredItem(entry);
      const isDeletion = !!live && servesDeletion(object.metadata, live.metadata);
      return StoredItem.of(await timed(this.#log.put(key, value, entry.revision, { isDeletion })));
    } finally {
      release?.();
      withdraw?.();
    }
  }

  #keyOf({ namespace, name }: Named): string {
    return keyPrefix(this.#kind) + objectKey(namespace, name);
  }

  #find({ namespace, name }: Named): StoredItem | undefined {
    return new Snapshot(this.#log).item(this.#kind, namespace, name);
  }

  #require(target: Named): StoredItem {
    const item = this.#find(target);
    if (!item) throw notFound(this.#kind, target.name);
    return item;
  }
}

async function timed<T>(commit: Promise<T>): Promise<T> {
  const startedAt = performance.now();
  let result = "success";
  try {
    return await commit;
  } catch (error) {
    result = error instanceof StaleWriteError ? "conflict" : "failure";
    throw error;
  } finally {
    commitDurations.observe({ result }, (performance.now() - startedAt) / 1000);
  }
}

/** Runs a read-modify-write again whenever another write came between. One writer always wins, so the loop ends. */
async function retryStale<T>(attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof StaleWriteError)) throw error;
    }
  }
}

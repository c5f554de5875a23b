import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject, OwnerReference } from "../../registry/generic/object-meta.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import { foregroundFinalizer, orphanFinalizer } from "../../registry/generic/writes/metadata-rules.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { WorkQueue } from "../runtime/work-queue.ts";

interface Node {
  kind: StoredKind;
  object: KubeObject;
}

const isWaitingOn = ({ metadata }: KubeObject, finalizer: string): boolean =>
  !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(finalizer);

/** The GarbageCollector follows ownerReferences when there is no cluster whose garbage collector would. */
export class GarbageCollector implements Stoppable {
  readonly #registry: Registry;
  readonly #queue: WorkQueue;
  /** This map names, by uid, the objects that have owners or are being deleted. It keeps none of them parsed. */
  readonly #tracked = new Map<string, { kind: StoredKind; namespace: string; name: string }>();
  readonly #dependents = new Map<string, Set<string>>();
  readonly #subscriptions: (() => void)[];

  constructor({ registry, logger }: Context) {
    this.#registry = registry;
    this.#queue = new WorkQueue({
      name: "garbage-collector",
      concurrency: 32,
      onError: (err, uid) => logger.error({ err, uid }, "garbage collection failed"),
      work: async (uid) => {
        const node = this.#find(uid);
        if (node) await (node.object.metadata.deletionTimestamp ? this.#finalize(node) : this.#collect(node));
      },
    });
    this.#subscriptions = registry.storedKinds.map((kind) => {
      for (const object of registry.list(kind)) this.#track(kind, object, undefined);
      return registry.onChange(kind, (current, previous) => this.#track(kind, current, previous));
    });
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    await this.#queue.stop();
  }

  #track(kind: StoredKind, current: KubeObject | undefined, previous: KubeObject | undefined): void {
    const uid = (current ?? previous)?.metadata.uid ?? "";
    this.#tracked.delete(uid);
    for (const owner of previous?.metadata.ownerReferences ?? []) {
      this.#dependents.get(owner.uid)?.delete(uid);
      if (this.#dependents.get(owner.uid)?.size === 0) this.#dependents.delete(owner.uid);
      this.#queue.add(owner.uid);
    }
    for (const owner of current?.metadata.ownerReferences ?? []) {
      this.#dependents.set(owner.uid, (this.#dependents.get(owner.uid) ?? new Set<string>()).add(uid));
    }
    if (current?.metadata.ownerReferences || current?.metadata.deletionTimestamp) {
      const { namespace = "", name } = current.metadata;
      this.#tracked.set(uid, { kind, namespace, name });
      this.#queue.add(uid);
    }
    if (!current || current.metadata.deletionTimestamp)
      for (const dependent of this.#dependents.get(uid) ?? []) this.#queue.add(dependent);
  }

  #find(uid: string): Node | undefined {
    const tracked = this.#tracked.get(uid);
    if (!tracked) return undefined;
    const { kind, namespace, name } = tracked;
    const object = this.#registry.get(kind, namespace, name);
    return object?.metadata.uid === uid ? { kind, object } : undefined;
  }

  #listDependents({ metadata }: KubeObject): Node[] {
    return [...(this.#dependents.get(metadata.uid ?? "") ?? [])].flatMap((uid) => this.#find(uid) ?? []);
  }

  /** An owner of a kind that is not stored here cannot be checked, and so keeps its dependent. */
  #classifyOwner(
    reference: OwnerReference,
    { metadata: { namespace = "" } }: KubeObject,
  ): "present" | "waiting" | "gone" {
    const kind = this.#registry.storedKinds.find(
      (other) => other.kind === reference.kind && other.apiVersion === reference.apiVersion,
    );
    if (!kind || (kind.namespaced && !namespace)) return "present";
    const owner = this.#registry.get(kind, kind.namespaced ? namespace : "", reference.name);
    if (owner?.metadata.uid !== reference.uid) return "gone";
    return isWaitingOn(owner, foregroundFinalizer) ? "waiting" : "present";
  }

  async #collect(node: Node): Promise<void> {
    const { kind, object } = node;
    const owners = object.metadata.ownerReferences ?? [];
    const leaving = owners.filter((owner) => this.#classifyOwner(owner, object) !== "present");
    if (leaving.length === 0) return;
    if (leaving.length < owners.length)
      return this.#removeOwnerReferences(node, new Set(leaving.map(({ uid }) => uid)));
    const dependents = this.#listDependents(object);
    const isAwaited = leaving.some((owner) => this.#classifyOwner(owner, object) === "waiting");
    // In a cycle each would wait for the other, so this one is then not waited for.
    const isInCycle = dependents.some((dependent) => isWaitingOn(dependent.object, foregroundFinalizer));
    await this.#registry.remove(
      kind,
      object,
      isAwaited && dependents.length > 0 && !isInCycle ? "Foreground" : undefined,
    );
  }

  async #finalize({ kind, object }: Node): Promise<void> {
    const { uid = "" } = object.metadata;
    const dependents = this.#listDependents(object);
    if (isWaitingOn(object, orphanFinalizer)) {
      await Promise.all(
        dependents.map((dependent) => this.#removeOwnerReferences(dependent, new Set([uid]))),
      );
    } else {
      const blocks = ({ object: { metadata } }: Node): boolean =>
        metadata.uid !== uid &&
        !!metadata.ownerReferences?.some((owner) => owner.uid === uid && owner.blockOwnerDeletion);
      if (!isWaitingOn(object, foregroundFinalizer) || dependents.some(blocks)) return;
    }
    await this.#registry.modify(kind, object, ({ metadata }) => {
      metadata.finalizers = metadata.finalizers?.filter(
        (name) => name !== orphanFinalizer && name !== foregroundFinalizer,
      );
    });
  }

  #removeOwnerReferences({ kind, object }: Node, uids: Set<string>): Promise<void> {
    return this.#registry.modify(kind, object, ({ metadata }) => {
      metadata.ownerReferences = metadata.ownerReferences?.filter((owner) => !uids.has(owner.uid));
    });
  }
}

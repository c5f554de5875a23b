import { AdmissionError } from "../../registry/generic/errors.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { Context, Stoppable } from "./context.ts";
import { keyOf, ObjectIndex } from "./object-index.ts";
import { type QueueOptions, type Result, WorkQueue } from "./work-queue.ts";

export const refreshAnnotation = "chandler.dev/refresh";

export interface ControllerOptions<T extends KubeObject>
  extends Pick<QueueOptions, "concurrency" | "perNamespace"> {
  kind: StoredKind<T>;
  /** `signal` is aborted when the object changes or goes, and at shutdown. */
  reconcile(object: T, signal: AbortSignal): Promise<Result>;
}

/**
 * Reconciles every object of a kind: at start, when its spec or refresh annotation changes, when
 * content that it publishes is lost, and when asked to. Its own status writes do not wake it.
 */
export class Controller<T extends KubeObject> implements Stoppable {
  readonly #context: Context;
  readonly #kind: StoredKind<T>;
  readonly #queue: WorkQueue;
  readonly #subscriptions: (() => void)[] = [];

  constructor(context: Context, options: ControllerOptions<T>) {
    const { registry, content, logger } = context;
    const { kind, concurrency, perNamespace } = options;
    this.#context = context;
    this.#kind = kind;
    this.#queue = new WorkQueue({
      name: kind.plural,
      concurrency,
      perNamespace,
      onError: (err, key) => logger.error({ err, kind: kind.kind, key }, "reconciling failed"),
      async work(key, signal) {
        const [namespace = "", name = ""] = key.split("/");
        const object = registry.get(kind, namespace, name);
        if (!object) return undefined;
        return options.reconcile(object, signal).catch((error: unknown) => {
          // Any write may meet a webhook, whose refusal the object's owner must be able to see.
          if (error instanceof AdmissionError) context.events?.warn(object, "AdmissionFailed", error.message);
          throw error;
        });
      },
    });
    this.onChange(kind, (current, previous) => {
      if (generationKey(current) !== generationKey(previous))
        this.restart(...placeOf((current ?? previous) as T));
    });
    if (kind.content)
      this.#subscriptions.push(
        content.onLoss((digest) =>
          this.enqueueWhere("", (object) => kind.content?.(object).includes(digest) ?? false),
        ),
      );
    this.enqueueWhere("", () => true);
  }

  enqueue(namespace: string | undefined, name: string): void {
    this.#queue.add(objectKey(namespace ?? "", name));
  }

  /** Like `enqueue`, and aborts the work that is running on the object. */
  restart(namespace: string | undefined, name: string): void {
    this.#queue.restart(objectKey(namespace ?? "", name));
  }

  enqueueAll(objects: T[]): void {
    for (const object of objects) this.#queue.add(keyOf(object));
  }

  enqueueWhere(namespace: string | undefined, test: (object: T) => boolean): void {
    for (const object of this.#context.registry.list(this.#kind, namespace))
      if (test(object)) this.enqueue(...placeOf(object));
  }

  /** Hears of another kind's changes for as long as the controller runs. */
  onChange<Other extends KubeObject>(
    kind: StoredKind<Other>,
    listener: (current: Other | undefined, previous: Other | undefined) => void,
  ): void {
    this.#subscriptions.push(this.#context.registry.onChange(kind, listener));
  }

  /** The objects of a kind, by the object in their own namespace that each names. It ends with the controller. */
  index<User extends KubeObject>(kind: StoredKind<User>, nameIn: (user: User) => string): ObjectIndex<User> {
    const index = new ObjectIndex(this.#context.registry, kind, (user) => [
      objectKey(user.metadata.namespace ?? "", nameIn(user)),
    ]);
    this.#subscriptions.push(() => index.stop());
    return index;
  }

  /** Reconciles the objects that depend on one of another kind, whenever what they read of it changes. */
  watchesReferenced<Other extends KubeObject>(
    kind: StoredKind<Other>,
    nameIn: (object: T) => string,
    read: (other: Other | undefined) => unknown,
  ): void {
    const dependents = this.index(this.#kind, nameIn);
    this.watches(kind, read, (other) => dependents.get(keyOf(other)));
  }

  /** When what `read` gives of an object changes, reconciles those that depend on it, before or after. */
  watches<Other extends KubeObject>(
    kind: StoredKind<Other>,
    read: (other: Other | undefined) => unknown,
    dependentsOf: (other: Other) => T[],
  ): void {
    this.onChange(kind, (current, previous) => {
      if (JSON.stringify(read(current)) === JSON.stringify(read(previous))) return;
      for (const other of [current, previous]) if (other) this.enqueueAll(dependentsOf(other));
    });
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    await this.#queue.stop();
  }
}

function placeOf({ metadata }: KubeObject): [namespace: string | undefined, name: string] {
  return [metadata.namespace, metadata.name];
}

/** Changes whenever the user asks for something new. */
export function generationKey(object: KubeObject | undefined): string {
  const { uid, generation, annotations } = object?.metadata ?? {};
  return `${uid} ${generation} ${annotations?.[refreshAnnotation]}`;
}

import { RetryLaterError } from "../../lib/async/retry.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { AdmissionError } from "../../registry/generic/errors.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { Context, Stoppable } from "./context.ts";
import { keyOf, ObjectIndex } from "./object-index.ts";
import { type Reconciled, retrying, stalled } from "./readiness.ts";
import { StatusWriter } from "./status.ts";
import { defaultBackoff, type QueueOptions, type Result, WorkQueue } from "./work-queue.ts";

export const refreshAnnotation = "chandler.dev/refresh";
const maxRetryAfterMs = 600_000;

export interface ReconcileContext<T extends Reconciled> {
  /** The signal is aborted when the object changes or goes, and at shutdown. */
  signal: AbortSignal;
  status: StatusWriter<T>;
}

/** A reconcile marks its outcome on the status, or throws a ReasonError, which becomes the outcome. */
export type Reconcile<T extends Reconciled> = (
  object: T,
  context: ReconcileContext<T>,
) => Promise<Result | void>;

export interface ControllerOptions<T extends Reconciled>
  extends Pick<QueueOptions, "concurrency" | "perNamespace"> {
  /** Gives a thrown error its reason. An error that gets none is logged and retried, and changes no status. */
  explain?: (error: unknown, object: T) => unknown;
  /** Sets the kind's own conditions and fields after a ReasonError, and says when to retry. */
  onFailure?: (object: T, error: ReasonError, status: StatusWriter<T>) => Result | void | Promise<Result>;
}

/** Begins a controller: declare what it watches, and then start it. */
export function controllerFor<T extends Reconciled>(
  context: Context,
  kind: StoredKind<T>,
  options: ControllerOptions<T>,
): Controller<T> {
  return new Controller(context, kind, options);
}

/**
 * A Controller reconciles every object of a kind: at start, when its spec or refresh annotation changes,
 * when content that it publishes is lost, and when a watch asks. Its own status writes do not wake it.
 */
export class Controller<T extends Reconciled> implements Stoppable {
  readonly #context: Context;
  readonly #kind: StoredKind<T>;
  readonly #options: ControllerOptions<T>;
  readonly #subscriptions: (() => void)[] = [];
  #queue: WorkQueue | undefined;

  constructor(context: Context, kind: StoredKind<T>, options: ControllerOptions<T>) {
    this.#context = context;
    this.#kind = kind;
    this.#options = options;
    this.onChange(kind, (current, previous) => {
      if (generationKey(current) !== generationKey(previous))
        this.#queue?.restart(keyOf((current ?? previous) as T));
    });
    if (kind.content)
      this.#subscriptions.push(
        context.content.onLoss((digest) =>
          this.enqueueWhere((object) => !!kind.content?.(object).includes(digest)),
        ),
      );
  }

  start(reconcile: Reconcile<T>): this {
    const { registry, logger, events } = this.#context;
    const { concurrency, perNamespace } = this.#options;
    this.#queue = new WorkQueue({
      name: this.#kind.plural,
      concurrency,
      perNamespace,
      onError: (err, key) => logger.error({ err, kind: this.#kind.kind, key }, "reconciling failed"),
      work: async (key, signal) => {
        const [namespace = "", name = ""] = key.split("/");
        const object = registry.get(this.#kind, namespace, name);
        if (!object) return undefined;
        return this.#run(reconcile, object, signal).catch((error: unknown) => {
          // Any write may meet a webhook, whose refusal the object's owner must be able to see.
          if (error instanceof AdmissionError) events?.warn(object, "AdmissionFailed", error.message);
          throw error;
        });
      },
    });
    this.enqueueWhere(() => true);
    return this;
  }

  async #run(reconcile: Reconcile<T>, object: T, signal: AbortSignal): Promise<Result | void> {
    const { explain, onFailure } = this.#options;
    const status = new StatusWriter(this.#context, this.#kind, object);
    let result: Result | void;
    try {
      result = await reconcile(object, { signal, status });
    } catch (thrown) {
      signal.throwIfAborted();
      const error = explain?.(thrown, object) ?? thrown;
      if (!(error instanceof ReasonError)) throw error;
      status.mark(error.isStalled ? stalled(error) : retrying(error));
      result = onFailure ? await onFailure(object, error, status) : defaultBackoff;
      result = obeyRetryAfter(thrown) ?? result;
    }
    await status.flush();
    return result;
  }

  enqueue(namespace: string | undefined, name: string): void {
    this.#queue?.add(objectKey(namespace ?? "", name));
  }

  /** Enqueues the object, and aborts the reconcile that is running on it. */
  restart(namespace: string | undefined, name: string): void {
    this.#queue?.restart(objectKey(namespace ?? "", name));
  }

  enqueueAll(objects: T[]): void {
    for (const object of objects) this.#queue?.add(keyOf(object));
  }

  enqueueWhere(test: (object: T) => boolean): void {
    this.enqueueAll(this.#context.registry.list(this.#kind).filter(test));
  }

  /** Calls the listener for each change of a kind, for as long as the controller runs. */
  onChange<Other extends KubeObject>(
    kind: StoredKind<Other>,
    listener: (current: Other | undefined, previous: Other | undefined) => void,
  ): this {
    this.#subscriptions.push(this.#context.registry.onChange(kind, listener));
    return this;
  }

  /** When what `read` gives of an object changes, reconciles the objects that depend on it, before or after. */
  watches<Other extends KubeObject>(
    kind: StoredKind<Other>,
    read: (other: Other | undefined) => unknown,
    findDependents: (other: Other) => T[],
  ): this {
    return this.#watchKeys(kind, read, (other) => findDependents(other).map(keyOf));
  }

  #watchKeys<Other extends KubeObject>(
    kind: StoredKind<Other>,
    read: (other: Other | undefined) => unknown,
    findKeys: (other: Other) => string[],
  ): this {
    return this.onChange(kind, (current, previous) => {
      if (JSON.stringify(read(current)) === JSON.stringify(read(previous))) return;
      for (const other of [current, previous])
        for (const key of other ? findKeys(other) : []) this.#queue?.add(key);
    });
  }

  /** Watches the object, in the same namespace, that each reconciled object names. */
  watchesReferenced<Other extends KubeObject>(
    kind: StoredKind<Other>,
    referencedName: (object: T) => string,
    read: (other: Other | undefined) => unknown,
  ): this {
    const dependents = this.index(this.#kind, referencedName);
    return this.#watchKeys(kind, read, (other) => dependents.keys(keyOf(other)));
  }

  /** Indexes a kind by the object that each names in its own namespace. The index ends with the controller. */
  index<User extends KubeObject>(
    kind: StoredKind<User>,
    referencedName: (user: User) => string,
  ): ObjectIndex<User> {
    const index = new ObjectIndex(this.#context.registry, kind, (user) => [
      objectKey(user.metadata.namespace ?? "", referencedName(user)),
    ]);
    this.#subscriptions.push(() => index.stop());
    return index;
  }

  async stop(): Promise<void> {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    await this.#queue?.stop();
  }
}

/** The key changes whenever the user asks for something new. */
export function generationKey(object: KubeObject | undefined): string {
  const { uid, generation, annotations } = object?.metadata ?? {};
  return `${uid} ${generation} ${annotations?.[refreshAnnotation]}`;
}

/** Returns when to come back if the error is a source's Retry-After, which is obeyed for up to ten minutes. */
export function obeyRetryAfter(error: unknown): Result | undefined {
  if (!(error instanceof RetryLaterError)) return undefined;
  return { requeueAfterMs: Math.min(error.waitMs, maxRetryAfterMs) };
}

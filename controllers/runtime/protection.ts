// Deletion protection waits on nothing outside the log, so it cannot hang a namespace.
import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Context } from "./context.ts";
import type { Controller } from "./controller.ts";
import { keyOf } from "./object-index.ts";
import { type Readiness, type Reconciled, stalled } from "./readiness.ts";

/** An object carries this finalizer while others use it. */
export class UseFinalizer<T extends Reconciled> {
  readonly #context: Context;
  readonly #kind: StoredKind<T>;
  readonly #name: string;

  /** `controller` reconciles the kind, and must call `update` when it does. */
  constructor(context: Context, controller: Controller<T>, kind: StoredKind<T>, name: string) {
    this.#context = context;
    this.#kind = kind;
    this.#name = name;
    // A replace of the whole object drops the finalizer without changing the generation.
    controller.onChange(kind, (current, previous) => {
      if (current && previous && this.#isOn(previous) && !this.#isOn(current))
        controller.enqueueAll([current]);
    });
  }

  /** Adds or removes the finalizer. Returns an outcome when the object's deletion must wait. */
  async update(object: T, users: KubeObject[], plural: string): Promise<Readiness | undefined> {
    const isUsed = users.length > 0;
    if (isUsed && object.metadata.deletionTimestamp) {
      const names = users
        .slice(0, 10)
        .map((user) =>
          user.metadata.namespace === object.metadata.namespace ? user.metadata.name : keyOf(user),
        );
      return stalled({
        reason: "DeletionFailed",
        message: `deletion waits for the ${plural} that use it: ${names.join(", ")}`,
      });
    }
    if (isUsed !== this.#isOn(object)) {
      await this.#context.registry.modify(this.#kind, object, ({ metadata }) => {
        // An object that was deleted in the meantime can take no new finalizer.
        if (isUsed && metadata.deletionTimestamp) return;
        const others = metadata.finalizers?.filter((other) => other !== this.#name) ?? [];
        metadata.finalizers = isUsed ? [...others, this.#name] : others;
      });
    }
    return undefined;
  }

  #isOn({ metadata }: T): boolean {
    return metadata.finalizers?.includes(this.#name) ?? false;
  }
}

// Deletion protection. It waits on nothing outside the log, so it cannot hang a namespace.
import type { ConditionState } from "../../registry/generic/conditions.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Context, Stoppable } from "./context.ts";
import { Controller } from "./controller.ts";
import { keyOf } from "./object-index.ts";
import { type Reconciled, StatusWriter, stalled } from "./status.ts";

export interface Protection<T extends Reconciled, User extends KubeObject> {
  kind: StoredKind<T>;
  finalizer: string;
  usedBy: StoredKind<User>;
  /** The object, in the user's own namespace, that it uses. */
  nameIn(this: void, user: User): string;
}

/** A finalizer that an object carries while others use it. */
export class UseFinalizer<T extends KubeObject> {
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

  /** Sets or lifts it. Returns the conditions of an object whose deletion must wait. */
  async update(object: T, users: KubeObject[], plural: string): Promise<ConditionState[] | undefined> {
    const isUsed = users.length > 0;
    if (isUsed && object.metadata.deletionTimestamp) {
      const names = users
        .slice(0, 10)
        .map((user) =>
          user.metadata.namespace === object.metadata.namespace ? user.metadata.name : keyOf(user),
        );
      return stalled("DeletionFailed", `deletion waits for the ${plural} that use it: ${names.join(", ")}`);
    }
    if (isUsed !== this.#isOn(object)) {
      await this.#context.registry.modify(this.#kind, object, ({ metadata }) => {
        // It was deleted in the meantime, and can take no new finalizer.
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

/** Keeps a finalizer on an object while those of one other kind name it. */
export function protectWhileUsed<T extends Reconciled, User extends KubeObject>(
  context: Context,
  { kind, finalizer: name, usedBy, nameIn }: Protection<T, User>,
): Stoppable {
  const controller: Controller<T> = new Controller(context, {
    kind,
    concurrency: 16,
    async reconcile(object) {
      const waiting = await finalizer.update(object, users.get(keyOf(object)), usedBy.plural);
      if (waiting) await new StatusWriter(context, kind, object).write(waiting);
      return undefined;
    },
  });
  const finalizer = new UseFinalizer(context, controller, kind, name);
  const users = controller.index(usedBy, nameIn);
  controller.onChange(usedBy, (current, previous) => {
    if (current && previous && nameIn(current) === nameIn(previous)) return;
    for (const user of [current, previous])
      if (user) controller.enqueue(user.metadata.namespace, nameIn(user));
  });
  return controller;
}

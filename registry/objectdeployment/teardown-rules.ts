// Object deployments and object sets share these rules for deletion.
import type { KubeObject } from "../generic/object-meta.ts";
import { orphanFinalizer } from "../generic/writes/metadata-rules.ts";

const teardownFinalizer = "chandler.dev/teardown";

/** This finalizer replaces the teardown finalizer on an object that is deleted with `--cascade=orphan`. */
const releaseFinalizer = "chandler.dev/release";

export const teardownRules = {
  /** The finalizer is there from the first write on, so that no deletion can slip past the teardown. */
  prepare(this: void, { metadata }: KubeObject): void {
    if (metadata.deletionTimestamp || metadata.finalizers?.includes(teardownFinalizer)) return;
    metadata.finalizers = [...(metadata.finalizers ?? []), teardownFinalizer];
  },
  /** The garbage collector may take `orphan` off before the controller looks, so the orphaning is recorded in the same write. */
  prepareDelete(this: void, { metadata }: KubeObject): void {
    if (!metadata.finalizers?.includes(orphanFinalizer)) return;
    metadata.finalizers = [
      ...new Set(metadata.finalizers.map((name) => (name === teardownFinalizer ? releaseFinalizer : name))),
    ];
  },
};

export const isOrphaning = ({ metadata }: KubeObject): boolean =>
  !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(releaseFinalizer);

export const isTearingDown = ({ metadata }: KubeObject): boolean =>
  !!metadata.deletionTimestamp &&
  !!metadata.finalizers?.includes(teardownFinalizer) &&
  !metadata.finalizers.includes(releaseFinalizer);

export function removeOwnFinalizers({ metadata }: KubeObject): void {
  metadata.finalizers = metadata.finalizers?.filter(
    (name) => name !== teardownFinalizer && name !== releaseFinalizer,
  );
}

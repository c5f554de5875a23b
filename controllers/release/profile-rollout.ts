// This file carries out the plan of a Profile's rollout: it stores the revision, and marks the bindings.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { inBatches } from "../../lib/async/in-batches.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { uniqueNameOf } from "../../registry/release/conflicts.ts";
import type { Profile } from "../../registry/release/profile.ts";
import { releases } from "../../registry/release/release.ts";
import { type ReleaseBinding, releaseBindings } from "../../registry/release/release-binding.ts";
import {
  encodeSnapshot,
  revisionAnnotation,
  revisionOf,
  type Snapshot,
  snapshotDigest,
  waitingForWave,
} from "../../registry/release/revisions.ts";
import { type Member, planRollout } from "../../registry/release/rollout-plan.ts";
import type { Target } from "../../registry/release/target.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import type { Context } from "../runtime/context.ts";
import type { ReconcileContext } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { readReadiness } from "../runtime/readiness.ts";
import type { Result } from "../runtime/work-queue.ts";
import type { References } from "./references.ts";

export interface BoundTarget {
  target: Target;
  /** The binding is absent until it exists with the Profile's present spec. */
  binding?: ReleaseBinding;
}

function toMember({ target, binding }: BoundTarget, uniqueName: string | undefined): Member {
  const readiness = readReadiness(binding);
  const waitingSince = findCondition(binding?.status, "Reconciling")?.lastTransitionTime;
  return {
    key: keyOf(target),
    labels: target.metadata.labels,
    allowed: binding?.metadata.annotations?.[revisionAnnotation],
    published: binding?.status?.revision,
    reported: binding?.status?.reported,
    hasChart: !!binding?.status?.chartURL,
    isNameInUse: !!target.status?.releases?.some((one) => one.uniqueName === uniqueName && one.published),
    isWaiting: readiness?.reason === waitingForWave,
    waitingSinceMs: waitingSince ? Date.parse(waitingSince) : undefined,
    problem: readiness?.state === "Retrying" ? readiness.message : undefined,
    isLeftOut: readiness?.state === "Stalled",
    createdMs: Date.parse((binding ?? target).metadata.creationTimestamp ?? ""),
  };
}

/** Plans the rollout, and writes the status that is marked so far together with it. */
export async function advanceRollout(
  { registry, content }: Context,
  references: References,
  profile: Profile,
  bound: BoundTarget[],
  { signal, status }: ReconcileContext<Profile>,
): Promise<Result | undefined> {
  const spec = profile.spec.rollout;
  if (!spec) return void status.setFields({ rollout: undefined });
  const [release] = references.named(releases, profile, profile.spec.releaseRef);
  const version = release && references.versionOf(release).object;
  // Without a revision, each Target keeps what it has, and the waves keep their state.
  if (!release || !version) return undefined;
  const digest = snapshotDigest({ release, version });
  const previous = profile.status?.rollout;
  const nowMs = Date.now();
  const plan = planRollout({
    spec,
    revision: revisionOf(digest),
    previous,
    members: bound.map((one) => toMember(one, uniqueNameOf(release, version))),
    nowMs,
  });

  const needed = [plan.status.completedRevision, ...plan.status.waves.map(({ revision }) => revision)];
  const snapshots = [digest];
  for (const other of previous?.snapshots ?? [])
    if (other !== digest && needed.includes(revisionOf(other)) && (await content.isWhole(other)))
      snapshots.push(other);
  status.setFields({ rollout: { ...plan.status, snapshots } });
  if (previous?.snapshots?.includes(digest) && (await content.isWhole(digest))) await status.flush();
  else
    await content.stage(async (stage) => {
      const file = join(stage.folder, "revision.json");
      await writeFile(file, encodeSnapshot({ release, version }));
      await stage.commit(file, digest);
      // The stage keeps the file from being swept only until this function returns.
      await status.flush();
    });

  const writes = bound.flatMap(({ target, binding }) => {
    const revision = plan.allowances.get(keyOf(target));
    if (!binding || revision === undefined) return [];
    return () =>
      registry.modify(releaseBindings, binding, ({ metadata }) => {
        metadata.annotations = { ...metadata.annotations, [revisionAnnotation]: revision };
      });
  });
  const failures = await inBatches(writes, signal);
  if (failures.length > 0) throw new ReasonError("BindingFailed", joinFirst(failures));
  return plan.dueMs ? { requeueAfterMs: plan.dueMs - nowMs } : undefined;
}

/** Reads an earlier revision of the Profile's Release, if it is still stored. */
export async function readSnapshot(
  content: ContentStore,
  profile: Profile,
  revision: string,
): Promise<Snapshot | undefined> {
  const digest = profile.status?.rollout?.snapshots?.find((other) => revisionOf(other) === revision);
  if (!digest || !(await content.isWhole(digest))) return undefined;
  const snapshot = JSON.parse(await content.use(digest, (path) => readFile(path, "utf8"))) as Snapshot;
  if (snapshot.release.metadata.namespace !== profile.metadata.namespace) return undefined;
  // Caches tell objects apart by their uid.
  snapshot.release.metadata.uid = digest;
  return snapshot;
}

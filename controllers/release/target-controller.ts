import type { Found } from "../../lib/errors/reason-error.ts";
import { getControllerOf } from "../../registry/generic/object-meta.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { profiles } from "../../registry/release/profile.ts";
import { findPullConflict } from "../../registry/release/pull-secrets.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type ChartRegistry, registries } from "../../registry/release/registry.ts";
import { type RegistryBinding, registryBindings } from "../../registry/release/registry-binding.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import { type ReleaseBinding, releaseBindings } from "../../registry/release/release-binding.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import { revisionAnnotation } from "../../registry/release/revisions.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import {
  bootstrapDestination,
  entriesIn,
  entryUrl,
  publishedBy,
  pushProblem,
} from "../../registry/release/task-specs.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { falseCondition, readReadiness, retrying } from "../runtime/readiness.ts";
import type { Result } from "../runtime/work-queue.ts";
import type { BindingController } from "./binding-controller.ts";
import { retryAfter } from "./chart-repository.ts";
import { intoNamespaceOf, namespaceOf, ownedBy, type References } from "./references.ts";
import { versionKey } from "./release-controller.ts";
import { bindingReadiness, markTarget } from "./target-conditions.ts";
import { type TargetOutcome, TargetReconciler } from "./target-reconciler.ts";
import { completeFromRegistry, summarizeReleases } from "./target-summary.ts";
import { isNewsToTarget, numberOf, TargetTasks } from "./target-tasks.ts";

const retrySoon: Result = { maxBackoffMs: 1000 };

/** The status stands in while no task says what is pushed, so that a binding with a new releaseRef finds its chart. */
function lastKnownChart(target: Target, binding: ReleaseBinding): string | undefined {
  return target.status?.chartURL && binding.status?.chartURL;
}

/** Flux uninstalls a release that leaves the Target, so its report must not count if the same chart returns. */
function dropOrphanedReports(status: Target["status"]): Target["status"] {
  const isPublished = (name: string): boolean =>
    !!status?.releases?.some(({ uniqueName, published }) => uniqueName === name && published);
  return { ...status, reports: status?.reports?.filter(({ uniqueName }) => isPublished(uniqueName)) };
}

export function startTargetController(
  context: Context,
  references: References,
  bindings: BindingController,
): Stoppable {
  function findRenderRegistry(target: Target): Found<ChartRegistry> {
    const found = references.renderRegistryOf(target);
    const problem = found.object && pushProblem(found.object);
    return problem ? { problem } : found;
  }

  const reconcile: Reconcile<Target> = async (target, { signal, status }) => {
    if (target.metadata.deletionTimestamp) return undefined;
    const tasks = new TargetTasks(context.registry, references, target);
    const { object: registry, problem } = findRenderRegistry(target);
    if (problem) {
      const isClean = await tasks.removeAll();
      const message = `the Target has no Registry to push to: ${problem.message}`;
      const readiness = retrying({ reason: "RegistryNotResolved", message });
      for (const binding of references.bindingsOf(target)) {
        const chartURL = lastKnownChart(target, binding);
        // A reported failure must go on halting its rollout.
        const { revision, reported } = (chartURL && binding.status) || {};
        bindings.report(binding, { readiness, chartURL, revision, reported });
      }
      status.mark(retrying(problem)).setConditions(falseCondition("RegistryResolved", problem));
      return isClean ? undefined : retrySoon;
    }

    const numberBefore = numberOf(tasks.newestBootstrap);
    const run = (): Promise<TargetOutcome> =>
      new TargetReconciler(context, references, { target, registry, tasks }, signal).run();
    const { hostname } = registry.spec;
    const { states, entries, bootstrap, result } = await (readReadiness(target)
      ? run()
      : status.during(
          () => status.markReconciling({ reason: "Pending", message: `waiting for ${hostname}` }),
          run,
        ));
    const pushed = tasks.pushedBootstrap;
    const pushedEntries = entriesIn(pushed);
    const summary = summarizeReleases(target, states, pushedEntries, tasks.all);
    // The summary can do without what the registry would add, so a failure only asks for another try.
    const retry = await completeFromRegistry(
      summary,
      context.sources,
      bootstrapDestination(target, registry),
      signal,
    ).catch(retryAfter);
    signal.throwIfAborted();
    const isClean = await tasks.prune(states.flatMap(({ task }) => task ?? []));
    const pullConflict = findPullConflict(references.boundRegistries(keyOf(target)));
    markTarget(status, hostname, states, bootstrap, pullConflict);
    // The number of a cancelled task stays used, because its push may have landed.
    const numbers = [numberBefore, numberOf(tasks.newestBootstrap), target.status?.bootstrapVersion].filter(
      (number) => number !== undefined,
    );
    status.setFields({
      bootstrapVersion: numbers.length > 0 ? Math.max(...numbers) : undefined,
      chartURL: pushed?.status?.chartURL ?? target.status?.chartURL,
      releases: pushed || !target.status?.chartURL ? summary : target.status.releases,
    });
    // The Target's status goes first, because a client that sees a binding Ready may report on its chart.
    await status.flush();
    if (pushed && target.status?.reports?.some(({ uniqueName }) => !pushedEntries.has(uniqueName)))
      await context.registry.modifyStatus(targets, target, dropOrphanedReports);
    const siblings = states.map(({ binding }) => binding);
    for (const state of states) {
      const { binding } = state;
      const [name = "", entry] = publishedBy(binding, siblings, pushedEntries) ?? [];
      const readiness = bindingReadiness(state, bootstrap, entry, entries.get(name));
      // A held binding says what it has even before a task does, since its Profile asks whether it is new.
      const held = state.isHeld && !state.task && entries.get(state.earlierName ?? "");
      const known = entry ?? held;
      const chartURL = known ? entryUrl(known) : pushed ? undefined : lastKnownChart(target, binding);
      const lastRevision = chartURL === binding.status?.chartURL ? binding.status?.revision : undefined;
      const digest = summary.find(({ uniqueName }) => uniqueName === name)?.published?.digest;
      bindings.report(binding, {
        readiness,
        chartURL,
        revision: readiness.state === "Ready" ? state.revision : lastRevision,
        reported: target.status?.reports?.find((report) => report.digest === digest)?.state,
      });
    }
    return result ?? retry ?? (isClean ? undefined : retrySoon);
  };

  const pullingBy = (binding: RegistryBinding): Target[] =>
    references.named(targets, binding, binding.spec.targetRef);
  const boundTo = (release: Release): Target[] =>
    references.bindingsByRelease
      .get(keyOf(release))
      .flatMap((binding) => references.targetOf(binding).object ?? []);
  const ownerOf = (task: RenderTask): Target[] => references.named(targets, task, getControllerOf(task));

  const controller = controllerFor(context, targets, { concurrency: 64, perNamespace: 16 });
  return controller
    .watches(
      targets,
      (target) => [target?.metadata.labels, target?.status?.reports],
      (target) => [target],
    )
    .watches(
      releaseBindings,
      (binding) => [
        generationKey(binding),
        binding?.metadata.ownerReferences,
        binding?.metadata.annotations?.[revisionAnnotation],
      ],
      (binding) => references.named(targets, binding, binding.spec.targetRef),
    )
    .watches(
      releases,
      (release) => [generationKey(release), release?.metadata.labels, release?.status],
      boundTo,
    )
    .watches(componentVersions, versionKey, (version) =>
      references.releasesByVersion.get(keyOf(version)).flatMap(boundTo),
    )
    .watches(
      profiles,
      (profile) => profile?.spec.rollout && [profile.spec.rollout.paused, profile.spec.rollout.waves],
      (profile) =>
        ownedBy(references.bindingsByOwnerUid, profile.metadata).flatMap(
          (binding) => references.targetOf(binding).object ?? [],
        ),
    )
    .watches(registryBindings, generationKey, pullingBy)
    .watches(registries, generationKey, (registry) => [
      ...references.targetsByRegistry.get(keyOf(registry)),
      ...references.registryBindingsByRegistry.get(keyOf(registry)).flatMap(pullingBy),
    ])
    .onChange(renderTasks, (current, previous) => {
      if (isNewsToTarget(current, previous))
        for (const task of [current, previous]) if (task) controller.enqueueAll(ownerOf(task));
    })
    .watches(referenceGrants, generationKey, (grant) => [
      ...context.registry.list(targets, namespaceOf(grant)),
      ...references.targetsByRegistry.get(intoNamespaceOf(grant)),
      ...references.releasesByVersion.get(intoNamespaceOf(grant)).flatMap(boundTo),
      ...references.tasksBySourceNamespace.get(namespaceOf(grant)).flatMap(ownerOf),
    ])
    .start(reconcile);
}

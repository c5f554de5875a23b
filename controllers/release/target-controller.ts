import { getControllerOf } from "../../registry/generic/object-meta.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { conflictAmong } from "../../registry/release/pull-secrets.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { registries } from "../../registry/release/registry.ts";
import { type RegistryBinding, registryBindings } from "../../registry/release/registry-binding.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import { type ReleaseBinding, releaseBindings } from "../../registry/release/release-binding.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import { entriesIn, entryUrl, publishedBy } from "../../registry/release/task-specs.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type ReconcileContext } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { falseCondition, readReadiness, retrying } from "../runtime/readiness.ts";
import type { Result } from "../runtime/work-queue.ts";
import type { BindingController } from "./binding-controller.ts";
import { intoNamespaceOf, type Links, namespaceOf } from "./links.ts";
import { bindingReadiness, markTarget } from "./target-conditions.ts";
import { reconcileTarget, type TargetState } from "./target-reconciler.ts";
import { numberOf, TargetTasks } from "./target-tasks.ts";

const again: Result = { maxBackoffMs: 1000 };

/** While no task tells what is pushed. It is how a binding whose releaseRef changed finds its chart again. */
function lastKnownChart(target: Target, binding: ReleaseBinding): string | undefined {
  return target.status?.chartURL && binding.status?.chartURL;
}

export function startTargetController(
  context: Context,
  links: Links,
  bindings: BindingController,
): Stoppable {
  async function reconcile(
    target: Target,
    { signal, status }: ReconcileContext<Target>,
  ): Promise<Result | void> {
    if (target.metadata.deletionTimestamp) return undefined;
    const tasks = new TargetTasks(context.registry, links, target);
    const { object: registry, problem } = links.renderRegistryOf(target);
    if (problem) {
      const isClean = await tasks.removeAll();
      const message = `the Target has no Registry: ${problem.message}`;
      for (const binding of links.bindingsOf(target))
        bindings.report(binding, {
          readiness: retrying({ reason: "RegistryNotResolved", message }),
          chartURL: lastKnownChart(target, binding),
        });
      status.mark(retrying(problem)).setConditions(falseCondition("RegistryResolved", problem));
      return isClean ? undefined : again;
    }

    const pass = (): Promise<TargetState> =>
      reconcileTarget(context, links, { target, registry, tasks }, signal);
    const { hostname } = registry.spec;
    const { slots, bootstrap, next } = await (readReadiness(target)
      ? pass()
      : status.during(
          () => status.markReconciling({ reason: "Pending", message: `waiting for ${hostname}` }),
          pass,
        ));
    const pushed = tasks.pushedBootstrap;
    const entries = entriesIn(pushed);
    const siblings = slots.map(({ binding }) => binding);
    for (const slot of slots) {
      const [, entry] = publishedBy(slot.binding, siblings, entries) ?? [];
      const chartURL = entry && entryUrl(entry);
      bindings.report(slot.binding, {
        readiness: bindingReadiness(slot, bootstrap, chartURL),
        chartURL: pushed ? chartURL : lastKnownChart(target, slot.binding),
      });
    }
    const isClean = await tasks.prune(slots.flatMap(({ task }) => task ?? []));
    const pullConflict = conflictAmong(links.boundRegistries(keyOf(target)));
    markTarget(status, hostname, slots, bootstrap, pullConflict);
    status.setFields({
      bootstrapVersion: numberOf(tasks.newestBootstrap) ?? target.status?.bootstrapVersion,
      chartURL: pushed?.status?.chartURL ?? target.status?.chartURL,
    });
    return next ?? (isClean ? undefined : again);
  }

  const pullingBy = (binding: RegistryBinding): Target[] =>
    links.named(targets, binding, binding.spec.targetRef);
  const boundTo = (release: Release): Target[] =>
    links.bindingsByRelease.get(keyOf(release)).flatMap((binding) => links.targetOf(binding).object ?? []);
  const ownerOf = (task: RenderTask): Target[] => links.named(targets, task, getControllerOf(task));

  return controllerFor(context, targets, { concurrency: 64, perNamespace: 16 })
    .watches(
      releaseBindings,
      (binding) => [generationKey(binding), binding?.metadata.ownerReferences],
      (binding) => links.named(targets, binding, binding.spec.targetRef),
    )
    .watches(
      releases,
      (release) => [generationKey(release), release?.metadata.labels, release?.status],
      boundTo,
    )
    .watches(componentVersions, generationKey, (version) =>
      links.releasesByVersion.get(keyOf(version)).flatMap(boundTo),
    )
    .watches(registryBindings, generationKey, pullingBy)
    .watches(registries, generationKey, (registry) => [
      ...links.targetsByRegistry.get(keyOf(registry)),
      ...links.registryBindingsByRegistry.get(keyOf(registry)).flatMap(pullingBy),
    ])
    .watches(renderTasks, (task) => [generationKey(task), readReadiness(task)], ownerOf)
    .watches(referenceGrants, generationKey, (grant) => [
      ...context.registry.list(targets, namespaceOf(grant)),
      ...links.targetsByRegistry.get(intoNamespaceOf(grant)),
      ...links.releasesByVersion.get(intoNamespaceOf(grant)).flatMap(boundTo),
      ...links.tasksBySourceNamespace.get(namespaceOf(grant)).flatMap(ownerOf),
    ])
    .start(reconcile);
}

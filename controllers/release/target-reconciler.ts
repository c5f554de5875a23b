// One pass over a Target: release tasks first, then the bootstrap task that refers to their charts.

import { messageOf } from "../../lib/errors/message.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { bootstrapNumberIn } from "../../registry/release/names.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import type { RenderTask } from "../../registry/release/render-task.ts";
import type { Target } from "../../registry/release/target.ts";
import { bootstrapDestination, bootstrapSpec, entriesIn } from "../../registry/release/task-specs.ts";
import type { Context } from "../runtime/context.ts";
import { readReadiness } from "../runtime/readiness.ts";
import { type Result, requeueNow } from "../runtime/work-queue.ts";
import { numbered, publishedEntries } from "./bootstrap-history.ts";
import { ChartRepository, retryAfter } from "./chart-repository.ts";
import { type Links, namespaceOf } from "./links.ts";
import { noBindings, problemOfTask } from "./target-conditions.ts";
import { type BindingState, TargetPlan } from "./target-plan.ts";
import { numberOf, type TargetTasks } from "./target-tasks.ts";
import { tagConflict } from "./task-controller.ts";

/** Manifests that are applied to an empty or restored store arrive one by one, and Flux uninstalls what a chart lacks. */
const settleMs = 10_000;

/** How long a Target still waits before it changes a chart that it knows only from the registry. */
function msUntilSettled(target: Target, slots: BindingState[]): number {
  const bootstrapReady = findCondition(target.status, "BootstrapReady");
  const latest = [
    target.metadata.creationTimestamp,
    bootstrapReady?.lastTransitionTime,
    ...slots.map(({ binding }) => binding.metadata.creationTimestamp),
  ].reduce((sofar, time) => (time ? Math.max(sofar, Date.parse(time)) : sofar), 0);
  return Math.min(latest + settleMs - Date.now(), settleMs);
}

export interface TargetState {
  slots: BindingState[];
  bootstrap: Found<RenderTask>;
  next?: Result;
}

const pending = (message: string): Found<RenderTask> => ({ problem: { reason: "Pending", message } });

function outcomeOf(task: RenderTask): Found<RenderTask> {
  const problem = problemOfTask(task, "Failed");
  return problem ? { problem } : { object: task };
}

export async function reconcileTarget(
  context: Context,
  links: Links,
  { target, registry, tasks }: { target: Target; registry: ChartRegistry; tasks: TargetTasks },
  signal: AbortSignal,
): Promise<TargetState> {
  const use = <R>(work: (repository: ChartRepository) => Promise<R>): Promise<R> =>
    ChartRepository.use(
      context.sources,
      namespaceOf(target),
      bootstrapDestination(target, registry),
      signal,
      work,
    );
  const newest = tasks.newestBootstrap;
  const lastUsed = Math.max(numberOf(newest) ?? -1, target.status?.bootstrapVersion ?? -1);
  const isNew = lastUsed < 0;
  if (isNew && links.bindingsOf(target).length === 0)
    return { slots: [], bootstrap: { problem: noBindings } };

  const reading = newest ? Promise.resolve(entriesIn(newest)) : use(publishedEntries);
  // Release charts are pushed, or say why not, even when the registry cannot be read.
  const published = await reading.catch(() => undefined);
  signal.throwIfAborted();
  const plan = new TargetPlan(context.registry, links, target, registry, published ?? new Map());
  const { slots } = plan;
  let next: Result | undefined;
  await Promise.all(
    slots.map(async (slot) => {
      if (!slot.wanted || slot.loss) return;
      try {
        slot.task = await tasks.ensureRelease(
          slot.binding.spec.releaseRef.name,
          slot.wanted.spec,
          slot.wanted.source,
        );
      } catch (error) {
        slot.problem = {
          reason: "ReleaseFailed",
          message: `cannot create its RenderTask: ${messageOf(error)}`,
        };
        next = retryAfter(error);
      }
    }),
  );

  async function publish(): Promise<Found<RenderTask>> {
    await reading;
    // So that changes which were made together give one chart. A task that is slow reports within seconds.
    if (slots.some(({ task }) => task && !readReadiness(task)))
      return pending("release charts are being pushed");
    const entries = plan.entries();
    if (isNew && entries.size === 0 && !published) return pending("no release chart is pushed yet");
    const changesUnknownChart =
      !newest && published?.size && !jsonEqual(Object.fromEntries(entries), Object.fromEntries(published));
    const waitMs = changesUnknownChart ? msUntilSettled(target, slots) : 0;
    if (waitMs > 0) {
      next = { requeueAfterMs: waitMs };
      return pending(
        "the registry holds other releases for this Target; waiting briefly for further bindings",
      );
    }
    const specWith = (number: number): RenderTask["spec"] => bootstrapSpec(target, registry, entries, number);
    const isCurrent =
      newest && readReadiness(newest)?.reason !== tagConflict && jsonEqual(newest.spec, specWith(lastUsed));
    if (isCurrent) return outcomeOf(newest);
    const spec = await use((repository) => numbered(repository, lastUsed, specWith));
    // The store is older than the registry, whose newest chart the next pass starts from.
    if (newest?.spec.baseURL === spec.baseURL && (bootstrapNumberIn(spec.tag) ?? 0) > lastUsed + 1) {
      await tasks.removeBootstraps();
      next = requeueNow;
      return pending("the registry holds a newer chart for this Target, which is being read");
    }
    return outcomeOf(await tasks.ensureBootstrap(spec));
  }

  const bootstrap = await publish().catch((error: unknown): Found<RenderTask> => {
    signal.throwIfAborted();
    next = retryAfter(error);
    return { problem: { reason: "Failed", message: `cannot make the bootstrap chart: ${messageOf(error)}` } };
  });
  return { slots, bootstrap, next };
}

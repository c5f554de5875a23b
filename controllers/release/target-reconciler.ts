// A Target's reconcile creates its release tasks, and then the bootstrap task that refers to their charts.
import { messageOf } from "../../lib/errors/message.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { parseBootstrapNumber } from "../../registry/release/names.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import type { RenderTask } from "../../registry/release/render-task.ts";
import type { Target } from "../../registry/release/target.ts";
import { bootstrapDestination, buildBootstrapSpec, entriesIn } from "../../registry/release/task-specs.ts";
import type { Context } from "../runtime/context.ts";
import { readReadiness } from "../runtime/readiness.ts";
import { type Result, requeueNow } from "../runtime/work-queue.ts";
import { assignNumber, pullEntries } from "./bootstrap-history.ts";
import { ChartRepository, retryAfter } from "./chart-repository.ts";
import { namespaceOf, type References } from "./references.ts";
import { noBindings, taskProblem } from "./target-conditions.ts";
import { type BindingState, TargetPlan } from "./target-plan.ts";
import { numberOf, type TargetTasks } from "./target-tasks.ts";
import { tagConflict } from "./task-controller.ts";

/** Manifests that are applied to an empty or restored store arrive one by one, and Flux uninstalls what a chart lacks. */
const settleMs = 10_000;

/** Returns how long a Target still waits before it changes a chart that it knows only from the registry. */
function msUntilSettled(target: Target, states: BindingState[]): number {
  const bootstrapReady = findCondition(target.status, "BootstrapReady");
  const latest = [
    target.metadata.creationTimestamp,
    bootstrapReady?.lastTransitionTime,
    ...states.map(({ binding }) => binding.metadata.creationTimestamp),
  ].reduce((sofar, time) => (time ? Math.max(sofar, Date.parse(time)) : sofar), 0);
  return Math.min(latest + settleMs - Date.now(), settleMs);
}

export interface TargetOutcome {
  states: BindingState[];
  bootstrap: Found<RenderTask>;
  result?: Result;
}

const pending = (message: string): Found<RenderTask> => ({ problem: { reason: "Pending", message } });

function taskOutcome(task: RenderTask): Found<RenderTask> {
  const problem = taskProblem(task, "Failed");
  return problem ? { problem } : { object: task };
}

export async function reconcileTarget(
  context: Context,
  references: References,
  { target, registry, tasks }: { target: Target; registry: ChartRegistry; tasks: TargetTasks },
  signal: AbortSignal,
): Promise<TargetOutcome> {
  const destination = bootstrapDestination(target, registry);
  const use = <R>(work: (repository: ChartRepository) => Promise<R>): Promise<R> =>
    ChartRepository.use(context.sources, namespaceOf(target), destination, signal, work);
  const newest = tasks.newestBootstrap;
  const lastUsed = Math.max(numberOf(newest) ?? -1, target.status?.bootstrapVersion ?? -1);
  const isNew = lastUsed < 0;
  if (isNew && references.bindingsOf(target).length === 0)
    return { states: [], bootstrap: { problem: noBindings } };

  const reading = newest ? Promise.resolve(entriesIn(newest)) : use(pullEntries);
  // Release charts are pushed, or say why not, even when the registry cannot be read.
  const published = await reading.catch(() => undefined);
  signal.throwIfAborted();
  const plan = new TargetPlan(context.registry, references, target, registry, published ?? new Map());
  const { states } = plan;
  let result: Result | undefined;
  await Promise.all(
    states.map(async (state) => {
      if (!state.wanted || state.loss) return;
      try {
        state.task = await tasks.ensureRelease(state.binding.spec.releaseRef.name, state.wanted);
      } catch (error) {
        const message = `cannot create its RenderTask: ${messageOf(error)}`;
        state.problem = { reason: "ReleaseFailed", message };
        result = retryAfter(error);
      }
    }),
  );

  async function publish(): Promise<Found<RenderTask>> {
    await reading;
    // Waiting lets changes that were made together give one chart. A slow task reports within seconds.
    if (states.some(({ task }) => task && !readReadiness(task)))
      return pending("release charts are being pushed");
    const entries = plan.entries();
    if (isNew && entries.size === 0 && !published) return pending("no release chart is pushed yet");
    const changesUnknownChart =
      !newest && published?.size && !jsonEqual(Object.fromEntries(entries), Object.fromEntries(published));
    const waitMs = changesUnknownChart ? msUntilSettled(target, states) : 0;
    if (waitMs > 0) {
      result = { requeueAfterMs: waitMs };
      return pending(
        "the registry holds other releases for this Target; waiting briefly for further bindings",
      );
    }
    const specWith = (number: number): RenderTask["spec"] =>
      buildBootstrapSpec(target, registry, entries, number);
    const isCurrent =
      newest && readReadiness(newest)?.reason !== tagConflict && jsonEqual(newest.spec, specWith(lastUsed));
    if (isCurrent) return taskOutcome(newest);
    const spec = await use((repository) => assignNumber(repository, lastUsed, specWith));
    // The store is older than the registry, so the next reconcile starts from the registry's newest chart.
    if (newest?.spec.baseURL === spec.baseURL && (parseBootstrapNumber(spec.tag) ?? 0) > lastUsed + 1) {
      await tasks.removeBootstraps();
      result = requeueNow;
      return pending("the registry holds a newer chart for this Target, which is being read");
    }
    return taskOutcome(await tasks.ensureBootstrap(spec));
  }

  const bootstrap = await publish().catch((error: unknown): Found<RenderTask> => {
    signal.throwIfAborted();
    result = retryAfter(error);
    return { problem: { reason: "Failed", message: `cannot make the bootstrap chart: ${messageOf(error)}` } };
  });
  return { states, bootstrap, result };
}

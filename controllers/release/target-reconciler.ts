// A Target's reconcile creates its release tasks, and then the bootstrap task that refers to their charts.
import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { type BootstrapPlan, planBootstrap } from "../../registry/release/bootstrap-plan.ts";
import { parseBootstrapNumber } from "../../registry/release/names.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import type { RenderTask } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import {
  bootstrapDestination,
  buildBootstrapSpec,
  type Entries,
  entriesIn,
  type TaskSpec,
} from "../../registry/release/task-specs.ts";
import type { Context } from "../runtime/context.ts";
import { keyOf } from "../runtime/object-index.ts";
import { isReady, readReadiness } from "../runtime/readiness.ts";
import { defaultBackoff, type Result, requeueNow } from "../runtime/work-queue.ts";
import { assignNumber, pullEntries } from "./bootstrap-history.ts";
import { ChartRepository, retryAfter } from "./chart-repository.ts";
import { namespaceOf, type References } from "./references.ts";
import { type BindingState, TargetBindings } from "./target-bindings.ts";
import { noBindings, taskProblem } from "./target-conditions.ts";
import { numberOf, type TargetTasks, type WantedChart } from "./target-tasks.ts";
import { tagConflict } from "./task-controller.ts";

/** Manifests that are applied to an empty or restored store arrive one by one, and Flux uninstalls what a chart lacks. */
const settleMs = 10_000;

/** Returns how long a Target still waits before it changes a chart that it knows only from the registry. */
function msUntilSettled(target: Target, states: BindingState[]): number {
  const latest = [
    target.metadata.creationTimestamp,
    // A busy server may come to a binding long after its creation, and is then as slow to take the others.
    ...["ReleasesResolved", "BootstrapReady"].map(
      (type) => findCondition(target.status, type)?.lastTransitionTime,
    ),
    ...states.map(({ binding }) => binding.metadata.creationTimestamp),
  ].reduce((sofar, time) => (time ? Math.max(sofar, Date.parse(time)) : sofar), 0);
  return Math.min(latest + settleMs - Date.now(), settleMs);
}

export interface TargetOutcome {
  states: BindingState[];
  /** The Target should have these entries. */
  entries: Entries;
  bootstrap: Found<RenderTask>;
  result?: Result;
}

const pending = (message: string): Found<RenderTask> => ({ problem: { reason: "Pending", message } });

function areEqual(one: Entries, other: Entries): boolean {
  return jsonEqual(Object.fromEntries(one), Object.fromEntries(other));
}

function taskOutcome(task: RenderTask): Found<RenderTask> {
  const problem = taskProblem(task, "Failed");
  return problem ? { problem } : { object: task };
}

/** A TargetReconciler serves for one reconcile of one Target. */
export class TargetReconciler {
  readonly #context: Context;
  readonly #references: References;
  readonly #target: Target;
  readonly #registry: ChartRegistry;
  readonly #tasks: TargetTasks;
  readonly #signal: AbortSignal;
  readonly #newest: RenderTask | undefined;
  /** No bootstrap chart that Chandler knows of has a higher number. It is -1 for a new Target. */
  readonly #lastUsed: number;
  #result: Result | undefined;

  constructor(
    context: Context,
    references: References,
    { target, registry, tasks }: { target: Target; registry: ChartRegistry; tasks: TargetTasks },
    signal: AbortSignal,
  ) {
    this.#context = context;
    this.#references = references;
    this.#target = target;
    this.#registry = registry;
    this.#tasks = tasks;
    this.#signal = signal;
    this.#newest = tasks.newestBootstrap;
    this.#lastUsed = Math.max(numberOf(this.#newest) ?? -1, target.status?.bootstrapVersion ?? -1);
  }

  async run(): Promise<TargetOutcome> {
    if (this.#lastUsed < 0 && this.#references.bindingsOf(this.#target).length === 0)
      return { states: [], entries: new Map(), bootstrap: { problem: noBindings } };
    const pulling = this.#needsRegistry() ? this.#use(pullEntries) : undefined;
    // Release charts are pushed, or say why not, even when the registry cannot be read.
    const pulled = await pulling?.catch(() => undefined);
    this.#signal.throwIfAborted();
    const published = this.#mergePublished(pulled);
    const bindings = this.#readBindings(this.#target, published);
    const { states } = bindings;
    const writes: Promise<void>[] = [];
    for (const state of states) {
      if (isSliceOver()) await yieldToEventLoop();
      const wanted = await bindings
        .chooseChart(state, this.#context.content, this.#signal)
        .catch((error: unknown) => {
          this.#signal.throwIfAborted();
          state.problem = { reason: "ValuesFailed", message: messageOf(error) };
          this.#result = defaultBackoff;
        });
      if (wanted) writes.push(this.#ensureReleaseTask(state, wanted));
    }
    await Promise.all(writes);
    const plan = planBootstrap(bindings.planInput());
    this.#explain(states, plan);

    const publish = async (): Promise<Found<RenderTask>> => {
      await this.#cancelRemoval(plan.entries, published);
      await pulling;
      return (
        this.#findReasonToWait(states, plan, pulled) ??
        this.#ensureBootstrapTask(plan.entries, published, states)
      );
    };
    const bootstrap = await publish().catch((error: unknown): Found<RenderTask> => {
      this.#signal.throwIfAborted();
      this.#result = retryAfter(error);
      return {
        problem: { reason: "Failed", message: `cannot make the bootstrap chart: ${messageOf(error)}` },
      };
    });
    return { states, entries: plan.entries, bootstrap, result: this.#result };
  }

  #use<R>(work: (repository: ChartRepository) => Promise<R>): Promise<R> {
    const destination = bootstrapDestination(this.#target, this.#registry);
    return ChartRepository.use(
      this.#context.sources,
      namespaceOf(this.#target),
      destination,
      this.#signal,
      work,
    );
  }

  #readBindings(target: Target, published: Entries): TargetBindings {
    return new TargetBindings(this.#context.registry, this.#references, target, this.#registry, published);
  }

  /** Reports whether the tasks may not tell what the registry's newest bootstrap chart holds. */
  #needsRegistry(): boolean {
    if (!this.#newest || numberOf(this.#newest) !== this.#lastUsed) return true;
    return !this.#tasks.pushedBootstrap && readReadiness(this.#newest)?.state === "Retrying";
  }

  /** Flux may have the pushed chart or the one that is being pushed, so the entries of both count as published. */
  #mergePublished(pulled: Entries | undefined): Entries {
    const pushed = this.#tasks.pushedBootstrap;
    const underWay = isReady(this.#newest) ? undefined : this.#newest;
    return new Map([...entriesIn(pushed), ...(pulled ?? []), ...entriesIn(underWay)]);
  }

  async #ensureReleaseTask(state: BindingState, wanted: WantedChart): Promise<void> {
    try {
      state.task = await this.#tasks.ensureRelease(wanted);
    } catch (error) {
      state.problem = {
        reason: "ReleaseFailed",
        message: `cannot create its RenderTask: ${messageOf(error)}`,
      };
      this.#result = retryAfter(error);
    }
  }

  /** Tells each binding what the plan made of it. */
  #explain(states: BindingState[], { blocked, retained }: BootstrapPlan): void {
    for (const state of states) {
      const key = keyOf(state.binding);
      state.problem ??= blocked.get(key);
      const names = retained.filter(({ claim }) => claim.key === key).map(({ uniqueName }) => uniqueName);
      if (!state.problem || names.length === 0) continue;
      const message = `${state.problem.message}. It may be the successor of ${names.join(", ")}, which the Target keeps until then`;
      state.problem = { ...state.problem, message };
    }
    // No event tells the Target when a Profile gives up a claim that never became a binding.
    if (retained.some(({ claim }) => !claim.key)) this.#result ??= defaultBackoff;
  }

  /** A chart that drops a release must not land once it is out of date, because the release may be claimed again. */
  async #cancelRemoval(entries: Entries, published: Entries): Promise<void> {
    const newest = this.#newest;
    if (!newest || isReady(newest)) return;
    const underWay = entriesIn(newest);
    if (underWay.size < published.size && !areEqual(entries, underWay)) await this.#tasks.cancel(newest);
  }

  #findReasonToWait(
    states: BindingState[],
    { entries, retained }: BootstrapPlan,
    pulled: Entries | undefined,
  ): Found<RenderTask> | undefined {
    // Waiting lets changes that were made together give one chart. A slow task reports within seconds.
    if (states.some(({ task }) => task && !readReadiness(task)))
      return pending("release charts are being pushed");
    if (this.#lastUsed < 0 && entries.size === 0 && !pulled) return pending("no release chart is pushed yet");
    if (this.#newest || !pulled?.size) return undefined;
    const isComplete = retained.length === 0 && areEqual(entries, pulled);
    const waitMs = isComplete ? 0 : msUntilSettled(this.#target, states);
    if (waitMs <= 0) return undefined;
    this.#result = { requeueAfterMs: waitMs };
    return pending(
      "the registry holds other releases for this Target, so Chandler is waiting briefly in case their bindings are still being created",
    );
  }

  async #ensureBootstrapTask(
    entries: Entries,
    published: Entries,
    states: BindingState[],
  ): Promise<Found<RenderTask>> {
    const [newest, lastUsed] = [this.#newest, this.#lastUsed];
    const specWith = (number: number): TaskSpec =>
      buildBootstrapSpec(this.#target, this.#registry, entries, number);
    const isCurrent =
      newest && readReadiness(newest)?.reason !== tagConflict && jsonEqual(newest.spec, specWith(lastUsed));
    if (isCurrent) return taskOutcome(newest);
    const spec = await this.#use((repository) =>
      assignNumber(repository, lastUsed, specWith, this.#tasks.pushedBootstrap),
    );
    // The store is older than the registry, so the next reconcile starts from the registry's newest chart.
    if (newest?.spec.baseURL === spec.baseURL && (parseBootstrapNumber(spec.tag) ?? 0) > lastUsed + 1) {
      await this.#tasks.removeBootstraps();
      this.#result = requeueNow;
      return pending("the registry holds a newer chart for this Target, which is being read");
    }
    if (this.#dropsClaimedEntry(entries, published, states)) {
      this.#result = requeueNow;
      return pending("the bindings changed while the registry was read");
    }
    return taskOutcome(await this.#tasks.ensureBootstrap(spec));
  }

  /** A registry can take long to answer, so a removal is planned once more just before it becomes a task. */
  #dropsClaimedEntry(entries: Entries, published: Entries, before: BindingState[]): boolean {
    const dropped = [...published.keys()].filter((name) => !entries.has(name));
    if (dropped.length === 0) return false;
    const [target = this.#target] = this.#references.named(targets, this.#target, this.#target.metadata);
    const bindings = this.#readBindings(target, published);
    for (const state of bindings.states)
      state.task = before.find(
        ({ binding, uniqueName }) =>
          keyOf(binding) === keyOf(state.binding) && uniqueName === state.uniqueName,
      )?.task;
    const plan = planBootstrap(bindings.planInput());
    return dropped.some((name) => plan.entries.has(name));
  }
}

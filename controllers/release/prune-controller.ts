import { setTimeout as delay } from "node:timers/promises";
import { DeleteRefusedError } from "../../artifacts/sources/oci/pusher.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import { type ChartRegistry, registries } from "../../registry/release/registry.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { type Controller, controllerFor, generationKey, refreshAnnotation } from "../runtime/controller.ts";
import { isReady, trueCondition } from "../runtime/readiness.ts";
import type { Result } from "../runtime/work-queue.ts";
import { retryAfter } from "./chart-repository.ts";
import { NamespaceCharts } from "./namespace-charts.ts";
import { namespaceOf, type References } from "./references.ts";

const pruneFailed = "PruneFailed";
const deleteRefused = "DeleteRefused";
/** Pushes come in bursts, and one pruning after the burst is enough. */
const pauseMs = 1000;

interface Pruning {
  charts: NamespaceCharts;
  problem?: Problem;
}

function describeFailure(error: unknown): Problem {
  if (!(error instanceof DeleteRefusedError)) return { reason: "RegistryFailed", message: messageOf(error) };
  const message = `${error.message}. Nothing more is deleted until this Registry or its annotation ${refreshAnnotation} changes`;
  return { reason: deleteRefused, message };
}

/** The PruneController carries out keepCharts. It has a queue of its own, so that no finalizer waits on a registry. */
export class PruneController implements Stoppable {
  readonly #context: Context;
  readonly #references: References;
  readonly #tasks: Controller<RenderTask>;
  readonly #controller: Controller<ChartRegistry>;
  /** This map holds, by the generation key of a Registry, the state of each namespace that pushes to it. */
  readonly #prunings = new Map<string, Map<string, Pruning>>();

  constructor(
    context: Context,
    references: References,
    tasks: Controller<RenderTask>,
    onOutcome: (registry: ChartRegistry) => void,
  ) {
    this.#context = context;
    this.#references = references;
    this.#tasks = tasks;
    this.#controller = controllerFor(context, registries, { concurrency: 16, perNamespace: 4 })
      .onChange(registries, (current, previous) => {
        if (generationKey(current) !== generationKey(previous))
          this.#prunings.delete(generationKey(previous));
      })
      .watches(
        renderTasks,
        (task) => task && isReady(task),
        (task) => references.registriesPrunedIn(namespaceOf(task)),
      )
      .start(async (registry, { signal }) => {
        if (!registry.spec.keepCharts || registry.metadata.deletionTimestamp) return undefined;
        await delay(pauseMs, undefined, { signal });
        const result = await this.#prune(registry, signal);
        onOutcome(registry);
        return result;
      });
  }

  /** Returns PruneFailed while it holds. After a restart, the stored condition stands until the first outcome. */
  conditionsOf(registry: ChartRegistry): ConditionState[] {
    if (!registry.spec.keepCharts) return [];
    const prunings = this.#prunings.get(generationKey(registry));
    const problem = prunings
      ? [...prunings.values()].find((pruning) => pruning.problem)?.problem
      : findCondition(registry.status, pruneFailed);
    return problem ? [trueCondition(pruneFailed, problem.reason, problem.message)] : [];
  }

  stop(): Promise<void> {
    return this.#controller.stop();
  }

  async #prune(registry: ChartRegistry, signal: AbortSignal): Promise<Result | undefined> {
    const earlier = this.#prunings.get(generationKey(registry));
    const prunings = new Map<string, Pruning>();
    let result: Result | undefined;
    for (const namespace of new Set(this.#references.targetsPushingTo(registry).map(namespaceOf))) {
      const pruning = earlier?.get(namespace) ?? {
        charts: new NamespaceCharts(this.#context, this.#references, registry, namespace),
      };
      prunings.set(namespace, pruning);
      if (pruning.problem?.reason === deleteRefused) continue;
      try {
        await pruning.charts.prune(signal, (tasks) => this.#tasks.enqueueAll(tasks));
        pruning.problem = undefined;
      } catch (error) {
        pruning.problem = describeFailure(error);
        if (!(error instanceof DeleteRefusedError)) result = retryAfter(error);
      }
      signal.throwIfAborted();
    }
    this.#prunings.set(generationKey(registry), prunings);
    return result;
  }
}

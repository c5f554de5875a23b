import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { ConditionState } from "../../registry/generic/conditions.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import { chartUrlOf, renderChart } from "../../registry/release/charts.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import { targets } from "../../registry/release/target.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, refreshAnnotation } from "../runtime/controller.ts";
import { ready, StatusWriter, working } from "../runtime/status.ts";
import type { Result } from "../runtime/work-queue.ts";
import { ChartRepository, retryAfter } from "./chart-repository.ts";
import { holds, isReady, readinessOf, stuckOn, waitingFor } from "./conditions.ts";
import { type Links, namespaceOf } from "./links.ts";

/** How often a pushed chart is looked for, so that a registry which lost it gets it again. */
const checkIntervalMs = 10 * 60_000;

export const tagConflict = "TagConflict";
export const pushing = "Pushing";

/** For clients that wait on it before JobSucceeded or JobFailed. */
const scheduled = holds("JobScheduled", "JobScheduled", "it is rendered in process, with no Job");

/** As Helm writes a version in a registry. */
function tagOf({ spec }: RenderTask): string {
  return spec.tag.replaceAll("+", "_");
}

export function startTaskController(context: Context, links: Links): Stoppable {
  /** Each gives undefined if it was called off. */
  const pushes = new Map<string, Promise<string | undefined>>();

  /** Targets share release charts. While one task pushes a chart, the others take its outcome for theirs. */
  async function pushOnce(
    task: RenderTask,
    signal: AbortSignal,
    push: () => Promise<string>,
  ): Promise<string> {
    const { plainHTTP, pushSecretRef } = task.spec;
    const key = JSON.stringify([namespaceOf(task), chartUrlOf(task.spec), plainHTTP, pushSecretRef]);
    const begin = (): Promise<string | undefined> =>
      push()
        .catch((error: unknown) => {
          if (!signal.aborted) throw error;
          return undefined;
        })
        .finally(() => pushes.delete(key));
    for (;;) {
      signal.throwIfAborted();
      if (!pushes.has(key)) pushes.set(key, begin());
      const digest = await pushes.get(key);
      if (digest) return digest;
    }
  }

  /** Returns the digest that the tag holds. */
  async function publish(
    task: RenderTask,
    repository: ChartRepository,
    signal: AbortSignal,
  ): Promise<string> {
    const { spec } = task;
    const tag = tagOf(task);
    const chart = await renderChart(spec).catch((error: unknown) => {
      throw new ReasonError("RenderFailed", messageOf(error));
    });
    const present = await pushOnce(task, signal, async () => {
      const found = await repository.digestOf(tag);
      if (!found) await repository.push(tag, chart);
      return found ?? chart.digest;
    });
    if (present === chart.digest) return present;
    throw new ReasonError(
      tagConflict,
      `${chartUrlOf(spec)} holds something else, and is not overwritten; remove that tag, or change the input`,
    );
  }

  async function reconcile(task: RenderTask, signal: AbortSignal): Promise<Result> {
    const { metadata, spec } = task;
    if (metadata.deletionTimestamp) return undefined;
    const use = <R>(work: (repository: ChartRepository) => Promise<R>): Promise<R> =>
      ChartRepository.use(context.sources, namespaceOf(task), spec, signal, work);
    const chartURL = chartUrlOf(spec);
    if (isReady(task)) {
      try {
        const digest = await observeFetch(
          renderTasks,
          "poll",
          signal,
          use((repository) => repository.digestOf(tagOf(task))),
        );
        if (digest === task.status?.digest) return checkIntervalMs;
      } catch (error) {
        // A registry that cannot be asked is no evidence that the chart is gone.
        signal.throwIfAborted();
        context.logger.debug({ err: error, chartURL }, "cannot check a pushed chart");
        return checkIntervalMs;
      }
    }
    const status = new StatusWriter(context, renderTasks, task);
    const attempt = (): Promise<string> =>
      observeFetch(
        renderTasks,
        "push",
        signal,
        use((repository) => publish(task, repository, signal)),
      );
    try {
      // A first attempt that is slow says so, and its Target then goes on without it.
      const digest = await (readinessOf(task)
        ? attempt()
        : status.during(() => [scheduled, ...working(task, pushing, `pushing ${chartURL}`)], attempt));
      const message = `${chartURL} is pushed`;
      await status.write([scheduled, holds("JobSucceeded", "JobSucceeded", message), ...ready(message)], {
        chartURL,
        digest,
      });
      return checkIntervalMs;
    } catch (error) {
      signal.throwIfAborted();
      const isFinal = error instanceof ReasonError;
      const problem: Problem = { reason: isFinal ? error.reason : "PushFailed", message: messageOf(error) };
      const states: ConditionState[] = isFinal ? stuckOn(problem) : waitingFor(problem);
      await status.write([scheduled, holds("JobFailed", "JobFailed", problem.message), ...states], {
        chartURL: undefined,
        digest: undefined,
      });
      return isFinal ? checkIntervalMs : retryAfter(error);
    }
  }

  const controller = new Controller(context, {
    kind: renderTasks,
    concurrency: 64,
    perNamespace: 16,
    reconcile,
  });
  controller.watches(
    targets,
    (target) => target?.metadata.annotations?.[refreshAnnotation],
    (target) => links.tasksOf(target),
  );
  return controller;
}

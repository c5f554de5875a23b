import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import { chartUrlOf, renderChart } from "../../registry/release/charts.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import { targets } from "../../registry/release/target.ts";
import type { Context } from "../runtime/context.ts";
import { type Controller, controllerFor, type Reconcile, refreshAnnotation } from "../runtime/controller.ts";
import { isReady, readReadiness, trueCondition } from "../runtime/readiness.ts";
import type { Result } from "../runtime/work-queue.ts";
import { ChartRepository, retryAfter } from "./chart-repository.ts";
import { namespaceOf, type References } from "./references.ts";

/** A pushed chart is looked for this often, so that a registry which lost it gets it again. */
const checkLater: Result = { requeueAfterMs: 10 * 60_000 };

export const tagConflict = "TagConflict";
export const pushing = "Pushing";

/** Some clients wait for JobScheduled before JobSucceeded or JobFailed. */
const scheduled = trueCondition("JobScheduled", "JobScheduled", "it is rendered in process, with no Job");

/** Helm writes a version's `+` as `_` in a registry. */
function tagOf({ spec }: RenderTask): string {
  return spec.tag.replaceAll("+", "_");
}

export function startTaskController(context: Context, references: References): Controller<RenderTask> {
  /** Each running push gives its digest, or undefined if it was aborted. */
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
      throw new ReasonError("RenderFailed", messageOf(error), { isStalled: true });
    });
    const present = await pushOnce(task, signal, async () => {
      const found = await repository.resolveDigest(tag);
      if (!found) await repository.push(tag, chart);
      return found ?? chart.digest;
    });
    if (present === chart.digest) return present;
    throw new ReasonError(
      tagConflict,
      `${chartUrlOf(spec)} holds something else, and is not overwritten; remove that tag, or change the input`,
      { isStalled: true },
    );
  }

  const reconcile: Reconcile<RenderTask> = async (task, { signal, status }) => {
    const { metadata, spec } = task;
    if (metadata.deletionTimestamp) return undefined;
    const use = <R>(action: "poll" | "push", work: (repository: ChartRepository) => Promise<R>): Promise<R> =>
      observeFetch(
        renderTasks,
        action,
        signal,
        ChartRepository.use(context.sources, namespaceOf(task), spec, signal, work),
      );
    const chartURL = chartUrlOf(spec);
    if (isReady(task)) {
      try {
        const digest = await use("poll", (repository) => repository.resolveDigest(tagOf(task)));
        if (digest === task.status?.digest) return checkLater;
      } catch (error) {
        // A registry that cannot be asked is no evidence that the chart is gone.
        signal.throwIfAborted();
        context.logger.debug({ err: error, chartURL }, "cannot check a pushed chart");
        return checkLater;
      }
    }
    const attempt = (): Promise<string> => use("push", (repository) => publish(task, repository, signal));
    // A first attempt that is slow says so, and its Target then goes on without it.
    const progress = { reason: pushing, message: `pushing ${chartURL}` };
    const digest = await (readReadiness(task)
      ? attempt()
      : status.during(() => status.markReconciling(progress).setConditions(scheduled), attempt));
    const message = `${chartURL} is pushed`;
    status.markReady(message).setFields({ chartURL, digest });
    status.setConditions(scheduled, trueCondition("JobSucceeded", "JobSucceeded", message));
    return checkLater;
  };

  return controllerFor(context, renderTasks, {
    concurrency: 64,
    perNamespace: 16,
    explain: (error) => withReason(error, "PushFailed"),
    onFailure(_task, error, status) {
      status.setConditions(scheduled, trueCondition("JobFailed", "JobFailed", error.message));
      status.setFields({ chartURL: undefined, digest: undefined });
      return error.isStalled ? checkLater : retryAfter(error.cause);
    },
  })
    .watches(
      targets,
      (target) => target?.metadata.annotations?.[refreshAnnotation],
      (target) => references.tasksOf(target),
    )
    .start(reconcile);
}

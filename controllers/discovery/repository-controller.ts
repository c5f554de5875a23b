import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { TaskThread } from "../../lib/threads/task-thread.ts";
import { components } from "../../registry/discovery/component.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, generationKey } from "../runtime/controller.ts";
import { ready, retrying, StatusWriter, suspended } from "../runtime/status.ts";
import { configurationOf, intervalOf } from "./configuration.ts";
import type { tasks } from "./ocm-worker.ts";

export function startRepositoryController(context: Context, thread: TaskThread<typeof tasks>): Stoppable {
  const controller = new Controller(context, {
    kind: repositories,
    concurrency: 64,
    perNamespace: 16,
    async reconcile(repository, signal) {
      const { metadata, spec } = repository;
      const status = new StatusWriter(context, repositories, repository);
      if (metadata.deletionTimestamp) return undefined;
      if (spec.suspend) {
        await status.write(suspended(repository));
        return undefined;
      }
      try {
        const { reach, effectiveOCMConfig } = await configurationOf(context, repository, repository);
        const check = thread.run("check", { ...reach, repositorySpec: spec.repositorySpec }, { signal });
        await observeFetch(repositories, "poll", signal, check);
        await status.write(ready("the repository can be reached"), { effectiveOCMConfig });
        return intervalOf(repository);
      } catch (error) {
        signal.throwIfAborted();
        await status.write(
          retrying(error instanceof ReasonError ? error.reason : "GetRepositoryFailed", messageOf(error)),
        );
        return { retryWithinMs: intervalOf(repository) };
      }
    },
  });
  // A Component that is written or refreshed does not wait out its Repository's backoff.
  controller.onChange(components, (current, previous) => {
    if (!current || generationKey(current) === generationKey(previous)) return;
    const { namespace = "" } = current.metadata;
    const { name } = current.spec.repositoryRef;
    if (findCondition(context.registry.get(repositories, namespace, name)?.status, "Reconciling"))
      controller.enqueue(namespace, name);
  });
  return controller;
}

import { withReason } from "../../lib/errors/reason-error.ts";
import { components } from "../../registry/discovery/component.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey } from "../runtime/controller.ts";
import { loadConfiguration, parseInterval } from "./configuration.ts";
import { ocmThread } from "./ocm-thread.ts";

export function startRepositoryController(context: Context): Stoppable {
  const controller = controllerFor(context, repositories, {
    concurrency: 64,
    perNamespace: 16,
    explain: (error) => withReason(error, "GetRepositoryFailed"),
    onFailure: (repository) => ({ maxBackoffMs: parseInterval(repository) }),
  });
  // A Component that is written or refreshed does not wait out its Repository's backoff.
  controller.onChange(components, (current, previous) => {
    if (!current || generationKey(current) === generationKey(previous)) return;
    const { namespace = "" } = current.metadata;
    const { name } = current.spec.repositoryRef;
    if (findCondition(context.registry.get(repositories, namespace, name)?.status, "Reconciling"))
      controller.enqueue(namespace, name);
  });
  return controller.start(async (repository, { signal, status }) => {
    const { metadata, spec } = repository;
    if (metadata.deletionTimestamp) return undefined;
    if (spec.suspend) return void status.markSuspended();
    const { repositoryAccess, effectiveOCMConfig } = await loadConfiguration(context, repository, repository);
    const check = ocmThread.run(
      "check",
      { ...repositoryAccess, repositorySpec: spec.repositorySpec },
      { signal },
    );
    await observeFetch(repositories, "poll", signal, check);
    status.markReady("the repository can be reached").setFields({ effectiveOCMConfig });
    return { requeueAfterMs: parseInterval(repository) };
  });
}

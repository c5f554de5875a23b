import { TaskThread } from "../../lib/threads/task-thread.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor } from "../runtime/controller.ts";
import { protectWhileUsed } from "../runtime/protection.ts";
import { retrying } from "../runtime/readiness.ts";
import { startComponentController } from "./component-controller.ts";
import type { tasks } from "./ocm-worker.ts";
import { startRepositoryController } from "./repository-controller.ts";

export function startControllers(context: Context): Stoppable[] {
  const thread = new TaskThread<typeof tasks>(new URL("./ocm-worker.js", import.meta.url), 90_000);
  return [
    startRepositoryController(context, thread),
    protectWhileUsed(context, {
      kind: repositories,
      finalizer: "chandler.dev/repository",
      usedBy: components,
      referencedName: ({ spec }) => spec.repositoryRef.name,
    }),
    startComponentController(context, thread),
    startReadinessController(context),
  ];
}

/** A Discovery's status says only whether a graph exists, so a new version of the graph causes no write. */
function startReadinessController(context: Context): Stoppable {
  return controllerFor(context, discoveries, { concurrency: 64 })
    .watchesReferenced(
      components,
      ({ spec }) => spec.componentRef.name,
      (component) => notReadyError("", component),
    )
    .start(async ({ metadata, spec }, { status }) => {
      const { name } = spec.componentRef;
      const problem = notReadyError(name, context.registry.get(components, metadata.namespace ?? "", name));
      if (problem) status.mark(retrying({ ...problem, reason: "ResourceIsNotAvailable" }));
      else status.markReady("the answer is the DiscoveryResult of this name");
    });
}

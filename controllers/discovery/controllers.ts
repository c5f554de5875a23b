import { TaskThread } from "../../lib/threads/task-thread.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller } from "../runtime/controller.ts";
import { protectWhileUsed } from "../runtime/protection.ts";
import { ready, retrying, StatusWriter } from "../runtime/status.ts";
import { startComponentController } from "./component-controller.ts";
import type { tasks } from "./ocm-worker.ts";
import { startRepositoryController } from "./repository-controller.ts";

export function startDiscoveryControllers(context: Context): Stoppable[] {
  const thread = new TaskThread<typeof tasks>(new URL("./ocm-worker.js", import.meta.url), 90_000);
  return [
    startRepositoryController(context, thread),
    protectWhileUsed(context, {
      kind: repositories,
      finalizer: "chandler.dev/repository",
      usedBy: components,
      nameIn: ({ spec }) => spec.repositoryRef.name,
    }),
    startComponentController(context, thread),
    startReadinessController(context),
  ];
}

/** A Discovery's status says only whether there is a graph, so a new version of the graph writes none of them. */
function startReadinessController(context: Context): Stoppable {
  const controller = new Controller(context, {
    kind: discoveries,
    concurrency: 64,
    async reconcile(discovery) {
      const { name } = discovery.spec.componentRef;
      const obstacle = notReadyError(
        name,
        context.registry.get(components, discovery.metadata.namespace ?? "", name),
      );
      const states = obstacle
        ? retrying("ResourceIsNotAvailable", obstacle.message)
        : ready("the answer is the DiscoveryResult of this name");
      await new StatusWriter(context, discoveries, discovery).write(states);
      return undefined;
    },
  });
  controller.watchesReferenced(
    components,
    ({ spec }) => spec.componentRef.name,
    (component) => notReadyError("", component),
  );
  return controller;
}

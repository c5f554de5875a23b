import { notReadyError } from "../../registry/discovery/answer.ts";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { retrying } from "../runtime/readiness.ts";
import { startComponentController } from "./component-controller.ts";
import { startRepositoryController } from "./repository-controller.ts";

export function startControllers(context: Context): Stoppable[] {
  return [
    startRepositoryController(context),
    startProtectionController(context),
    startComponentController(context),
    startReadinessController(context),
  ];
}

/** A Repository cannot be deleted while a Component names it. */
function startProtectionController(context: Context): Stoppable {
  const controller = controllerFor(context, repositories, { concurrency: 16 });
  const finalizer = new UseFinalizer(context, controller, repositories, "chandler.dev/repository");
  const users = controller.index(components, ({ spec }) => spec.repositoryRef.name);
  controller.onChange(components, (current, previous) => {
    if (current?.spec.repositoryRef.name === previous?.spec.repositoryRef.name) return;
    for (const user of [current, previous])
      if (user) controller.enqueue(user.metadata.namespace, user.spec.repositoryRef.name);
  });
  return controller.start(async (repository, { status }) => {
    const waiting = await finalizer.update(repository, users.get(keyOf(repository)), components.plural);
    if (waiting) status.mark(waiting);
  });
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

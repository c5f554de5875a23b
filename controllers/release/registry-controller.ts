import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type ChartRegistry, registries } from "../../registry/release/registry.ts";
import { registryBindings } from "../../registry/release/registry-binding.ts";
import type { RenderTask } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import { pushProblem } from "../../registry/release/task-specs.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { type Controller, controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { ready } from "../runtime/readiness.ts";
import { PruneController } from "./prune-controller.ts";
import { intoNamespaceOf, type References } from "./references.ts";

export function startRegistryControllers(
  context: Context,
  references: References,
  tasks: Controller<RenderTask>,
): Stoppable[] {
  const reconcile: Reconcile<ChartRegistry> = async (registry, { status }) => {
    const users = [
      ...references.targetsPushingTo(registry),
      ...references.registryBindingsByRegistry.get(keyOf(registry)),
    ];
    const waiting = await finalizer.update(registry, users, "targets and registrybindings");
    const { scanInterval, webhookPath } = registry.spec;
    const note =
      scanInterval || webhookPath
        ? "; it is not scanned, so use a ComponentFeed with spec.scan to find versions"
        : "";
    const unsupported = pushProblem(registry);
    status.mark(
      waiting ??
        ready(
          unsupported ? `Targets can only pull from it: ${unsupported.message}` : `Targets can use it${note}`,
        ),
    );
    status.setConditions(...pruner.conditionsOf(registry));
  };

  const controller = controllerFor(context, registries, { concurrency: 16 });
  const finalizer = new UseFinalizer(context, controller, registries, "chandler.dev/registry-ref");
  const namedBy = (target: Target): ChartRegistry[] =>
    references.named(registries, target, target.spec.renderRegistryRef);
  const pruner = new PruneController(context, references, tasks, (registry) =>
    controller.enqueueAll([registry]),
  );
  controller
    .watches(targets, generationKey, namedBy)
    .watches(registryBindings, generationKey, (user) =>
      references.named(registries, user, user.spec.registryRef),
    )
    .watches(referenceGrants, generationKey, (grant) =>
      references.targetsByRegistry.get(intoNamespaceOf(grant)).flatMap(namedBy),
    )
    .start(reconcile);
  return [pruner, controller];
}

import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { BindingController } from "./binding-controller.ts";
import { startFeedControllers } from "./feed-controller.ts";
import { startProfileController } from "./profile-controller.ts";
import { References } from "./references.ts";
import { startRegistryBindingController } from "./registry-binding-controller.ts";
import { startRegistryControllers } from "./registry-controller.ts";
import { startReleaseAndVersionControllers } from "./release-controller.ts";
import { startTargetController } from "./target-controller.ts";
import { startTaskController } from "./task-controller.ts";

export function startControllers(
  context: Context,
  { evaluator }: { evaluator: DiscoveryEvaluator },
): Stoppable[] {
  const references = new References(context.registry);
  const bindings = new BindingController(context, references);
  const tasks = startTaskController(context, references);
  const controllers = [
    ...startFeedControllers(context, references, evaluator),
    ...startReleaseAndVersionControllers(context, references),
    ...startRegistryControllers(context, references, tasks),
    startRegistryBindingController(context, references),
    startProfileController(context, references),
    bindings,
    startTargetController(context, references, bindings),
    tasks,
  ];
  // The indexes go last: a running reconcile would read empty ones as "nothing is bound".
  const stop = async (): Promise<void> => {
    await Promise.all(controllers.map(async (controller) => controller.stop()));
    references.stop();
  };
  return [{ stop }];
}

import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { BindingController } from "./binding-controller.ts";
import { startFeedController } from "./feed-controller.ts";
import { Links } from "./links.ts";
import { startProfileController } from "./profile-controller.ts";
import { startRegistryBindingController, startRegistryController } from "./registry-controller.ts";
import { startReleaseAndVersionControllers } from "./release-controller.ts";
import { startTargetController } from "./target-controller.ts";
import { startTaskController } from "./task-controller.ts";

export function startControllers(
  context: Context,
  { evaluator }: { evaluator: DiscoveryEvaluator },
): Stoppable[] {
  const links = new Links(context.registry);
  const bindings = new BindingController(context, links);
  const controllers = [
    startFeedController(context, links, evaluator),
    ...startReleaseAndVersionControllers(context, links),
    startRegistryController(context, links),
    startRegistryBindingController(context, links),
    startProfileController(context, links),
    bindings,
    startTargetController(context, links, bindings),
    startTaskController(context, links),
  ];
  // The indexes go last: to a pass that is still running, empty ones would say that nothing is bound.
  const stop = async (): Promise<void> => {
    await Promise.all(controllers.map(async (controller) => controller.stop()));
    await links.stop();
  };
  return [{ stop }];
}

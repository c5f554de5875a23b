import { crdRetentionPolicy } from "../extension/crd-retention.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { startDeploymentController } from "./deployment-controller.ts";
import { startSetController } from "./set-controller.ts";

export function startControllers(context: Context): Stoppable[] {
  // An extension's sets keep their CRDs even while the extension group is not served.
  return [startSetController(context, crdRetentionPolicy(context)), startDeploymentController(context)];
}

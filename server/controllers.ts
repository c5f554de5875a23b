import { startCatalogController } from "../controllers/catalog/controller.ts";
import { startDiscoveryControllers } from "../controllers/discovery/controllers.ts";
import { startExtensionController } from "../controllers/extension/controller.ts";
import { crdRetentionPolicy } from "../controllers/extension/crd-retention.ts";
import { startDeploymentController } from "../controllers/objectdeployment/deployment-controller.ts";
import { startSetController } from "../controllers/objectdeployment/set-controller.ts";
import { startReleaseControllers } from "../controllers/release/controllers.ts";
import type { Context, Stoppable } from "../controllers/runtime/context.ts";
import type { GroupName } from "./flags.ts";
import type { Services } from "./groups.ts";

type Start = (context: Context, services: Services, baseUrl: string) => Stoppable[];

/** The controllers of each API group. */
export const startControllers: Record<GroupName, Start> = {
  catalog: (context, { catalogs }, baseUrl) => [startCatalogController(context, catalogs, baseUrl)],
  discovery: (context) => startDiscoveryControllers(context),
  objectdeployment: (context) => [
    startSetController(context, crdRetentionPolicy(context)),
    startDeploymentController(context),
  ],
  extension: (context, { planner }) => [startExtensionController(context, planner)],
  release: (context, { answerer }) => startReleaseControllers(context, answerer),
};

// This is the one table of API groups. Its entries load late, because `--help` reads the names.
import type { Context, Stoppable } from "../controllers/runtime/context.ts";
import type { Group } from "../registry/generic/kind.ts";
import type { Services } from "./services.ts";

export interface ApiGroup {
  registry(this: void): Promise<{ createGroup(this: void, services: Services): Group }>;
  controllers(
    this: void,
  ): Promise<{ startControllers(this: void, context: Context, services: Services): Stoppable[] }>;
  /** The server suggests these commands once it has loaded the examples. */
  commandsToTry?: string[];
}

const table = {
  catalog: {
    registry: () => import("../registry/catalog/group.ts"),
    controllers: () => import("../controllers/catalog/controllers.ts"),
    commandsToTry: [
      "kubectl get catalogpackages",
      "kubectl get catalogbundles --field-selector spec.package=lighthouse",
    ],
  },
  discovery: {
    registry: () => import("../registry/discovery/group.ts"),
    controllers: () => import("../controllers/discovery/controllers.ts"),
    commandsToTry: ["kubectl get discoveryresults", "kubectl get discoveryresult kro-charts"],
  },
  objectdeployment: {
    registry: () => import("../registry/objectdeployment/group.ts"),
    controllers: () => import("../controllers/objectdeployment/controllers.ts"),
  },
  extension: {
    registry: () => import("../registry/extension/group.ts"),
    controllers: () => import("../controllers/extension/controllers.ts"),
  },
  release: {
    registry: () => import("../registry/release/group.ts"),
    controllers: () => import("../controllers/release/controllers.ts"),
  },
};

export type GroupName = keyof typeof table;

export const apiGroups: Record<GroupName, ApiGroup> = table;
export const groupNames = Object.keys(table) as GroupName[];

/** Builds every group, served or not, because backups and content sweeps must know every stored kind. */
export async function buildGroups(services: Services): Promise<Map<GroupName, Group>> {
  const modules = await Promise.all(
    groupNames.map(async (name) => [name, await apiGroups[name].registry()] as const),
  );
  return new Map(modules.map(([name, { createGroup }]) => [name, createGroup(services)]));
}

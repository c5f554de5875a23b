import { ReasonError } from "../../lib/errors/reason-error.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { clusterExtensions } from "../../registry/extension/cluster-extension.ts";
import type { PlannedInstall } from "../../registry/extension/dependencies/installs.ts";
import { firstBundleAnnotation } from "../../registry/extension/dependencies/neighbours.ts";
import { hasReason } from "../../registry/generic/errors.ts";
import type { Registry } from "../../registry/generic/registry.ts";

/** Creates an ordinary extension for each dependency. It has no owner, so nothing removes it automatically. */
export async function createDependencies(registry: Registry, installs: PlannedInstall[]): Promise<void> {
  const { apiVersion, kind } = clusterExtensions;
  for (const { install, spec } of installs) {
    const metadata = {
      name: install.package,
      labels: { "chandler.dev/installed-as": "dependency" },
      annotations: { [firstBundleAnnotation]: install.name },
    };
    await registry
      .create(clusterExtensions, cloneJson({ apiVersion, kind, metadata, spec }))
      .catch((error: unknown) => {
        if (!hasReason(error, "AlreadyExists")) throw error;
        throw new ReasonError(
          "DependenciesUnmet",
          `waiting for the extension ${install.package}, which another install has just created or which is being deleted`,
        );
      });
  }
}

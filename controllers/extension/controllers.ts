// This file declares what the extension controller watches, and finalizes deleted extensions.

import type { HostCluster } from "../../cluster/client.ts";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import {
  type ClusterExtension,
  clusterExtensions,
  describeUninstall,
  usesHelm,
} from "../../registry/extension/cluster-extension.ts";
import { readProgress } from "../../registry/extension/dependencies/neighbours.ts";
import { getDeployment } from "../../registry/extension/history/history.ts";
import { extensionOf } from "../../registry/extension/labels.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import { clusterObjectDeployments } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { clusterObjectSets } from "../../registry/objectdeployment/cluster-object-set.ts";
import {
  isOrphaning,
  isTearingDown,
  removeOwnFinalizers,
} from "../../registry/objectdeployment/teardown-rules.ts";
import { startClusterAccess } from "../rollout/cluster-access.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, type Reconcile } from "../runtime/controller.ts";
import { ApiPoller } from "./api-poller.ts";
import { markBlocked } from "./conditions.ts";
import { Reconciler } from "./reconciler.ts";
import type { ExtensionServices } from "./upgrader.ts";

/** The limit is high because a slow registry occupies one worker for each extension that pulls from it. */
const concurrency = 32;

export function startControllers(context: Context, services: ExtensionServices): Stoppable[] {
  return [context.cluster ? startWithCluster(context, context.cluster, services) : startStandalone(context)];
}

function startStandalone(context: Context): Stoppable {
  const message =
    "there is no cluster to install into; start Chandler with --kubeconfig. An ExtensionPlan works without one";
  return controllerFor(context, clusterExtensions, { concurrency }).start(async (extension, { status }) => {
    if (extension.metadata.deletionTimestamp)
      await context.registry.modify(clusterExtensions, extension, removeOwnFinalizers);
    else markBlocked(status, extension, { reason: "NoCluster", message });
  });
}

function startWithCluster(context: Context, host: HostCluster, services: ExtensionServices): Stoppable {
  const { registry } = context;
  const hasDeployments = registry.storedKinds.includes(clusterObjectDeployments as StoredKind);
  const controller = controllerFor(context, clusterExtensions, { concurrency });
  const wake = (name: string): void =>
    reconciler.upgrader.rendering.has(name) ? controller.restart("", name) : controller.enqueue("", name);
  const cluster = startClusterAccess(context, host, wake);
  const apis = new ApiPoller(host.client, wake);
  const reconciler = new Reconciler({ context, host, services, apis }, cluster);

  const reconcile: Reconcile<ClusterExtension> = async (extension, { signal, status }) => {
    const { metadata, spec } = extension;
    const needsDeployments =
      !!getDeployment(registry, metadata.name) || (!usesHelm(spec) && !metadata.deletionTimestamp);
    if (needsDeployments && !hasDeployments) {
      const message = "the objectdeployment group is not served; add it to --groups";
      markBlocked(status, extension, { reason: "RuntimeUnavailable", message });
      return undefined;
    }
    return metadata.deletionTimestamp
      ? finalize(extension, { signal, status })
      : reconciler.reconcile(extension, { signal, status });
  };

  const finalize: Reconcile<ClusterExtension> = async (extension, { signal, status }) => {
    const deployment = getDeployment(registry, extension.metadata.name);
    if (isOrphaning(extension) && deployment)
      await registry.modify(
        clusterObjectDeployments,
        deployment,
        ({ metadata }) => delete metadata.ownerReferences,
      );
    if (isTearingDown(extension)) {
      const { requiredBy } = extension.status ?? {};
      if (requiredBy && findCondition(extension.status, "Ready")?.reason !== "Deleting")
        context.events?.warn(
          extension,
          "BreaksDependents",
          describeUninstall(extension.metadata.name, requiredBy),
        );
      const left = await reconciler.uninstall(extension, signal);
      if (left) {
        markBlocked(status, extension, { reason: "Deleting", message: left });
        return { maxBackoffMs: 5000 };
      }
    }
    return registry.modify(clusterExtensions, extension, removeOwnFinalizers);
  };

  for (const kind of [clusterObjectDeployments, clusterObjectSets] as StoredKind[])
    controller.onChange(kind, (current, previous) => {
      const name = extensionOf((current ?? previous) as NonNullable<typeof current>);
      if (name) wake(name);
    });
  controller.watches(
    clusterCatalogs,
    (catalog) =>
      catalog && [
        catalog.metadata.labels,
        catalog.metadata.generation,
        catalog.status?.contentDigest,
        catalog.status?.verification,
        // Upgrades may wait for a catalog that has no such condition yet.
        !findCondition(catalog.status, "Serving"),
      ],
    () => registry.list(clusterExtensions),
  );
  controller.watches(
    clusterExtensions,
    (extension) => [
      extension?.status?.install,
      extension?.status?.targetBundle,
      extension?.status?.install && readProgress(extension),
      !extension?.metadata.deletionTimestamp,
    ],
    // Any other extension may require this one, or be required by it.
    (changed) =>
      registry.list(clusterExtensions).filter(({ metadata }) => metadata.name !== changed.metadata.name),
  );
  controller.onChange(clusterExtensions, (current, previous) => {
    if (current && isOrphaning(current)) controller.enqueue("", current.metadata.name);
    if (current || !previous) return;
    reconciler.forget(previous.metadata.name);
    cluster.watches.unfollow(previous.metadata.name);
  });
  controller.start(reconcile);
  return {
    async stop() {
      await controller.stop();
      cluster.watches.stop();
      apis.stop();
    },
  };
}

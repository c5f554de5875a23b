// What wakes an extension, and how one is deleted.
import type { HostCluster } from "../../cluster/client.ts";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import {
  type ClusterExtension,
  clusterExtensions,
  usesHelm,
} from "../../registry/extension/cluster-extension.ts";
import { deploymentOfExtension } from "../../registry/extension/history/history.ts";
import { extensionOf } from "../../registry/extension/labels.ts";
import type { Blocker } from "../../registry/extension/plan/plan-fields.ts";
import type { Planner } from "../../registry/extension/plan/planner.ts";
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
import { Controller } from "../runtime/controller.ts";
import { StatusWriter } from "../runtime/status.ts";
import type { Result } from "../runtime/work-queue.ts";
import { heldUp } from "./conditions.ts";
import { Reconciler } from "./reconciler.ts";

/** A slow registry holds one up for each extension that pulls from it. */
const concurrency = 32;

export function startExtensionController(context: Context, planner: Planner): Stoppable {
  if (context.cluster) return startWithCluster(context, context.cluster, planner);
  return new Controller(context, {
    kind: clusterExtensions,
    concurrency,
    async reconcile(extension) {
      const message =
        "there is no cluster to install into; start Chandler with --kubeconfig. An ExtensionPlan works without one";
      if (extension.metadata.deletionTimestamp)
        await context.registry.modify(clusterExtensions, extension, removeOwnFinalizers);
      else await report(context, extension, { reason: "NoCluster", message });
      return undefined;
    },
  });
}

function report(context: Context, extension: ClusterExtension, blocker: Blocker): Promise<void> {
  return new StatusWriter(context, clusterExtensions, extension).write(heldUp(extension, blocker));
}

function startWithCluster(context: Context, host: HostCluster, planner: Planner): Stoppable {
  const { registry } = context;
  const hasDeployments = registry.storedKinds.includes(clusterObjectDeployments as StoredKind);
  const controller = new Controller(context, { kind: clusterExtensions, concurrency, reconcile });
  const wake = (name: string): void =>
    reconciler.drafting.has(name) ? controller.restart("", name) : controller.enqueue("", name);
  const cluster = startClusterAccess(context, host, wake);
  const reconciler = new Reconciler(context, host, cluster, planner);

  async function reconcile(extension: ClusterExtension, signal: AbortSignal): Promise<Result> {
    const { metadata, spec } = extension;
    const needsDeployments =
      !!deploymentOfExtension(registry, metadata.name) || (!usesHelm(spec) && !metadata.deletionTimestamp);
    if (needsDeployments && !hasDeployments) {
      const message = "the objectdeployment group is not served; add it to --groups";
      await report(context, extension, { reason: "RuntimeUnavailable", message });
      return undefined;
    }
    return metadata.deletionTimestamp ? finalize(extension, signal) : reconciler.reconcile(extension, signal);
  }

  async function finalize(extension: ClusterExtension, signal: AbortSignal): Promise<Result> {
    const deployment = deploymentOfExtension(registry, extension.metadata.name);
    if (isOrphaning(extension) && deployment)
      await registry.modify(
        clusterObjectDeployments,
        deployment,
        ({ metadata }) => delete metadata.ownerReferences,
      );
    if (isTearingDown(extension)) {
      const left = await reconciler.uninstall(extension, signal);
      if (left) {
        await report(context, extension, { reason: "Deleting", message: left });
        return { retryWithinMs: 5000 };
      }
    }
    await registry.modify(clusterExtensions, extension, removeOwnFinalizers);
    return undefined;
  }

  for (const kind of [clusterObjectDeployments, clusterObjectSets] as StoredKind[])
    controller.onChange(kind, (current, previous) => {
      const name = extensionOf((current ?? previous) as NonNullable<typeof current>);
      if (name) wake(name);
    });
  controller.watches(
    clusterCatalogs,
    (catalog) =>
      catalog && [catalog.metadata.labels, catalog.metadata.generation, catalog.status?.contentDigest],
    () => registry.list(clusterExtensions),
  );
  controller.watches(
    clusterExtensions,
    (extension) => extension?.status?.install,
    () =>
      registry
        .list(clusterExtensions)
        .filter(({ status }) => findCondition(status, "Ready")?.reason === "DependenciesUnmet"),
  );
  controller.onChange(clusterExtensions, (current, previous) => {
    if (current && isOrphaning(current)) controller.enqueue("", current.metadata.name);
    if (current || !previous) return;
    reconciler.forget(previous.metadata.name);
    cluster.watches.unfollow(previous.metadata.name);
  });
  return {
    async stop() {
      await controller.stop();
      cluster.watches.stop();
    },
  };
}

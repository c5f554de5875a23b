import type { HostCluster } from "../../cluster/client.ts";
import { cloneJson, jsonEqual } from "../../lib/json/deep.ts";
import { readBundleRecord } from "../../registry/extension/annotations.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { deadlineMinutesOf, immutableChangePolicyOf } from "../../registry/extension/extension-spec.ts";
import {
  getDeployment,
  type History,
  revisionAnnotations,
} from "../../registry/extension/history/history.ts";
import { groupNameOf, ownerLabels } from "../../registry/extension/labels.ts";
import type { RenderedBundle } from "../../registry/extension/plan/planner.ts";
import { installerAccount } from "../../registry/extension/rbac/account.ts";
import { progressionProbes, protectionOf } from "../../registry/extension/render/phases.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { controllerReference } from "../../registry/generic/object-meta.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import {
  type ClusterObjectDeployment,
  clusterObjectDeployments,
} from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { isActive } from "../../registry/objectdeployment/cluster-object-set.ts";
import { listRevisions } from "../../registry/objectdeployment/revisions.ts";
import type { Rollout } from "../../registry/objectdeployment/rollout-fields.ts";
import { refreshAnnotation } from "../runtime/controller.ts";
import { progressingCondition, readReadiness } from "../runtime/readiness.ts";
import { deleteManifests, storeManifests } from "./content-secrets.ts";
import type { RolloutState, Runtime } from "./runtime.ts";

/** The deployment has this annotation until the leftovers of an earlier install or Helm release are removed. */
export const takingOverAnnotation = "chandler.dev/taking-over";

/** Maps the reason of the deployment's Progressing to the extension's. Any other reason becomes Blocked. */
const progressByReason: Record<string, ["True" | "False", string] | undefined> = {
  NewClusterObjectSetProgressing: ["True", "RollingOut"],
  NewClusterObjectSetProgressed: ["True", "Succeeded"],
  RevisionPreconditionsNotMet: ["True", "Retrying"],
  RevisionObjectCollision: ["True", "Retrying"],
  OwnerConflict: ["True", "Retrying"],
  Deleting: ["True", "Retrying"],
  ProgressDeadlineExceeded: ["False", "ProgressDeadlineExceeded"],
};

/** Rolls an extension out through a ClusterObjectDeployment. */
export class DeploymentRuntime implements Runtime {
  readonly #registry: Registry;
  readonly #host: HostCluster;

  constructor(registry: Registry, host: HostCluster) {
    this.#registry = registry;
    this.#host = host;
  }

  async maintain(extension: ClusterExtension, history: History): ReturnType<Runtime["maintain"]> {
    const deployment = history.deployment as ClusterObjectDeployment;
    const { metadata, status } = deployment;
    const wanted = cloneJson(deployment);
    copySettings(wanted, extension);
    if (!metadata.deletionTimestamp && !jsonEqual(wanted, deployment)) {
      await this.#registry.modify(clusterObjectDeployments, deployment, (copy) =>
        copySettings(copy, extension),
      );
      return "changed";
    }
    const own = findCondition(status, "Progressing");
    const readiness = readReadiness(deployment);
    if (!own || !readiness) return "unknown";
    // The deployment has yet to hear what its newest set has just reported.
    if (own.reason === "NewClusterObjectSetProgressing" && history.current?.isComplete) return "unknown";
    const [isProgressing, reason] = progressByReason[own.reason] ?? ["False", "Blocked"];
    const available = findCondition(status, "Available");
    return {
      progressing: progressingCondition(isProgressing, reason, own.message),
      readiness:
        readiness.reason === own.reason && isProgressing === "True" ? { ...readiness, reason } : readiness,
      available: available?.status === "True" ? { ...available, reason: "ProbesSucceeded" } : available,
      activeRevisions: this.#activeRevisions(deployment),
    };
  }

  #activeRevisions({ metadata }: ClusterObjectDeployment): RolloutState["activeRevisions"] {
    return listRevisions(this.#registry, metadata.name)
      .filter(isActive)
      .map(({ metadata: { name }, status }) => ({
        name,
        conditions: status?.completedAt ? undefined : status?.conditions,
      }));
  }

  async deploy(
    extension: ClusterExtension,
    history: History,
    rendered: RenderedBundle,
    annotations: Record<string, string>,
  ): Promise<boolean> {
    const { name } = extension.metadata;
    const { deployment, mustAdopt, releases } = history;
    const spec = await this.#storeRollout(extension, rendered);
    const earlier = deployment?.spec.template;
    if (
      earlier &&
      jsonEqual(earlier.spec, spec) &&
      jsonEqual(readBundleRecord(earlier.metadata?.annotations), rendered.bundle)
    ) {
      await this.annotate(history, annotations);
      return false;
    }
    const labels = ownerLabels(name);
    const ownAnnotations = {
      ...annotations,
      ...((mustAdopt || releases.length > 0) && { [takingOverAnnotation]: "true" }),
    };
    const template = {
      metadata: { labels, annotations: revisionAnnotations(rendered.bundle, history) },
      spec,
    };
    if (deployment) {
      await this.#registry.modify(clusterObjectDeployments, deployment, (copy) => {
        copy.metadata.annotations = { ...copy.metadata.annotations, ...ownAnnotations };
        copy.spec.template = template;
      });
      return true;
    }
    const created: ClusterObjectDeployment = {
      apiVersion: clusterObjectDeployments.apiVersion,
      kind: clusterObjectDeployments.kind,
      metadata: { name: groupNameOf(name), labels, annotations: ownAnnotations },
      spec: { template },
    };
    copySettings(created, extension);
    await this.#registry.create(clusterObjectDeployments, created);
    return true;
  }

  async #storeRollout({ metadata, spec }: ClusterExtension, rendered: RenderedBundle): Promise<Rollout> {
    const places = await storeManifests(this.#host, metadata.name, rendered);
    const collisionProtection = protectionOf(spec);
    return {
      collisionProtection,
      progressionProbes,
      phases: rendered.phases.map(({ name, objects }) => ({
        name,
        objects: objects.map((manifest) => {
          const own = protectionOf(spec, manifest);
          const secretRef = places.get(manifest);
          return {
            type: "SecretReference",
            secretRef,
            collisionProtection: own === collisionProtection ? undefined : own,
          };
        }),
      })),
    };
  }

  async annotate({ deployment }: History, annotations: Record<string, string>): Promise<void> {
    if (deployment)
      await this.#registry.modify(clusterObjectDeployments, deployment, ({ metadata }) => {
        metadata.annotations = { ...metadata.annotations, ...annotations };
      });
  }

  async remove({ metadata: { name } }: ClusterExtension): Promise<string | undefined> {
    const deployment = getDeployment(this.#registry, name);
    if (!deployment) {
      await deleteManifests(this.#host, name);
      return undefined;
    }
    if (!deployment.metadata.deletionTimestamp)
      await this.#registry.remove(clusterObjectDeployments, deployment);
    const ready = findCondition(deployment.status, "Ready");
    return ready?.reason === "Deleting" ? ready.message : "the teardown is starting";
  }
}

/** Copies the extension's rollout settings to its deployment. None of them causes a new revision. */
function copySettings({ metadata, spec }: ClusterObjectDeployment, extension: ClusterExtension): void {
  const refresh = extension.metadata.annotations?.[refreshAnnotation];
  if (refresh) metadata.annotations = { ...metadata.annotations, [refreshAnnotation]: refresh };
  metadata.ownerReferences = [controllerReference(extension)];
  spec.suspend = extension.spec.suspend || undefined;
  spec.progressDeadlineMinutes = deadlineMinutesOf(extension.spec);
  spec.impersonate = installerAccount(extension.spec);
  spec.onImmutableChange = immutableChangePolicyOf(extension.spec);
}

import type { HostCluster } from "../../cluster/client.ts";
import { cloneJson, jsonEqual } from "../../lib/json/deep.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import {
  adoptedAnnotation,
  deploymentOfExtension,
  type History,
} from "../../registry/extension/history/history.ts";
import { annotationsOf, groupNameOf, ownerLabels, recordIn } from "../../registry/extension/labels.ts";
import type { RenderedBundle } from "../../registry/extension/plan/planner.ts";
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

/** On the deployment, until what it did not take over of an earlier install or Helm release is removed. */
export const takingOverNote = "chandler.dev/taking-over";

/** By the reason of the deployment's Progressing. Any other is Blocked. */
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
    const followed = cloneJson(deployment);
    follow(followed, extension);
    if (!metadata.deletionTimestamp && !jsonEqual(followed, deployment)) {
      await this.#registry.modify(clusterObjectDeployments, deployment, (copy) => follow(copy, extension));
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
    draft: RenderedBundle,
    notes: Record<string, string>,
  ): Promise<boolean> {
    const { name } = extension.metadata;
    const { deployment, mustAdopt, releases } = history;
    const spec = await this.#rolloutOf(extension, draft);
    const earlier = deployment?.spec.template;
    if (
      earlier &&
      jsonEqual(earlier.spec, spec) &&
      jsonEqual(recordIn(earlier.metadata?.annotations), draft.bundle)
    ) {
      await this.annotate(history, notes);
      return false;
    }
    const labels = ownerLabels(name);
    const annotations = { ...annotationsOf(draft.bundle), ...(mustAdopt && { [adoptedAnnotation]: "true" }) };
    const ownNotes = { ...notes, ...((mustAdopt || releases.length > 0) && { [takingOverNote]: "true" }) };
    const template = { metadata: { labels, annotations }, spec };
    if (deployment) {
      await this.#registry.modify(clusterObjectDeployments, deployment, (copy) => {
        copy.metadata.annotations = { ...copy.metadata.annotations, ...ownNotes };
        copy.spec.template = template;
      });
      return true;
    }
    const created: ClusterObjectDeployment = {
      apiVersion: clusterObjectDeployments.apiVersion,
      kind: clusterObjectDeployments.kind,
      metadata: {
        name: groupNameOf(name),
        labels,
        annotations: ownNotes,
      },
      spec: { template },
    };
    follow(created, extension);
    await this.#registry.create(clusterObjectDeployments, created);
    return true;
  }

  async #rolloutOf({ metadata, spec }: ClusterExtension, draft: RenderedBundle): Promise<Rollout> {
    const places = await storeManifests(this.#host, metadata.name, draft);
    const collisionProtection = protectionOf(spec);
    return {
      collisionProtection,
      progressionProbes,
      phases: draft.phases.map(({ name, objects }) => ({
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

  async annotate({ deployment }: History, notes: Record<string, string>): Promise<void> {
    if (deployment)
      await this.#registry.modify(clusterObjectDeployments, deployment, ({ metadata }) => {
        metadata.annotations = { ...metadata.annotations, ...notes };
      });
  }

  async remove({ metadata: { name } }: ClusterExtension): Promise<string | undefined> {
    const deployment = deploymentOfExtension(this.#registry, name);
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

/** Passes on what an extension says of its rollouts, beside what they hold. */
function follow({ metadata, spec }: ClusterObjectDeployment, extension: ClusterExtension): void {
  const refresh = extension.metadata.annotations?.[refreshAnnotation];
  if (refresh) metadata.annotations = { ...metadata.annotations, [refreshAnnotation]: refresh };
  metadata.ownerReferences = [controllerReference(extension)];
  spec.suspend = extension.spec.suspend || undefined;
  spec.progressDeadlineMinutes = extension.spec.progressDeadlineMinutes;
}

import type { HostCluster } from "../../cluster/client.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { immutableChangePolicyOf, rollsBack } from "../../registry/extension/extension-spec.ts";
import type { HelmReleases, ReleaseRevision } from "../../registry/extension/history/helm-releases.ts";
import {
  type History,
  isPastDeadline,
  revisionAnnotations,
} from "../../registry/extension/history/history.ts";
import { groupNameOf } from "../../registry/extension/labels.ts";
import type { RenderedBundle } from "../../registry/extension/plan/planner.ts";
import { installerAccount } from "../../registry/extension/rbac/account.ts";
import {
  objectsIn,
  phasesOf,
  progressionProbes,
  protectionOf,
} from "../../registry/extension/render/phases.ts";
import { now } from "../../registry/generic/object-meta.ts";
import type { Phase } from "../../registry/objectdeployment/content.ts";
import { type Manifest, referenceOf } from "../../registry/objectdeployment/manifest.ts";
import { actingAs, type ClusterAccess } from "../rollout/cluster-access.ts";
import type { ObservedCache } from "../rollout/live-object.ts";
import { RepairRateLimiter } from "../rollout/repair-rate-limiter.ts";
import { pendingPhase, type Revision } from "../rollout/revision.ts";
import { type Progress, rollOut } from "../rollout/rollout.ts";
import { type RetentionPolicy, tearDown } from "../rollout/teardown.ts";
import { falseCondition, progressingCondition, ready, retrying, stalled } from "../runtime/readiness.ts";
import { HelmSecrets } from "./helm-secrets.ts";
import { extensionIdentity, type RolloutState, type Runtime } from "./runtime.ts";

const keptRevisions = 10;
const waitingReasons = ["ObjectsNotReady", "WorkloadFailing"];

type Outcome = Pick<Progress, "reason" | "message" | "needsPerson">;

interface Manifests {
  revision: Revision;
  phases: Phase[];
}

interface CachedRevision extends Manifests {
  /** The key changes when the manifests must be read again. */
  key: string;
  cache: ObservedCache;
  rateLimiter: RepairRateLimiter;
}

/** Keeps an extension as a Helm release. As with `helm upgrade`, it waits for probes only if it may have to roll back. */
export class HelmRuntime implements Runtime {
  readonly #host: HostCluster;
  readonly #cluster: ClusterAccess;
  readonly #releases: HelmReleases;
  readonly #retention: RetentionPolicy;
  readonly #secrets: HelmSecrets;
  readonly #cache = new Map<string, CachedRevision>();

  constructor(host: HostCluster, cluster: ClusterAccess, releases: HelmReleases, retention: RetentionPolicy) {
    this.#host = host;
    this.#cluster = cluster;
    this.#releases = releases;
    this.#retention = retention;
    this.#secrets = new HelmSecrets(host, releases);
  }

  async maintain(
    extension: ClusterExtension,
    history: History,
    signal: AbortSignal,
  ): ReturnType<Runtime["maintain"]> {
    const { spec } = extension;
    const { releases } = history;
    const newest = releases.findLast(({ bundle }) => bundle) as ReleaseRevision;
    const cached = await this.#load(extension, newest);
    await cached.rateLimiter.wait(signal);
    const isSuspended = !!spec.suspend;
    const progress = await rollOut({
      ...cached,
      cluster: actingAs(this.#cluster, installerAccount(spec)),
      later: [],
      probes: rollsBack(spec) ? progressionProbes : [],
      onImmutableChange: immutableChangePolicyOf(spec),
      isSuspended,
      signal,
    });
    cached.revision.phases = progress.observedPhases;
    if (progress.hasRepaired) cached.rateLimiter.count();
    const isLate = !isSuspended && isPastDeadline(history, spec);
    const report = (outcome: Outcome): RolloutState => toRolloutState(newest, outcome, isLate);

    const earlier = releases.filter((other) => other.version < newest.version);
    const isSettled = newest.status === "deployed" && !earlier.some(({ status }) => status === "deployed");
    if (isSettled || isSuspended) return report(progress);
    if (progress.reason !== "AllObjectsReady") {
      const isWaiting = waitingReasons.includes(progress.reason) && !isLate;
      if (isWaiting || !newest.status.startsWith("pending")) return report(progress);
      await this.#secrets.setStatus(newest, "failed", progress.message);
      return "changed";
    }
    const left = await this.#tearDown(extension, earlier, [cached.revision], signal);
    if (left) return report({ reason: "ObjectsNotReady", message: `removing what was dropped: ${left}` });
    await this.#secrets.setStatus(
      newest,
      "deployed",
      earlier.length > 0 ? "Upgrade complete" : "Install complete",
    );
    for (const revision of earlier.filter(({ status }) => status === "deployed"))
      await this.#secrets.setStatus(revision, "superseded");
    await this.#secrets.delete(releases.slice(0, -keptRevisions));
    return "changed";
  }

  async deploy(
    { metadata }: ClusterExtension,
    history: History,
    { bundle, phases }: RenderedBundle,
    annotations: Record<string, string>,
  ): Promise<boolean> {
    const { current, releases, revisionInCluster = 0 } = history;
    const objects = objectsIn(phases);
    const [last] = releases.slice(-1);
    if (
      current &&
      last?.bundle &&
      jsonEqual(current.bundle, bundle) &&
      jsonEqual(await current.manifests(), objects)
    ) {
      await this.annotate(history, annotations);
      return false;
    }
    const firstDeployed = last ? (await this.#releases.read(this.#host, last)).info.first_deployed : now();
    await this.#secrets.create(
      metadata.name,
      {
        name: groupNameOf(metadata.name),
        namespace: this.#host.namespace,
        version: Math.max((last?.version ?? 0) + 1, revisionInCluster),
        info: {
          status: last ? "pending-upgrade" : "pending-install",
          description: `Applying ${bundle.name}`,
          first_deployed: firstDeployed,
          last_deployed: now(),
        },
        chart: {
          metadata: {
            apiVersion: "v2",
            name: bundle.packageName,
            version: bundle.version,
            appVersion: bundle.version,
          },
        },
        objects,
      },
      { ...revisionAnnotations(bundle, history), ...annotations },
    );
    return true;
  }

  async annotate({ releases, current }: History, annotations: Record<string, string>): Promise<void> {
    const newest = releases.findLast(({ bundle }) => bundle);
    if (newest && !jsonEqual({ ...current?.annotations, ...annotations }, current?.annotations))
      await this.#secrets.patch(newest, { metadata: { annotations } });
  }

  /** An object that one of the `successors` lists is handed over instead of deleted. */
  async remove(
    extension: ClusterExtension,
    signal: AbortSignal,
    successors: Revision[] = [],
  ): Promise<string | undefined> {
    const releases = await this.#releases.list(this.#host, extension.metadata.name);
    const left = await this.#tearDown(extension, releases, successors, signal);
    if (!left) await this.#secrets.delete(releases);
    return left;
  }

  /** Stops watching the extension's objects. */
  forget(name: string): void {
    if (this.#cache.delete(name)) this.#cluster.watches.unfollow(name);
  }

  async #tearDown(
    extension: ClusterExtension,
    revisions: ReleaseRevision[],
    successors: Revision[],
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const cluster = actingAs(this.#cluster, installerAccount(extension.spec));
    const teardown = { cluster, successors, retention: this.#retention, signal };
    // A revision is superseded only once it holds nothing.
    for (const release of revisions.filter(({ status, bundle }) => bundle && status !== "superseded")) {
      const { revision } = await this.#readManifests(extension, release);
      const { left } = await tearDown({ ...teardown, revision });
      if (left) return left;
    }
    return undefined;
  }

  async #load(extension: ClusterExtension, revision: ReleaseRevision): Promise<CachedRevision> {
    const { name } = extension.metadata;
    const key = `${revision.secret.uid} ${protectionOf(extension.spec)} ${rollsBack(extension.spec)}`;
    let cached = this.#cache.get(name);
    if (cached?.key !== key) {
      cached = {
        ...(await this.#readManifests(extension, revision)),
        key,
        cache: new Map(),
        rateLimiter: new RepairRateLimiter(),
      };
      this.#cache.set(name, cached);
    }
    return cached;
  }

  async #readManifests(
    { metadata: { name }, spec }: ClusterExtension,
    revision: ReleaseRevision,
  ): Promise<Manifests> {
    const { objects, info } = await this.#releases.read(this.#host, revision);
    const grouped = phasesOf(objects as Manifest[]);
    const completedAt = revision.status === "deployed" ? info.last_deployed : undefined;
    const phases = grouped.map((phase) => ({
      ...pendingPhase(phase.name, phase.objects.map(referenceOf)),
      completedAt,
    }));
    return {
      revision: { ...extensionIdentity(name), holder: "helm", number: revision.version, phases },
      phases: grouped.map((phase) => ({
        name: phase.name,
        digest: "",
        objects: phase.objects.map((manifest) => ({ manifest, protection: protectionOf(spec, manifest) })),
      })),
    };
  }
}

function toRolloutState(
  { version, status }: ReleaseRevision,
  outcome: Outcome,
  isLate: boolean,
): RolloutState {
  const { reason } = outcome;
  const message = `revision ${version} of the Helm release: ${outcome.message}`;
  const isDeployed = status === "deployed";
  if (isDeployed && reason === "AllObjectsReady") {
    const applied = `revision ${version} of the Helm release is applied`;
    return { progressing: progressingCondition("True", "Succeeded", applied), readiness: ready(applied) };
  }
  if (isLate) {
    const late = { reason: "ProgressDeadlineExceeded", message: `the deadline has passed for ${message}` };
    return { progressing: falseCondition("Progressing", late), readiness: stalled(late), needsRetry: true };
  }
  return {
    progressing: progressingCondition(
      "True",
      isDeployed ? "Succeeded" : waitingReasons.includes(reason) ? "RollingOut" : "Retrying",
      message,
    ),
    readiness: (outcome.needsPerson ? stalled : retrying)({ reason, message }),
    needsRetry: true,
  };
}

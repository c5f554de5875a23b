import { ClusterError, type HostCluster } from "../../cluster/client.ts";
import { type Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import type { Bundles } from "../../registry/extension/bundles.ts";
import {
  type ClusterExtension,
  clusterExtensions,
  usesHelm,
} from "../../registry/extension/cluster-extension.ts";
import { nameOf } from "../../registry/extension/extension-spec.ts";
import type { HelmReleases } from "../../registry/extension/history/helm-releases.ts";
import type { History } from "../../registry/extension/history/history.ts";
import { groupNameOf } from "../../registry/extension/labels.ts";
import type { ObservedState, Planner, RenderedBundle } from "../../registry/extension/plan/planner.ts";
import { objectsIn } from "../../registry/extension/render/phases.ts";
import type { CertificateProvider } from "../../registry/extension/render/target.ts";
import { findDeprecations } from "../../registry/extension/resolution/deprecations.ts";
import { ApiError } from "../../registry/generic/errors.ts";
import { clusterObjectDeployments } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { isActive } from "../../registry/objectdeployment/cluster-object-set.ts";
import { listRevisions } from "../../registry/objectdeployment/revisions.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import { toRevision } from "../objectdeployment/set-revision.ts";
import type { ClusterAccess } from "../rollout/cluster-access.ts";
import type { Context } from "../runtime/context.ts";
import type { ReconcileContext } from "../runtime/controller.ts";
import { type Result, requeueNow } from "../runtime/work-queue.ts";
import { isFinal, markBlocked, markExtension, markPulling } from "./conditions.ts";
import { storeManifests } from "./content-secrets.ts";
import { crdRetentionPolicy } from "./crd-retention.ts";
import { type Decision, decide } from "./decision.ts";
import { DeploymentRuntime, takingOverAnnotation } from "./deployment-runtime.ts";
import { HelmRuntime } from "./helm-runtime.ts";
import { deleteOrphans } from "./orphans.ts";
import type { RolloutState, Runtime } from "./runtime.ts";
import { certificateCheckMs, WebhookCertificates } from "./webhook-certificates.ts";

const retry = { maxBackoffMs: 10_000 };
/** Each retry of a pull asks the registry again, so those retries back off further. */
const slowRetry = { maxBackoffMs: 60_000 };
const needsPull = new Set(["BundleUnavailable", "InvalidBundle"]);

export interface ExtensionServices {
  planner: Planner;
  bundles: Bundles;
  helmReleases: HelmReleases;
  certificates: CertificateProvider;
}

/** The steps of one reconcile share this state. */
interface ReconcileState extends ReconcileContext<ClusterExtension> {
  extension: ClusterExtension;
  observed: ObservedState;
  rollout?: RolloutState;
  decision?: Decision;
  blockers: Problem[];
  hasCertificates?: boolean;
}

/** A step ends the reconcile by returning "changed" to requeue at once, or "unknown" to wait for an event. */
type Step = (state: ReconcileState) => Promise<"changed" | "unknown" | undefined>;

export class Reconciler {
  /** The reconciles of these extensions only wait for a bundle, and can be aborted at no cost. */
  readonly rendering = new Set<string>();
  readonly #context: Context;
  readonly #host: HostCluster;
  readonly #cluster: ClusterAccess;
  readonly #planner: Planner;
  readonly #services: ExtensionServices;
  readonly #deployments: DeploymentRuntime;
  readonly #helm: HelmRuntime;
  readonly #certificates: WebhookCertificates;
  readonly #steps: Step[] = [
    (state) => this.#maintainRevision(state),
    (state) => this.#keepCertificates(state),
    (state) => this.#finishTakeover(state),
    (state) => this.#advance(state),
    (state) => this.#restoreManifests(state),
  ];

  constructor(context: Context, host: HostCluster, cluster: ClusterAccess, services: ExtensionServices) {
    this.#context = context;
    this.#host = host;
    this.#cluster = cluster;
    this.#planner = services.planner;
    this.#services = services;
    this.#deployments = new DeploymentRuntime(context.registry, host);
    this.#helm = new HelmRuntime(host, cluster, services.helmReleases, crdRetentionPolicy(context));
    this.#certificates = new WebhookCertificates(cluster);
  }

  async reconcile(
    extension: ClusterExtension,
    { signal, status }: ReconcileContext<ClusterExtension>,
  ): Promise<Result | void> {
    try {
      const { metadata, spec } = extension;
      const observed = await this.#planner.observe(this.#context.registry, metadata.name, spec, signal);
      const state: ReconcileState = { extension, observed, signal, status, blockers: [] };
      for (const step of this.#steps) {
        signal.throwIfAborted();
        const end = await step(state);
        if (end) return end === "changed" ? requeueNow : undefined;
      }
      return this.#report(state);
    } catch (error) {
      signal.throwIfAborted();
      // A lost race is simply run again, and a settled extension is not declared broken because the cluster cannot be asked.
      const isSettled = extension.status?.observedGeneration === extension.metadata.generation;
      if (error instanceof ClusterError && (error.code === 409 || (error.isTransient && isSettled)))
        return retry;
      markBlocked(status, extension, this.#toBlocker(error));
      return retry;
    }
  }

  /** Returns what is left to remove, if anything. */
  async uninstall(extension: ClusterExtension, signal: AbortSignal): Promise<string | undefined> {
    try {
      return (await this.#deployments.remove(extension)) ?? (await this.#removeEarlier(extension, signal));
    } catch (error) {
      signal.throwIfAborted();
      return this.#toBlocker(error).message;
    }
  }

  forget(name: string): void {
    this.#helm.forget(name);
    this.#certificates.forget(name);
  }

  /** This step comes first, so that the installed bundle is repaired even while the next one is blocked. */
  async #maintainRevision(state: ReconcileState): ReturnType<Step> {
    const { extension, signal } = state;
    const { history } = state.observed;
    if (history.deployment) this.#helm.forget(extension.metadata.name);
    else if (!history.current) return undefined;
    const rollout = await (history.deployment ? this.#deployments : this.#helm).maintain(
      extension,
      history,
      signal,
    );
    if (typeof rollout === "string") return rollout;
    state.rollout = rollout;
    return undefined;
  }

  async #keepCertificates(state: ReconcileState): ReturnType<Step> {
    const { name, history } = state.observed;
    if (history.current && history.namespace)
      state.hasCertificates = await this.#certificates.keep(name, history.namespace);
    return undefined;
  }

  async #finishTakeover({ extension, observed, signal }: ReconcileState): ReturnType<Step> {
    const { deployment, current } = observed.history;
    if (!deployment?.metadata.annotations?.[takingOverAnnotation] || !current?.isComplete) return undefined;
    const left = await this.#removeEarlier(extension, signal);
    if (left) throw new ReasonError("TakingOver", `removing what is left of the earlier install: ${left}`);
    await this.#context.registry.modify(
      clusterObjectDeployments,
      deployment,
      ({ metadata }) => delete metadata.annotations?.[takingOverAnnotation],
    );
    return "changed";
  }

  /** Removes the objects that no object set holds or lists. */
  async #removeEarlier(extension: ClusterExtension, signal: AbortSignal): Promise<string | undefined> {
    const { name } = extension.metadata;
    const sets = listRevisions(this.#context.registry, groupNameOf(name));
    const successors = sets.filter(isActive).map(toRevision);
    return (
      (await this.#helm.remove(extension, signal, successors)) ??
      deleteOrphans(name, sets, {
        cluster: this.#cluster,
        retention: crdRetentionPolicy(this.#context),
        successors,
        signal,
      })
    );
  }

  async #advance(state: ReconcileState): ReturnType<Step> {
    const { extension, observed } = state;
    const { history, spec } = observed;
    if (spec.suspend && !state.rollout)
      state.blockers = [{ reason: "Suspended", message: "spec.suspend is set; clear it to go on" }];
    if (spec.suspend || history.deployment?.metadata.deletionTimestamp) return undefined;
    const runtime: Runtime = usesHelm(spec) && !history.deployment ? this.#helm : this.#deployments;
    try {
      const decision = (state.decision = decide(extension, observed, this.#services.certificates));
      if (!decision.needsRendering) {
        if (decision.needsAnnotating) await runtime.annotate(history, decision.annotations);
        return undefined;
      }
      const rendered = await this.#renderAndCheck(state, decision);
      if (!rendered) return undefined;
      await this.#keepBundle(extension, history, rendered);
      this.#certificates.withdrawFrom(observed.name, objectsIn(rendered.phases));
      state.signal.throwIfAborted();
      return (await runtime.deploy(extension, history, rendered, decision.annotations))
        ? "changed"
        : undefined;
    } catch (error) {
      if (error instanceof ClusterError || state.signal.aborted) throw error;
      state.blockers = [this.#toBlocker(error)];
      return undefined;
    }
  }

  /** Advancing brings deleted Secrets back. When that is blocked, the installed bundle still needs them to heal. */
  async #restoreManifests({ observed, blockers }: ReconcileState): ReturnType<Step> {
    const { deployment, current } = observed.history;
    if (blockers.length === 0 || !deployment || !current?.isHindered) return undefined;
    const rendered = await this.#planner
      .render(observed, { bundle: current.bundle })
      .catch((error: unknown) => {
        if (!(error instanceof ReasonError)) throw error;
      });
    if (rendered) await storeManifests(this.#host, observed.name, rendered);
    return undefined;
  }

  /** Returns undefined, and sets the blockers, when a check fails. */
  async #renderAndCheck(state: ReconcileState, decision: Decision): Promise<RenderedBundle | undefined> {
    const { extension, observed } = state;
    state.blockers = (await this.#planner.checkDependencies(observed, decision)).blockers;
    if (state.blockers.length > 0) return undefined;
    this.rendering.add(observed.name);
    const rendered = await state.status
      .during(
        () => markPulling(state.status, extension, decision.bundle),
        () => this.#planner.render(observed, decision),
      )
      .finally(() => this.rendering.delete(observed.name));
    state.blockers = (await this.#planner.preflight(observed, rendered)).blockers;
    return state.blockers.length > 0 ? undefined : rendered;
  }

  /** The bundle's digest is published before its revision is made, so that no sweep removes it in between. */
  async #keepBundle(
    extension: ClusterExtension,
    history: History,
    { content }: RenderedBundle,
  ): Promise<void> {
    const { registry, content: store } = this.#context;
    if (extension.status?.contentDigests?.includes(content.digest) && (await store.isWhole(content.digest)))
      return;
    await this.#services.bundles.keep(content, () =>
      registry.modifyStatus(clusterExtensions, extension, (status) => ({
        ...status,
        contentDigests: collectDigests(history, content.digest),
      })),
    );
  }

  #report({
    status,
    observed,
    rollout,
    decision,
    blockers,
    hasCertificates,
  }: ReconcileState): Result | undefined {
    const { spec, catalogs, history } = observed;
    const { installed, current } = history;
    markExtension(status, {
      installed,
      rollout,
      blockers,
      notices: spec.suspend && rollout ? ["upgrades and repairs are suspended"] : (decision?.warnings ?? []),
      deprecations: findDeprecations(catalogs, spec.source.catalog, installed, decision?.bundle),
    });
    const digests = collectDigests(history);
    status.setFields({
      install: installed && { bundle: { ...nameOf(installed), release: installed.release } },
      pendingUpgrade: decision?.pendingUpgrade && nameOf(decision.pendingUpgrade),
      activeRevisions: rollout?.activeRevisions,
      contentDigests: digests.length > 0 ? digests : undefined,
    });
    const [blocker] = blockers;
    // A change of a catalog or of the spec is all that can clear a failed resolution.
    if (blocker && !isFinal(blocker) && blocker.reason !== "ResolutionFailed")
      return needsPull.has(blocker.reason) ? slowRetry : retry;
    if (!spec.suspend && (rollout?.needsRetry || current?.isHindered)) return retry;
    return hasCertificates ? { requeueAfterMs: certificateCheckMs } : undefined;
  }

  #toBlocker(error: unknown): Problem {
    if (error instanceof ReasonError) return { reason: error.reason, message: error.message };
    if (error instanceof ClusterError) return { reason: "ClusterUnavailable", message: error.message };
    if (error instanceof ApiError) return { reason: "RevisionRefused", message: error.message };
    if (error instanceof ContentLostError)
      return { reason: "ContentLost", message: `${error.message}, and is being loaded again` };
    // The error's text may quote a manifest, so it goes to the log alone.
    this.#context.logger.error({ err: error }, "reconciling an extension failed");
    return {
      reason: "InternalError",
      message: "an unexpected error, which Chandler's log shows; it is tried again",
    };
  }
}

function collectDigests({ kept, current }: History, ...more: string[]): string[] {
  const digests = [...kept, current?.bundle].flatMap((bundle) => bundle?.contentDigest ?? []);
  return [...new Set([...digests, ...more])].sort();
}

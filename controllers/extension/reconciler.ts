import { ClusterError, type HostCluster } from "../../cluster/client.ts";
import { type Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import type { Bundles } from "../../registry/extension/bundles.ts";
import { hasConverter } from "../../registry/extension/checks/crd-safety.ts";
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
import { deprecationsOf } from "../../registry/extension/resolution/deprecations.ts";
import { ApiError } from "../../registry/generic/errors.ts";
import { clusterObjectDeployments } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { isActive } from "../../registry/objectdeployment/cluster-object-set.ts";
import { isDefinition, referenceOf } from "../../registry/objectdeployment/manifest.ts";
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
import { DeploymentRuntime, takingOverNote } from "./deployment-runtime.ts";
import { HelmRuntime } from "./helm-runtime.ts";
import { deleteOrphans } from "./orphans.ts";
import type { RolloutState, Runtime } from "./runtime.ts";
import { certificateCheckMs, WebhookCertificates } from "./webhook-certificates.ts";

const retry = { maxBackoffMs: 10_000 };
/** Each try asks the registry again. */
const slowRetry = { maxBackoffMs: 60_000 };
const needsPull = new Set(["BundleUnavailable", "InvalidBundle"]);

export interface ExtensionServices {
  planner: Planner;
  bundles: Bundles;
  helmReleases: HelmReleases;
  certificates: CertificateProvider;
}

/** A Pass holds what the steps of one reconcile find out. */
interface Pass extends ReconcileContext<ClusterExtension> {
  extension: ClusterExtension;
  observed: ObservedState;
  rollout?: RolloutState;
  decision?: Decision;
  blockers: Problem[];
  hasCertificates?: boolean;
}

/** A result ends the pass: "changed" to begin anew, "unknown" to wait for an event. */
type Step = (pass: Pass) => Promise<"changed" | "unknown" | undefined>;

export class Reconciler {
  /** The extensions whose pass only waits for a bundle, and may be cut short at no cost. */
  readonly drafting = new Set<string>();
  readonly #context: Context;
  readonly #host: HostCluster;
  readonly #cluster: ClusterAccess;
  readonly #planner: Planner;
  readonly #bundles: Bundles;
  readonly #certificateProvider: CertificateProvider;
  readonly #deployments: DeploymentRuntime;
  readonly #helm: HelmRuntime;
  readonly #certificates: WebhookCertificates;
  readonly #steps: Step[] = [
    (pass) => this.#maintainRevision(pass),
    (pass) => this.#keepCertificates(pass),
    (pass) => this.#finishTakeover(pass),
    (pass) => this.#advance(pass),
    (pass) => this.#restoreManifests(pass),
  ];

  constructor(context: Context, host: HostCluster, cluster: ClusterAccess, services: ExtensionServices) {
    this.#context = context;
    this.#host = host;
    this.#cluster = cluster;
    this.#planner = services.planner;
    this.#bundles = services.bundles;
    this.#certificateProvider = services.certificates;
    this.#deployments = new DeploymentRuntime(context.registry, host);
    this.#helm = new HelmRuntime(host, cluster, services.helmReleases, crdRetentionPolicy(context));
    this.#certificates = new WebhookCertificates(cluster);
  }

  async reconcile(
    extension: ClusterExtension,
    { signal, status }: ReconcileContext<ClusterExtension>,
  ): Promise<Result | void> {
    try {
      const observed = await this.#planner.observe(
        this.#context.registry,
        extension.metadata.name,
        extension.spec,
      );
      const pass: Pass = { extension, observed, signal, status, blockers: [] };
      for (const step of this.#steps) {
        signal.throwIfAborted();
        const end = await step(pass);
        if (end) return end === "changed" ? requeueNow : undefined;
      }
      return this.#report(pass);
    } catch (error) {
      signal.throwIfAborted();
      // A lost race is simply run again, and a settled extension is not declared broken because the cluster cannot be asked.
      const isSettled = extension.status?.observedGeneration === extension.metadata.generation;
      if (error instanceof ClusterError && (error.code === 409 || (error.isTransient && isSettled)))
        return retry;
      markBlocked(status, extension, this.#blockerFor(error));
      return retry;
    }
  }

  /** Says what is left. */
  async uninstall(extension: ClusterExtension, signal: AbortSignal): Promise<string | undefined> {
    try {
      return (await this.#deployments.remove(extension)) ?? (await this.#removeEarlier(extension, signal));
    } catch (error) {
      signal.throwIfAborted();
      return this.#blockerFor(error).message;
    }
  }

  forget(name: string): void {
    this.#helm.forget(name);
    this.#certificates.forget(name);
  }

  /** It comes first, so that what is installed heals whatever keeps the next bundle out. */
  async #maintainRevision(pass: Pass): ReturnType<Step> {
    const { extension, signal } = pass;
    const { history } = pass.observed;
    if (history.deployment) this.#helm.forget(extension.metadata.name);
    else if (!history.current) return undefined;
    const state = await (history.deployment ? this.#deployments : this.#helm).maintain(
      extension,
      history,
      signal,
    );
    if (typeof state === "string") return state;
    pass.rollout = state;
    return undefined;
  }

  async #keepCertificates(pass: Pass): ReturnType<Step> {
    const { name, history } = pass.observed;
    if (history.current && history.namespace)
      pass.hasCertificates = await this.#certificates.keep(name, history.namespace);
    return undefined;
  }

  async #finishTakeover({ extension, observed, signal }: Pass): ReturnType<Step> {
    const { deployment, current } = observed.history;
    if (!deployment?.metadata.annotations?.[takingOverNote] || !current?.isComplete) return undefined;
    const left = await this.#removeEarlier(extension, signal);
    if (left) throw new ReasonError("TakingOver", `removing what is left of the earlier install: ${left}`);
    await this.#context.registry.modify(
      clusterObjectDeployments,
      deployment,
      ({ metadata }) => delete metadata.annotations?.[takingOverNote],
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

  async #advance(pass: Pass): ReturnType<Step> {
    const { extension, observed } = pass;
    const { history, spec } = observed;
    if (spec.suspend && !pass.rollout)
      pass.blockers = [{ reason: "Suspended", message: "spec.suspend is set; clear it to go on" }];
    if (spec.suspend || history.deployment?.metadata.deletionTimestamp) return undefined;
    const runtime: Runtime = usesHelm(spec) && !history.deployment ? this.#helm : this.#deployments;
    try {
      const decision = (pass.decision = decide(extension, observed, this.#certificateProvider));
      if (!decision.needsDraft) {
        if (decision.needsNotes) await runtime.annotate(history, decision.notes);
        return undefined;
      }
      const draft = await this.#checkedDraft(pass, decision);
      if (!draft) return undefined;
      await this.#keepBundle(extension, history, draft);
      const definitions = objectsIn(draft.phases).filter((manifest) => isDefinition(referenceOf(manifest)));
      this.#certificates.withdrawFrom(
        observed.name,
        definitions.filter((crd) => !hasConverter(crd)).map(({ metadata }) => metadata.name),
      );
      pass.signal.throwIfAborted();
      return (await runtime.deploy(extension, history, draft, decision.notes)) ? "changed" : undefined;
    } catch (error) {
      if (error instanceof ClusterError || pass.signal.aborted) throw error;
      pass.blockers = [this.#blockerFor(error)];
      return undefined;
    }
  }

  /** Advancing brings deleted Secrets back. When that is blocked, the installed bundle still needs them to heal. */
  async #restoreManifests({ observed, blockers }: Pass): ReturnType<Step> {
    const { deployment, current } = observed.history;
    if (blockers.length === 0 || !deployment || !current?.isHindered) return undefined;
    const draft = await this.#planner.render(observed, { bundle: current.bundle }).catch((error: unknown) => {
      if (!(error instanceof ReasonError)) throw error;
    });
    if (draft) await storeManifests(this.#host, observed.name, draft);
    return undefined;
  }

  /** Undefined when something blocks it. */
  async #checkedDraft(pass: Pass, decision: Decision): Promise<RenderedBundle | undefined> {
    const { extension, observed, signal } = pass;
    pass.blockers = (await this.#planner.dependencies(observed, decision)).blockers;
    if (pass.blockers.length > 0) return undefined;
    this.drafting.add(observed.name);
    const draft = await pass.status
      .during(
        () => markPulling(pass.status, extension, decision.bundle),
        () => untilAborted(this.#planner.render(observed, decision), signal),
      )
      .finally(() => this.drafting.delete(observed.name));
    pass.blockers = (await this.#planner.preflight(observed, draft)).blockers;
    return pass.blockers.length > 0 ? undefined : draft;
  }

  /** Published before the revision that needs it is made, so that no sweep takes it in between. */
  async #keepBundle(
    extension: ClusterExtension,
    history: History,
    { content }: RenderedBundle,
  ): Promise<void> {
    const { registry, content: store } = this.#context;
    if (extension.status?.contentDigests?.includes(content.digest) && (await store.isWhole(content.digest)))
      return;
    await this.#bundles.keep(content, () =>
      registry.modifyStatus(clusterExtensions, extension, (status) => ({
        ...status,
        contentDigests: digestsOf(history, content.digest),
      })),
    );
  }

  #report({ status, observed, rollout, decision, blockers, hasCertificates }: Pass): Result | undefined {
    const { spec, offers, history } = observed;
    const { installed, current } = history;
    markExtension(status, {
      installed,
      rollout,
      blockers,
      notices: spec.suspend && rollout ? ["upgrades and repairs are suspended"] : (decision?.warnings ?? []),
      deprecations: deprecationsOf(offers, spec.source.catalog, installed, decision?.bundle),
    });
    const digests = digestsOf(history);
    status.setFields({
      install: installed && { bundle: { ...nameOf(installed), release: installed.release } },
      pendingUpgrade: decision?.pendingUpgrade && nameOf(decision.pendingUpgrade),
      activeRevisions: rollout?.activeRevisions,
      contentDigests: digests.length > 0 ? digests : undefined,
    });
    const [blocker] = blockers;
    // A change of a catalog or of the spec is all that can mend a resolution.
    if (blocker && !isFinal(blocker) && blocker.reason !== "ResolutionFailed")
      return needsPull.has(blocker.reason) ? slowRetry : retry;
    if (!spec.suspend && (rollout?.needsRetry || current?.isHindered)) return retry;
    return hasCertificates ? { requeueAfterMs: certificateCheckMs } : undefined;
  }

  #blockerFor(error: unknown): Problem {
    if (error instanceof ReasonError) return { reason: error.reason, message: error.message };
    if (error instanceof ClusterError) return { reason: "ClusterUnavailable", message: error.message };
    if (error instanceof ApiError) return { reason: "RevisionRefused", message: error.message };
    if (error instanceof ContentLostError)
      return { reason: "ContentLost", message: `${error.message}, and is being loaded again` };
    // Its text may quote a manifest.
    this.#context.logger.error({ err: error }, "reconciling an extension failed");
    return {
      reason: "InternalError",
      message: "an unexpected error, which Chandler's log shows; it is tried again",
    };
  }
}

function digestsOf({ kept, current }: History, ...more: string[]): string[] {
  const digests = [...kept, current?.bundle].flatMap((bundle) => bundle?.contentDigest ?? []);
  return [...new Set([...digests, ...more])].sort();
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

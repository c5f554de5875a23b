import { ClusterError } from "../../cluster/client.ts";
import { RetryLaterError } from "../../lib/async/retry.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { BundleRecord } from "../../registry/extension/annotations.ts";
import { type ClusterExtension, usesHelm } from "../../registry/extension/cluster-extension.ts";
import { type Dependents, findDependents } from "../../registry/extension/dependencies/dependents.ts";
import { nameOf } from "../../registry/extension/extension-spec.ts";
import { readFailedUpgrade } from "../../registry/extension/history/failed-upgrade.ts";
import { readLeftOut } from "../../registry/extension/history/left-out.ts";
import { groupNameOf } from "../../registry/extension/labels.ts";
import type { ObservedState, Planner } from "../../registry/extension/plan/planner.ts";
import { installerAccount } from "../../registry/extension/rbac/account.ts";
import { findDeprecations } from "../../registry/extension/resolution/deprecations.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { clusterObjectDeployments } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { isActive } from "../../registry/objectdeployment/cluster-object-set.ts";
import { listRevisions } from "../../registry/objectdeployment/revisions.ts";
import { toRevision } from "../objectdeployment/set-revision.ts";
import { actingAs, type ClusterAccess } from "../rollout/cluster-access.ts";
import type { Context } from "../runtime/context.ts";
import type { ReconcileContext } from "../runtime/controller.ts";
import { type Result, requeueNow } from "../runtime/work-queue.ts";
import { checkAvailability } from "./availability.ts";
import { type Blocker, finalReasons, markBlocked, markExtension, toBlocker } from "./conditions.ts";
import { crdRetentionPolicy } from "./crd-retention.ts";
import type { Decision } from "./decision.ts";
import { DeploymentRuntime, takingOverAnnotation } from "./deployment-runtime.ts";
import { HelmRuntime } from "./helm-runtime.ts";
import { deleteOrphans } from "./orphans.ts";
import type { RolloutState } from "./runtime.ts";
import { collectDigests, mayRollBack, Upgrader, type UpgraderOptions } from "./upgrader.ts";
import { certificateCheckMs, WebhookCertificates } from "./webhook-certificates.ts";

const retry = { maxBackoffMs: 10_000 };
/** Each retry of a pull asks the registry again, so those retries back off further. */
const slowRetry = { maxBackoffMs: 60_000 };
const pullReasons = ["BundleUnavailable", "InvalidBundle", "VerificationFailed"];
/** Only a change of an extension or of a catalog can clear these reasons, and each of those starts a reconcile. */
const eventReasons = [...finalReasons, "ResolutionFailed", "UpgradeFailed", "BreaksDependents"];

/** The steps of one reconcile share this state. */
interface ReconcileState extends ReconcileContext<ClusterExtension> {
  extension: ClusterExtension;
  observed: ObservedState;
  dependents: Dependents;
  rollout?: RolloutState;
  decision?: Decision;
  blockers: Blocker[];
  hasCertificates?: boolean;
}

/** A step ends the reconcile by returning "changed" to requeue at once, or "unknown" to wait for an event. */
type Step = (state: ReconcileState) => Promise<"changed" | "unknown" | undefined>;

export class Reconciler {
  readonly upgrader: Upgrader;
  readonly #context: Context;
  readonly #cluster: ClusterAccess;
  readonly #planner: Planner;
  readonly #deployments: DeploymentRuntime;
  readonly #helm: HelmRuntime;
  readonly #certificates: WebhookCertificates;
  readonly #steps: Step[] = [
    (state) => this.#maintainRevision(state),
    (state) => this.#keepCertificates(state),
    (state) => this.#finishTakeover(state),
    (state) => this.#advance(state),
  ];

  constructor(options: Omit<UpgraderOptions, "certificates">, cluster: ClusterAccess) {
    const { context, host, services } = options;
    this.#context = context;
    this.#cluster = cluster;
    this.#planner = services.planner;
    this.#deployments = new DeploymentRuntime(context.registry, host);
    this.#helm = new HelmRuntime(host, cluster, services.helmReleases, crdRetentionPolicy(context));
    this.#certificates = new WebhookCertificates(cluster);
    this.upgrader = new Upgrader({ ...options, certificates: this.#certificates });
  }

  async reconcile(
    extension: ClusterExtension,
    { signal, status }: ReconcileContext<ClusterExtension>,
  ): Promise<Result | void> {
    try {
      const { metadata, spec } = extension;
      const observed = await this.#planner.observe(this.#context.registry, metadata.name, spec, signal);
      const { installed } = observed.history;
      // An adoption may pull for minutes, and the other extensions must know meanwhile what is running.
      if (
        installed &&
        !extension.status?.install &&
        findCondition(extension.status, "Installed")?.status !== "False"
      )
        status.setFields({ install: toInstallStatus(installed) });
      const dependents = await findDependents(observed);
      const state: ReconcileState = { extension, observed, dependents, signal, status, blockers: [] };
      for (const step of this.#steps) {
        signal.throwIfAborted();
        const end = await step(state);
        if (end) return end === "changed" ? requeueNow : undefined;
      }
      report(state);
      return scheduleNext(state);
    } catch (error) {
      signal.throwIfAborted();
      // A lost race is simply run again, and a settled extension is not declared broken because the cluster cannot be asked.
      const isSettled = extension.status?.observedGeneration === extension.metadata.generation;
      if (error instanceof ClusterError && (error.code === 409 || (error.isTransient && isSettled)))
        return retry;
      markBlocked(status, extension, toBlocker(error, this.#context.logger));
      return retry;
    }
  }

  /** Returns what is left to remove, if anything. */
  async uninstall(extension: ClusterExtension, signal: AbortSignal): Promise<string | undefined> {
    try {
      return (await this.#deployments.remove(extension)) ?? (await this.#removeEarlier(extension, signal));
    } catch (error) {
      signal.throwIfAborted();
      return toBlocker(error, this.#context.logger).message;
    }
  }

  forget(name: string): void {
    this.#helm.forget(name);
    this.#certificates.forget(name);
    this.upgrader.forget(name);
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
    // A Helm release has no verdict of its own. During an upgrade, the old pods serve while every revision fails its probes.
    const isUpgrading = !!history.installed && !history.current?.isComplete;
    if (history.namespace && (!history.deployment || (isUpgrading && rollout.available?.status !== "True")))
      rollout.available = await checkAvailability(
        this.#cluster.client,
        extension.metadata.name,
        history.namespace,
      );
    return undefined;
  }

  async #keepCertificates(state: ReconcileState): ReturnType<Step> {
    const { name, spec, history } = state.observed;
    if (history.current && history.namespace)
      state.hasCertificates = await this.#certificates.keep(name, history.namespace, installerAccount(spec));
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
        cluster: actingAs(this.#cluster, installerAccount(extension.spec)),
        retention: crdRetentionPolicy(this.#context),
        successors,
        signal,
      })
    );
  }

  async #advance(state: ReconcileState): ReturnType<Step> {
    const { name, history, spec } = state.observed;
    if (spec.suspend && !state.rollout)
      state.blockers = [{ reason: "Suspended", message: "spec.suspend is set; clear it to go on" }];
    if (spec.suspend || history.deployment?.metadata.deletionTimestamp) {
      this.upgrader.forget(name);
      return undefined;
    }
    const runtime = usesHelm(spec) && !history.deployment ? this.#helm : this.#deployments;
    const { isChanged, decision, blockers } = await this.upgrader.advance({ ...state, runtime });
    Object.assign(state, { decision, blockers });
    return isChanged ? "changed" : undefined;
  }
}

function toInstallStatus(bundle: BundleRecord): NonNullable<ClusterExtension["status"]>["install"] {
  return { bundle: { ...nameOf(bundle), release: bundle.release } };
}

function report({ status, observed, dependents, rollout, decision, blockers }: ReconcileState): void {
  const { spec, catalogs, history } = observed;
  const { installed, current, kept } = history;
  const warnings = [
    ...(decision?.warnings ?? []),
    ...dependents.notices,
    ...readLeftOut(current?.annotations).warnings,
  ];
  markExtension(status, {
    installed,
    rollout,
    blockers,
    notices: spec.suspend && rollout ? ["upgrades and repairs are suspended"] : warnings,
    deprecations: findDeprecations(catalogs, spec.source.catalog, installed, decision?.bundle),
  });
  const target = decision?.bundle ?? current?.bundle;
  const failed = readFailedUpgrade(current?.annotations);
  // A rollback names a version, and reaches the newest revision that holds it.
  const reachable = kept.filter(
    (bundle) => bundle === kept.findLast(({ version }) => version === bundle.version),
  );
  const digests = collectDigests(history);
  status.setFields({
    install: installed && toInstallStatus(installed),
    pendingUpgrade: decision?.pendingUpgrade && nameOf(decision.pendingUpgrade),
    targetBundle: target && target.name !== installed?.name ? nameOf(target) : undefined,
    failedUpgrade: failed && { ...nameOf(failed), message: failed.message, failedAt: failed.failedAt },
    revisions:
      kept.length > 0
        ? reachable.map((bundle) => ({ ...nameOf(bundle), catalog: bundle.catalog }))
        : undefined,
    requiredBy: dependents.names.length > 0 ? dependents.names : undefined,
    activeRevisions: rollout?.activeRevisions,
    contentDigests: digests.length > 0 ? digests : undefined,
  });
}

function scheduleNext({ observed, rollout, blockers, hasCertificates }: ReconcileState): Result | undefined {
  const { spec, history } = observed;
  const retried = blockers.filter(({ reason }) => !eventReasons.includes(reason));
  const waits = retried.flatMap(({ cause }) => (cause instanceof RetryLaterError ? [cause.waitMs] : []));
  if (retried.length > waits.length)
    return retried.some(({ reason }) => pullReasons.includes(reason)) ? slowRetry : retry;
  if (!spec.suspend && (rollout?.needsRetry || history.current?.isHindered || mayRollBack(observed)))
    return retry;
  if (hasCertificates) waits.push(certificateCheckMs);
  return waits.length > 0 ? { requeueAfterMs: Math.min(...waits) } : undefined;
}

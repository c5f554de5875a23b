import { ClusterError, type HostCluster } from "../../cluster/client.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { compareBundleVersions } from "../../lib/versions/release.ts";
import type { Bundles } from "../../registry/extension/bundles.ts";
import { type ClusterExtension, clusterExtensions } from "../../registry/extension/cluster-extension.ts";
import { checkUnobserved, type Dependents } from "../../registry/extension/dependencies/dependents.ts";
import { rollsBack } from "../../registry/extension/extension-spec.ts";
import {
  failedUpgradeAnnotation,
  readFailedUpgrade,
} from "../../registry/extension/history/failed-upgrade.ts";
import type { HelmReleases } from "../../registry/extension/history/helm-releases.ts";
import { type History, isPastDeadline } from "../../registry/extension/history/history.ts";
import { leftOutAnnotation, readLeftOut } from "../../registry/extension/history/left-out.ts";
import { createInspector } from "../../registry/extension/plan/inspect-dependency.ts";
import {
  isNewBundle,
  type ObservedState,
  type Planner,
  type RenderedBundle,
} from "../../registry/extension/plan/planner.ts";
import { installerAccount } from "../../registry/extension/rbac/account.ts";
import { objectsIn } from "../../registry/extension/render/phases.ts";
import type { CertificateProvider } from "../../registry/extension/render/target.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import type { Context } from "../runtime/context.ts";
import { refreshAnnotation } from "../runtime/controller.ts";
import type { StatusWriter } from "../runtime/status.ts";
import type { ApiPoller } from "./api-poller.ts";
import { type Blocker, markPulling, toBlocker } from "./conditions.ts";
import { storeManifests } from "./content-secrets.ts";
import { migrateCrds } from "./crd-migration.ts";
import {
  type Decision,
  type DecisionInputs,
  decideNext,
  decideRollback,
  decideWhileBlocked,
} from "./decision.ts";
import { createDependencies } from "./dependency-installer.ts";
import type { RolloutState, Runtime } from "./runtime.ts";
import type { WebhookCertificates } from "./webhook-certificates.ts";

export interface ExtensionServices {
  planner: Planner;
  bundles: Bundles;
  helmReleases: HelmReleases;
  certificates: CertificateProvider;
}

export interface UpgraderOptions {
  context: Context;
  host: HostCluster;
  services: ExtensionServices;
  certificates: WebhookCertificates;
  apis: ApiPoller;
}

interface Request {
  extension: ClusterExtension;
  observed: ObservedState;
  dependents: Dependents;
  status: StatusWriter<ClusterExtension>;
  runtime: Runtime;
  rollout?: RolloutState;
}

export interface Attempt {
  /** A revision was written, so the history that was observed is stale. */
  isChanged?: boolean;
  decision?: Decision;
  blockers: Blocker[];
}

/** After a restart or a suspension, a late rollout may only need another look, and gets this long for it. */
const rollbackGraceMs = 5000;
const pullReasons: unknown[] = ["Pulling", "BundleUnavailable"];

/** Makes an extension's next revision: an install, an upgrade, a rollback or a change of configuration. */
export class Upgrader {
  /** The reconciles of these extensions only wait for a bundle, and can be aborted at no cost. */
  readonly rendering = new Set<string>();
  readonly #options: UpgraderOptions;
  /** For each extension, this map holds when its upgrade was first seen to be late. */
  readonly #lateSince = new Map<string, number>();

  constructor(options: UpgraderOptions) {
    this.#options = options;
  }

  forget(name: string): void {
    this.#lateSince.delete(name);
    this.#options.apis.forget(name);
  }

  async advance(request: Request): Promise<Attempt> {
    const { extension, observed, runtime } = request;
    const { current, mustAdopt } = observed.history;
    const inputs = await this.#readInputs(request);
    const failed = readFailedUpgrade(current?.annotations);
    if (failed && failed.refresh !== inputs.refresh) {
      await runtime.annotate(observed.history, { [failedUpgradeAnnotation]: "" });
      return { isChanged: true, blockers: [] };
    }
    const decide = (): Decision => this.#rollBackIfLate(request, inputs) ?? decideNext(inputs);
    if (!current || mustAdopt) return this.#attempt(request, decide);

    const reconfigure = (): Promise<Attempt> =>
      this.#attempt(request, () => decideWhileBlocked(inputs, current));
    // A pull that hung before may hang for minutes again, so the configuration does not wait for it.
    if (pullReasons.includes(findCondition(extension.status, "Ready")?.reason)) {
      const early = await reconfigure();
      if (early.isChanged) return early;
    }
    const next = await this.#attempt(request, decide);
    if (next.blockers.length === 0) return next;
    const { isChanged, blockers } = await reconfigure();
    if (blockers.length > 0) await this.#restoreManifests(observed);
    const others = blockers.filter(({ message }) => !next.blockers.some((one) => one.message === message));
    return { isChanged, decision: next.decision, blockers: [...next.blockers, ...others] };
  }

  async #readInputs({ extension, observed, dependents }: Request): Promise<DecisionInputs> {
    const { name, spec, history } = observed;
    const { apis } = readLeftOut(history.current?.annotations);
    const hasNewApi = await this.#options.apis.check(name, apis);
    return {
      observed,
      dependents,
      refresh: extension.metadata.annotations?.[refreshAnnotation] ?? "",
      certificates: this.#options.services.certificates,
      isIncomplete: hasNewApi || (apis.length > 0 && spec.install?.missingAPIs === "Block"),
    };
  }

  #rollBackIfLate({ observed, rollout }: Request, inputs: DecisionInputs): Decision | undefined {
    const { name, spec, history } = observed;
    const { installed, current } = history;
    if (!installed || !current || !mayRollBack(observed) || !isPastDeadline(history, spec)) {
      this.#lateSince.delete(name);
      return undefined;
    }
    const since = this.#lateSince.get(name) ?? Date.now();
    this.#lateSince.set(name, since);
    if (Date.now() - since < rollbackGraceMs) return undefined;
    return decideRollback(inputs, {
      installed,
      bundle: current.bundle,
      message: rollout?.readiness.message ?? "",
    });
  }

  async #attempt(request: Request, decide: () => Decision): Promise<Attempt> {
    let decision: Decision | undefined;
    try {
      decision = decide();
      return { decision, ...(await this.#carryOut(request, decision)) };
    } catch (error) {
      // One API that is down may block one bundle alone, but these errors say nothing about any bundle.
      if (ClusterError.is(error, 0, 409, 429) || request.observed.signal.aborted) throw error;
      return { decision, blockers: [toBlocker(error, this.#options.context.logger)] };
    }
  }

  async #carryOut(request: Request, decision: Decision): Promise<Attempt> {
    const { extension, observed, runtime } = request;
    const { name, history, signal } = observed;
    const { context, host, services, certificates } = this.#options;
    if (decision.blockers?.length) return { blockers: decision.blockers };
    if (!decision.needsRendering) {
      if (decision.needsAnnotating) await runtime.annotate(history, decision.annotations);
      return { blockers: [] };
    }
    const { planner } = services;
    const inspect = createInspector(planner, observed, { stopsEarly: true });
    const {
      blockers: unmet,
      plan,
      mayAwaitUpgrade,
    } = await this.#whilePulling(request, decision, () =>
      planner.checkDependencies(observed, decision, inspect),
    );
    // Other extensions are installed, or upgrade, for this bundle only once it has passed every other check.
    const movesOthers = plan ? plan.installs.length > 0 : mayAwaitUpgrade && history.installed;
    if (unmet.length > 0 && !movesOthers) return { blockers: unmet };
    const rendered = await this.#whilePulling(request, decision, () => planner.render(observed, decision));
    const {
      blockers: own,
      migrations,
      warnings,
    } = await planner.preflight(observed, rendered, {
      stopsEarly: true,
      arrivingApis: plan?.awaited.flatMap(({ apis }) => apis),
    });
    // The checks take long, and the extension may have been deleted or suspended meanwhile.
    signal.throwIfAborted();
    const blockers = [...own, ...(plan?.installs.flatMap((one) => one.blockers) ?? unmet)];
    if (blockers.length > 0) return { blockers };
    if (plan) {
      await createDependencies(context.registry, plan.installs);
      for (const warning of plan.warnings) context.events?.warn(extension, "PreflightWarning", warning);
      return { blockers: unmet };
    }

    const isUpgrade = !!history.installed && isNewBundle(history, decision);
    const unobserved = isUpgrade ? checkUnobserved(observed.spec, observed.neighbours) : [];
    if (unobserved.length > 0) return { blockers: unobserved };

    await migrateCrds(host.client.impersonating(installerAccount(observed.spec)), migrations, signal);
    await this.#keepBundle(request, rendered);
    certificates.withdrawFrom(name, objectsIn(rendered.phases));
    signal.throwIfAborted();
    const { leftOut } = rendered;
    const annotations = {
      ...decision.annotations,
      [leftOutAnnotation]: leftOut.warnings.length > 0 ? JSON.stringify(leftOut) : "",
    };
    const isChanged = await runtime.deploy(extension, history, rendered, annotations);
    if (!isChanged) return { blockers: [] };
    for (const warning of warnings) context.events?.warn(extension, "PreflightWarning", warning);
    if (decision.breach) context.events?.warn(extension, "BreaksDependents", decision.breach);
    return { isChanged, blockers: [] };
  }

  #whilePulling<T>(
    { extension, observed, status }: Request,
    { bundle }: Decision,
    work: () => Promise<T>,
  ): Promise<T> {
    this.rendering.add(observed.name);
    return status
      .during(() => markPulling(status, extension, bundle), work)
      .finally(() => this.rendering.delete(observed.name));
  }

  /** Deploying brings deleted Secrets back. When that is blocked, the newest revision still needs them to heal. */
  async #restoreManifests(observed: ObservedState): Promise<void> {
    const { deployment, current } = observed.history;
    if (!deployment || !current?.isHindered) return;
    const { host, services } = this.#options;
    try {
      await storeManifests(
        host,
        observed.name,
        await services.planner.render(observed, { bundle: current.bundle }),
      );
    } catch (error) {
      if (!(error instanceof ReasonError)) throw error;
    }
  }

  /** The bundle's digest is published before its revision is made, so that no sweep removes it in between. */
  async #keepBundle({ extension, observed }: Request, { content }: RenderedBundle): Promise<void> {
    const { registry, content: store } = this.#options.context;
    if (extension.status?.contentDigests?.includes(content.digest) && (await store.isWhole(content.digest)))
      return;
    await this.#options.services.bundles.keep(content, () =>
      registry.modifyStatus(clusterExtensions, extension, (status) => ({
        ...status,
        contentDigests: collectDigests(observed.history, content.digest),
      })),
    );
  }
}

/** Reports whether the newest revision is an upgrade that is given up if it misses its deadline. */
export function mayRollBack({ spec, history: { installed, current, mustAdopt } }: ObservedState): boolean {
  return (
    rollsBack(spec) &&
    !mustAdopt &&
    !!installed &&
    !!current &&
    compareBundleVersions(current.bundle, installed) > 0
  );
}

export function collectDigests({ kept, current }: History, ...more: string[]): string[] {
  const digests = [...kept, current?.bundle].flatMap((bundle) => bundle?.contentDigest ?? []);
  return [...new Set([...digests, ...more])].sort();
}

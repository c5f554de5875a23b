// This file decides which bundle an extension goes to next, and whether that takes a new revision.

import { createHash } from "node:crypto";
import { type Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { shorten } from "../../lib/text/shorten.ts";
import type { BundleRecord } from "../../registry/extension/annotations.ts";
import { usesHelm } from "../../registry/extension/cluster-extension.ts";
import type { Dependents } from "../../registry/extension/dependencies/dependents.ts";
import { findSuitablePath } from "../../registry/extension/dependencies/next-step.ts";
import { nameOf } from "../../registry/extension/extension-spec.ts";
import {
  checkFailedUpgrade,
  type FailedUpgrade,
  failedUpgradeAnnotation,
  readFailedUpgrade,
} from "../../registry/extension/history/failed-upgrade.ts";
import type { CurrentRevision, History } from "../../registry/extension/history/history.ts";
import { withPresentMirrors } from "../../registry/extension/image-mirrors.ts";
import type { ObservedState, Step } from "../../registry/extension/plan/planner.ts";
import { protectionOf } from "../../registry/extension/render/phases.ts";
import { orFailure } from "../../registry/extension/resolution/resolve.ts";
import { now } from "../../registry/generic/object-meta.ts";

/** This hash covers the inputs of rendering. While it is unchanged, not even a newer Chandler renders again. */
const inputsAnnotation = "chandler.dev/inputs-hash";
/** This hash covers the spec. While it is unchanged, an unfinished rollout is not resolved again. */
const requestAnnotation = "chandler.dev/request-hash";
/** This annotation records the refresh for which the revision's bundle was last pulled. */
const pulledForAnnotation = "chandler.dev/pulled-for";

export interface Decision extends Step {
  pendingUpgrade?: BundleRecord;
  warnings?: string[];
  /** The bundle breaks dependents, and goes ahead all the same. */
  breach?: string;
  blockers?: Problem[];
  annotations: Record<string, string>;
  needsRendering: boolean;
  /** The revision can stay, but its annotations are out of date. */
  needsAnnotating: boolean;
}

/** Every decision of one reconcile is made from these inputs. */
export interface DecisionInputs {
  observed: ObservedState;
  dependents: Dependents;
  refresh: string;
  certificates: string;
  /** The newest revision left objects out that must now be added. */
  isIncomplete: boolean;
}

type Choice = Omit<Decision, "annotations" | "needsRendering" | "needsAnnotating"> & {
  failed?: FailedUpgrade;
};

const maxFailureLength = 2048;

const hash = (value: object): string =>
  createHash("sha256")
    .update(stringifySorted(cloneJson(value)))
    .digest("hex")
    .slice(0, 32);

const hashRequest = ({ observed: { spec }, refresh }: DecisionInputs): string =>
  hash({ ...spec, suspend: undefined, progressDeadlineMinutes: undefined, refresh });

/** Decides where the spec and the catalogs lead. Throws the ReasonError ResolutionFailed. */
export function decideNext(inputs: DecisionInputs): Decision {
  const { history } = inputs.observed;
  const { installed, current, mustAdopt } = history;
  const request = hashRequest(inputs);
  // The running bundle is adopted first, so that a later upgrade knows which of its objects to remove.
  if (installed && mustAdopt) return complete(inputs, { bundle: installed }, request);
  if (current && !current.isComplete && current.annotations[requestAnnotation] === request)
    return complete(inputs, stayOn(current.bundle, history), request);
  const upgrade = findSuitablePath(inputs.observed, inputs.dependents);
  const { bundle, isRollback, needsApproval, warnings, breach } = upgrade;
  if (installed && needsApproval) {
    const waiting = `the upgrade to ${bundle.name} waits for approval; set spec.upgrade.approvedBundle to that name`;
    return complete(
      inputs,
      { bundle: installed, pendingUpgrade: bundle, warnings: [waiting, ...warnings] },
      request,
    );
  }
  const blockers = [
    ...checkFailedUpgrade(upgrade, readFailedUpgrade(current?.annotations)),
    ...upgrade.blockers,
  ];
  return complete(inputs, { bundle, isRollback, warnings, breach, blockers }, request);
}

/**
 * Decides what the newest revision needs while the next bundle is blocked. The decision answers neither
 * the spec nor a refresh, so both are still open at the next reconcile.
 */
export function decideWhileBlocked(inputs: DecisionInputs, current: CurrentRevision): Decision {
  const refresh = current.annotations[pulledForAnnotation] ?? "";
  return complete({ ...inputs, refresh }, stayOn(current.bundle, inputs.observed.history), "");
}

/** Decides to give up the upgrade to `bundle`, which waits for what `message` says. */
export function decideRollback(
  inputs: DecisionInputs,
  { installed, bundle, message }: { installed: BundleRecord; bundle: BundleRecord; message: string },
): Decision {
  const upgrade = orFailure(() => findSuitablePath(inputs.observed, inputs.dependents));
  const failed = {
    ...nameOf(bundle),
    image: bundle.image,
    message: shorten(message, maxFailureLength),
    failedAt: now(),
    path: (upgrade instanceof ReasonError ? [bundle] : upgrade.path).map(({ name }) => name),
    refresh: inputs.refresh,
  };
  return complete(inputs, { bundle: installed, isRollback: true, failed }, hashRequest(inputs));
}

const stayOn = (bundle: BundleRecord, { kept }: History): Step => ({
  bundle,
  isRollback: kept.some(({ name }) => name === bundle.name),
});

function complete(
  { observed, refresh, certificates, isIncomplete }: DecisionInputs,
  { failed, ...choice }: Choice,
  request: string,
): Decision {
  const { spec, history } = observed;
  const { current, installed, mustAdopt, deployment } = history;
  const { name, image, imageMirrors } = withPresentMirrors(observed, choice.bundle);
  const inputs = hash([
    name,
    image,
    spec.namespace,
    spec.config,
    protectionOf(spec),
    usesHelm(spec),
    certificates,
    refresh,
    // Later fields count only when they are set, so that the hashes of existing revisions stay.
    ...(spec.install?.webhookConfigurations ?? []),
    ...[spec.install?.impersonate, spec.install?.userRoles, imageMirrors].filter(Boolean),
  ]);
  const isRendered = current?.annotations[inputsAnnotation] === inputs && !(mustAdopt && !deployment);
  // A failure stays on record until another bundle is rolled out.
  const failure = failed ?? (name === installed?.name ? readFailedUpgrade(current?.annotations) : undefined);
  return {
    ...choice,
    isRefresh: !!current && (current.annotations[pulledForAnnotation] ?? "") !== refresh,
    annotations: {
      [inputsAnnotation]: inputs,
      [requestAnnotation]: request,
      [pulledForAnnotation]: refresh,
      [failedUpgradeAnnotation]: failure ? JSON.stringify(failure) : "",
    },
    needsRendering: !isRendered || !!current?.isHindered || isIncomplete,
    needsAnnotating: !!current && !current.isComplete && current.annotations[requestAnnotation] !== request,
  };
}

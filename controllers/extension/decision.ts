// This file decides which bundle an extension goes to next, and whether that takes a new revision.
import { createHash } from "node:crypto";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import type { BundleRecord } from "../../registry/extension/annotations.ts";
import { type ClusterExtension, usesHelm } from "../../registry/extension/cluster-extension.ts";
import type { ObservedState, Step } from "../../registry/extension/plan/planner.ts";
import { protectionOf } from "../../registry/extension/render/phases.ts";
import { findUpgradePath } from "../../registry/extension/resolution/upgrade-path.ts";
import { refreshAnnotation } from "../runtime/controller.ts";

/** This hash covers the inputs of rendering. While it is unchanged, not even a newer Chandler renders again. */
const inputsAnnotation = "chandler.dev/inputs-hash";
/** This hash covers the spec. While it is unchanged, an unfinished rollout is not resolved again. */
const requestAnnotation = "chandler.dev/request-hash";
/** This annotation records the refresh for which the revision's bundle was last pulled. */
const pulledForAnnotation = "chandler.dev/pulled-for";

export interface Decision extends Step {
  pendingUpgrade?: BundleRecord;
  warnings: string[];
  annotations: Record<string, string>;
  needsRendering: boolean;
  /** The revision can stay, but its annotations are out of date. */
  needsAnnotating: boolean;
}

const hash = (value: object): string =>
  createHash("sha256")
    .update(stringifySorted(cloneJson(value)))
    .digest("hex")
    .slice(0, 32);

/** Throws the ReasonError ResolutionFailed. */
export function decide(
  { metadata, spec }: ClusterExtension,
  observed: ObservedState,
  certificates: string,
): Decision {
  const { current, mustAdopt, deployment } = observed.history;
  const refresh = metadata.annotations?.[refreshAnnotation] ?? "";
  const request = hash({ ...spec, suspend: undefined, progressDeadlineMinutes: undefined, refresh });
  const isInFlight = !!current && !current.isComplete;
  const isSameRequest = current?.annotations[requestAnnotation] === request;
  const choice = choose(observed, isInFlight && isSameRequest);
  const { name, image } = choice.bundle;
  const inputs = hash([
    name,
    image,
    spec.namespace,
    spec.config,
    protectionOf(spec),
    usesHelm(spec),
    certificates,
    refresh,
  ]);
  const isRendered = current?.annotations[inputsAnnotation] === inputs && !(mustAdopt && !deployment);
  return {
    ...choice,
    isRefresh: !!current && (current.annotations[pulledForAnnotation] ?? "") !== refresh,
    annotations: { [inputsAnnotation]: inputs, [requestAnnotation]: request, [pulledForAnnotation]: refresh },
    needsRendering: !isRendered || !!current?.isHindered,
    needsAnnotating: isInFlight && !isSameRequest,
  };
}

function choose(
  { spec, catalogs, history }: ObservedState,
  staysOnCurrent: boolean,
): Step & Pick<Decision, "pendingUpgrade" | "warnings"> {
  const { installed, current, kept, mustAdopt } = history;
  // The running bundle is adopted first, so that a later upgrade knows which of its objects to remove.
  if (installed && mustAdopt) return { bundle: installed, warnings: [] };
  if (current && staysOnCurrent)
    return {
      bundle: current.bundle,
      isRollback: kept.some(({ name }) => name === current.bundle.name),
      warnings: [],
    };
  const { bundle, isRollback, needsApproval, warnings } = findUpgradePath(catalogs, spec, history);
  if (!installed || !needsApproval) return { bundle, isRollback, warnings };
  const waiting = `the upgrade to ${bundle.name} waits for approval; set spec.upgrade.approvedBundle to that name`;
  return { bundle: installed, pendingUpgrade: bundle, warnings: [waiting, ...warnings] };
}

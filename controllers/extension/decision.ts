// Which bundle an extension is brought to next, and whether that takes a new revision.
import { createHash } from "node:crypto";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { type ClusterExtension, usesHelm } from "../../registry/extension/cluster-extension.ts";
import type { BundleRecord } from "../../registry/extension/labels.ts";
import type { ObservedState, Step } from "../../registry/extension/plan/planner.ts";
import { protectionOf } from "../../registry/extension/render/phases.ts";
import { findUpgradePath } from "../../registry/extension/resolution/upgrade-path.ts";
import { refreshAnnotation } from "../runtime/controller.ts";

/** Of what rendering depends on. While it stays, nothing is pulled or rendered, not even by a newer Chandler. */
const inputsNote = "chandler.dev/inputs-hash";
/** Of what was asked for. While it stays, an unfinished rollout is not resolved again. */
const requestNote = "chandler.dev/request-hash";
/** The refresh that the revision's bundle was last pulled for. */
const refreshNote = "chandler.dev/pulled-for";

export interface Decision extends Step {
  pendingUpgrade?: BundleRecord;
  warnings: string[];
  notes: Record<string, string>;
  needsDraft: boolean;
  /** Whether the revision stands, and only its notes are out of date. */
  needsNotes: boolean;
}

const hashOf = (value: object): string =>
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
  const request = hashOf({ ...spec, suspend: undefined, progressDeadlineMinutes: undefined, refresh });
  const isInFlight = !!current && !current.isComplete;
  const isSameRequest = current?.annotations[requestNote] === request;
  const choice = choose(observed, isInFlight && isSameRequest);
  const { name, image } = choice.bundle;
  const inputs = hashOf([
    name,
    image,
    spec.namespace,
    spec.config,
    protectionOf(spec),
    usesHelm(spec),
    certificates,
    refresh,
  ]);
  const isRendered = current?.annotations[inputsNote] === inputs && !(mustAdopt && !deployment);
  return {
    ...choice,
    isRefresh: !!current && (current.annotations[refreshNote] ?? "") !== refresh,
    notes: { [inputsNote]: inputs, [requestNote]: request, [refreshNote]: refresh },
    needsDraft: !isRendered || !!current?.isHindered,
    needsNotes: isInFlight && !isSameRequest,
  };
}

function choose(
  { spec, offers, history }: ObservedState,
  isHeld: boolean,
): Step & Pick<Decision, "pendingUpgrade" | "warnings"> {
  const { installed, current, kept, mustAdopt } = history;
  // What runs is taken over first. An upgrade from there knows which of its objects to remove.
  if (installed && mustAdopt) return { bundle: installed, warnings: [] };
  if (current && isHeld)
    return {
      bundle: current.bundle,
      isRollback: kept.some(({ name }) => name === current.bundle.name),
      warnings: [],
    };
  const { bundle, isRollback, needsApproval, warnings } = findUpgradePath(offers, spec, history);
  if (!installed || !needsApproval) return { bundle, isRollback, warnings };
  const waiting = `the upgrade to ${bundle.name} waits for approval; set spec.upgrade.approvedBundle to that name`;
  return { bundle: installed, pendingUpgrade: bundle, warnings: [waiting, ...warnings] };
}

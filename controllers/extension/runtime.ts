// What the two ways of rolling an extension out have in common.

import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import type { History } from "../../registry/extension/history/history.ts";
import { groupNameOf, ownerLabels } from "../../registry/extension/labels.ts";
import type { RenderedBundle } from "../../registry/extension/plan/planner.ts";
import type { ConditionState } from "../../registry/generic/conditions.ts";
import type { Revision } from "../rollout/revision.ts";
import type { Readiness } from "../runtime/readiness.ts";

/** How the newest revision is doing. */
export interface RolloutState {
  progressing: ConditionState;
  readiness: Readiness;
  available?: ConditionState;
  activeRevisions?: NonNullable<ClusterExtension["status"]>["activeRevisions"];
  /** No event will tell when it may go on. */
  needsRetry?: boolean;
}

export interface Runtime {
  /** Keeps the newest revision rolled out. "changed" when `history` is out of date by now, "unknown" until an event tells. */
  maintain(
    extension: ClusterExtension,
    history: History,
    signal: AbortSignal,
  ): Promise<RolloutState | "changed" | "unknown">;
  /** Makes the draft the newest revision, unless it is already. Says whether it wrote anything. */
  deploy(
    extension: ClusterExtension,
    history: History,
    draft: RenderedBundle,
    notes: Record<string, string>,
  ): Promise<boolean>;
  /** Replaces notes of the newest revision. They come back as its `annotations`. */
  annotate(history: History, notes: Record<string, string>): Promise<void>;
  /** Takes the objects out of the cluster. Says what is left. */
  remove(extension: ClusterExtension, signal: AbortSignal): Promise<string | undefined>;
}

/** Every runtime writes the group of the extension's object deployment, which can therefore take the objects over. */
export function extensionIdentity(name: string): Pick<Revision, "owner" | "group"> {
  return { owner: { name, labels: ownerLabels(name) }, group: groupNameOf(name) };
}

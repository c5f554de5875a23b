import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import type { History } from "../../registry/extension/history/history.ts";
import { groupNameOf, ownerLabels } from "../../registry/extension/labels.ts";
import type { RenderedBundle } from "../../registry/extension/plan/planner.ts";
import type { ConditionState } from "../../registry/generic/conditions.ts";
import type { Revision } from "../rollout/revision.ts";
import type { Readiness } from "../runtime/readiness.ts";

/** A RolloutState says how far the newest revision has come. */
export interface RolloutState {
  progressing: ConditionState;
  readiness: Readiness;
  available?: ConditionState;
  activeRevisions?: NonNullable<ClusterExtension["status"]>["activeRevisions"];
  /** The rollout must be polled, because no event announces that it can go on. */
  needsRetry?: boolean;
}

/** A Runtime stores and rolls out an extension's revisions, as an object deployment or as a Helm release. */
export interface Runtime {
  /** Rolls out the newest revision. Returns "changed" if `history` is now stale, or "unknown" to wait for an event. */
  maintain(
    extension: ClusterExtension,
    history: History,
    signal: AbortSignal,
  ): Promise<RolloutState | "changed" | "unknown">;
  /** Makes the rendered bundle the newest revision. Returns false if that revision already holds it. */
  deploy(
    extension: ClusterExtension,
    history: History,
    rendered: RenderedBundle,
    annotations: Record<string, string>,
  ): Promise<boolean>;
  /** Sets annotations, which the history returns with the newest revision. */
  annotate(history: History, annotations: Record<string, string>): Promise<void>;
  /** Removes the objects from the cluster, and returns what is left. */
  remove(extension: ClusterExtension, signal: AbortSignal): Promise<string | undefined>;
}

/** Every runtime writes the group of the extension's object deployment, which can therefore take the objects over. */
export function extensionIdentity(name: string): Pick<Revision, "owner" | "group"> {
  return { owner: { name, labels: ownerLabels(name) }, group: groupNameOf(name) };
}

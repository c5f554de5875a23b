// What a pass over a Target tells the Target and each of its bindings.

import type { Found, Problem } from "../../lib/errors/reason-error.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import type { ConditionState } from "../../registry/generic/conditions.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import { registryBindingConflict } from "../../registry/release/pull-secrets.ts";
import type { RenderTask } from "../../registry/release/render-task.ts";
import type { Target } from "../../registry/release/target.ts";
import { entriesIn } from "../../registry/release/task-specs.ts";
import { keyOf } from "../runtime/object-index.ts";
import {
  falseCondition,
  isReady,
  type Readiness,
  readReadiness,
  ready,
  retrying,
  stalled,
  trueCondition,
} from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";
import type { BindingState } from "./target-plan.ts";
import { pushing } from "./task-controller.ts";

export const noBindings: Problem = {
  reason: "NoReleaseBindings",
  message: "no Release is bound to it; create a ReleaseBinding or a Profile",
};

/** Why a task's chart is not pushed, if it is not. */
export function problemOfTask(task: RenderTask, failureReason: string): Problem | undefined {
  const state = readReadiness(task);
  if (state?.state === "Ready") return undefined;
  return state && state.reason !== pushing
    ? { reason: failureReason, message: state.message }
    : { reason: "Pending", message: `${chartUrlOf(task.spec)} is being pushed` };
}

function problemOfSlot({ problem, task }: BindingState): Problem | undefined {
  return problem ?? (task && problemOfTask(task, "ReleaseFailed"));
}

function resolvedState(slots: BindingState[]): ConditionState {
  if (slots.length === 0) return falseCondition("ReleasesResolved", noBindings);
  const losses = slots.flatMap(({ binding, loss }) =>
    loss ? [`${keyOf(binding)} is left out: ${loss.message}`] : [],
  );
  return losses.length > 0
    ? trueCondition("ReleasesResolved", "Resolved", joinFirst(losses))
    : trueCondition("ReleasesResolved", "NoConflicts", "no two bindings conflict");
}

/** The gravest first. */
const renderReasons = [registryBindingConflict, "ReleaseFailed", "MissingDependencies", "Pending"];

function renderProblem(slots: BindingState[]): Problem | undefined {
  const problems = slots.flatMap((slot) => {
    const problem = slot.loss ? undefined : problemOfSlot(slot);
    if (!problem) return [];
    const reason = renderReasons.includes(problem.reason) ? problem.reason : "MissingDependencies";
    return [{ reason, message: `${keyOf(slot.binding)}: ${problem.message}` }];
  });
  const sorted = problems.sort((a, b) => renderReasons.indexOf(a.reason) - renderReasons.indexOf(b.reason));
  return sorted[0] && { reason: sorted[0].reason, message: joinFirst(sorted.map(({ message }) => message)) };
}

/** `bootstrap` is the task of the chart that the Target should have, once that is pushed. */
export function markTarget(
  status: StatusWriter<Target>,
  hostname: string,
  slots: BindingState[],
  bootstrap: Found<RenderTask>,
  pullConflict: Problem | undefined,
): void {
  const unrendered = pullConflict ?? renderProblem(slots);
  const renderFailure = unrendered ?? (slots.length === 0 ? noBindings : undefined);
  const message = bootstrap.object
    ? `${chartUrlOf(bootstrap.object.spec)} is pushed, and holds ${entriesIn(bootstrap.object).size} of ${slots.length} bound releases`
    : "";
  const problem =
    unrendered?.reason === "Pending" ? (bootstrap.problem ?? unrendered) : (unrendered ?? bootstrap.problem);
  status
    .mark(problem ? retrying(problem) : ready(message))
    .setConditions(
      trueCondition("RegistryResolved", "Resolved", `charts go to ${hostname}`),
      resolvedState(slots),
      renderFailure
        ? falseCondition("ReleasesRendered", renderFailure)
        : trueCondition("ReleasesRendered", "AllRendered", "each release's chart is pushed"),
      bootstrap.problem
        ? falseCondition("BootstrapReady", bootstrap.problem)
        : trueCondition("BootstrapReady", "Ready", message),
    );
}

/** `chartURL` is the binding's chart in the last pushed bootstrap chart, which may be older than `bootstrap`. */
export function bindingReadiness(
  slot: BindingState,
  bootstrap: Found<RenderTask>,
  chartURL?: string,
): Readiness {
  const { task, loss } = slot;
  if (loss) return stalled(loss);
  if (task && isReady(task) && chartURL === chartUrlOf(task.spec))
    return ready("the Target's bootstrap chart holds it");
  const { reason, message } = problemOfSlot(slot) ??
    bootstrap.problem ?? { reason: "Pending", message: "the bootstrap chart is being pushed" };
  const note = chartURL && reason !== "Pending" ? ". The chart that was published earlier stays" : "";
  return retrying({ reason, message: message + note });
}

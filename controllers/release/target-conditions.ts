// This file turns the outcome of a reconcile into the conditions of a Target and its bindings.
import type { Found, Problem } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import type { ConditionState } from "../../registry/generic/conditions.ts";
import { dependencyNotReady } from "../../registry/release/bootstrap-plan.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import { registryBindingConflict } from "../../registry/release/pull-secrets.ts";
import type { Entry, RenderTask } from "../../registry/release/render-task.ts";
import { revisionAnnotation, waitingForWave } from "../../registry/release/revisions.ts";
import type { Target } from "../../registry/release/target.ts";
import { entriesIn, entryUrl } from "../../registry/release/task-specs.ts";
import { keyOf } from "../runtime/object-index.ts";
import {
  falseCondition,
  progressing,
  type Readiness,
  readReadiness,
  ready,
  retrying,
  stalled,
  trueCondition,
} from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";
import type { BindingState } from "./target-bindings.ts";
import { pushing } from "./task-controller.ts";

export const noBindings: Problem = {
  reason: "NoReleaseBindings",
  message: "no Release is bound to it; create a ReleaseBinding or a Profile",
};

/** One message serves for every step of a push, which spares each binding of a fleet a write. */
const pendingBinding: Problem = {
  reason: "Pending",
  message: "its charts are on their way to the registry; the Target's conditions show each step",
};

const waitingReasons = ["Pending", dependencyNotReady, waitingForWave, noBindings.reason];

/** Waiting is progress, and so causes no Warning Event. */
function notReady(problem: Problem): Readiness {
  return waitingReasons.includes(problem.reason) ? progressing(problem) : retrying(problem);
}

/** Returns the reason why a task's chart is not pushed, or undefined once it is. */
export function taskProblem(task: RenderTask, failureReason: string): Problem | undefined {
  const state = readReadiness(task);
  if (state?.state === "Ready") return undefined;
  return state && state.reason !== pushing
    ? { reason: failureReason, message: state.message }
    : { reason: "Pending", message: `${chartUrlOf(task.spec)} is being pushed` };
}

function bindingProblem({ problem, task }: BindingState): Problem | undefined {
  return problem ?? (task && taskProblem(task, "ReleaseFailed"));
}

function resolvedCondition(states: BindingState[]): ConditionState {
  if (states.length === 0) return falseCondition("ReleasesResolved", noBindings);
  const losses = states.flatMap(({ binding, loss }) =>
    loss ? [`${keyOf(binding)} is left out: ${loss.message}`] : [],
  );
  return losses.length > 0
    ? trueCondition("ReleasesResolved", "Resolved", joinFirst(losses))
    : trueCondition("ReleasesResolved", "NoConflicts", "no two bindings conflict");
}

/** These reasons are ordered from the gravest down. */
const renderReasons = [
  registryBindingConflict,
  "ReleaseFailed",
  "ValuesFailed",
  "MissingDependencies",
  "Pending",
];

function renderProblem(states: BindingState[]): Problem | undefined {
  const problems = states.flatMap((state) => {
    const problem = state.loss ? undefined : bindingProblem(state);
    if (!problem) return [];
    const fallback = waitingReasons.includes(problem.reason) ? "Pending" : "MissingDependencies";
    const reason = renderReasons.includes(problem.reason) ? problem.reason : fallback;
    return [{ reason, message: `${keyOf(state.binding)}: ${problem.message}` }];
  });
  const sorted = problems.sort((a, b) => renderReasons.indexOf(a.reason) - renderReasons.indexOf(b.reason));
  return sorted[0] && { reason: sorted[0].reason, message: joinFirst(sorted.map(({ message }) => message)) };
}

/** `bootstrap` is the task of the chart that the Target should have, once that is pushed. */
export function markTarget(
  status: StatusWriter<Target>,
  hostname: string,
  states: BindingState[],
  bootstrap: Found<RenderTask>,
  pullConflict: Problem | undefined,
): void {
  const unrendered = pullConflict ?? renderProblem(states);
  const renderFailure = unrendered ?? (states.length === 0 ? noBindings : undefined);
  const message = bootstrap.object
    ? `${chartUrlOf(bootstrap.object.spec)} is pushed, and holds ${entriesIn(bootstrap.object).size} of ${states.length} bound releases`
    : "";
  const problem =
    unrendered?.reason === "Pending" ? (bootstrap.problem ?? unrendered) : (unrendered ?? bootstrap.problem);
  status
    .mark(problem ? notReady(problem) : ready(message))
    .setConditions(
      trueCondition("RegistryResolved", "Resolved", `charts go to ${hostname}`),
      resolvedCondition(states),
      renderFailure
        ? falseCondition("ReleasesRendered", renderFailure)
        : trueCondition("ReleasesRendered", "AllRendered", "each release's chart is pushed"),
      bootstrap.problem
        ? falseCondition("BootstrapReady", bootstrap.problem)
        : trueCondition("BootstrapReady", "Ready", message),
    );
}

/** `pushed` is the binding's entry in the last pushed bootstrap chart, and `planned` the one in the next. */
export function bindingReadiness(
  state: BindingState,
  bootstrap: Found<RenderTask>,
  pushed?: Entry,
  planned?: Entry,
): Readiness {
  const { task, loss } = state;
  if (loss && !state.isHeld) return stalled(loss);
  if (state.isHeld) {
    const message = state.rollout?.profile
      ? `the Target's wave, ${state.wave}, may not give it the revision ${state.revision} yet; run chandler rollout status on its Profile to see why`
      : `the Profile whose rollout held this binding is gone, so the Target keeps what it has; create the Profile again, or remove the binding's annotation ${revisionAnnotation} to publish the Release now`;
    // A Target that cannot read its registry does not know what it has, and so is not ready for its wave.
    return notReady(
      bootstrap.problem?.reason === "Failed" ? bootstrap.problem : { reason: waitingForWave, message },
    );
  }
  const problem = bindingProblem(state);
  if (!problem && task && pushed && entryUrl(pushed) === chartUrlOf(task.spec) && jsonEqual(pushed, planned))
    return ready("the Target's bootstrap chart holds it");
  const { reason, message } = problem ?? bootstrap.problem ?? pendingBinding;
  if (reason === pendingBinding.reason) return notReady(pendingBinding);
  return notReady({
    reason,
    message: pushed ? `${message}. The chart that was published earlier stays` : message,
  });
}

// The results of policies become warnings, audit annotations and a refusal, in kube-apiserver's words.
import type { Logger } from "pino";
import { Counter } from "prom-client";
import type { Cause } from "../generic/errors.ts";
import type { Attributes } from "../generic/writes/admission.ts";
import type { Failure, Outcome } from "./expressions.ts";
import type { Binding, Policy } from "./policy.ts";
import { forbiddenWrite } from "./review.ts";

export type PolicyResult =
  | { policy: Policy; binding: Binding; outcome: Outcome }
  | { policy: Policy; binding?: Binding; misconfiguration: string };

type Action = Binding["spec"]["validationActions"][number] | "Allow";

/** A Decision is one action that one failure calls for. */
interface Decision extends Failure {
  policy: Policy;
  binding?: Binding;
  action: Action;
}

const checks = new Counter({
  name: "apiserver_validating_admission_policy_check_total",
  help: "Validations of a ValidatingAdmissionPolicy that did not pass, by what was done about them.",
  labelNames: ["policy", "policy_binding", "error_type", "enforcement_action"],
});
const errorTypes = { failed: "invalid_error", unsupported: "compile_error", outOfBudget: "out_of_budget" };
const failureAnnotation = "validation.policy.admission.k8s.io/validation_failure";
const maxAuditedFailures = 50;
/** A policy whose errors are ignored may fail on every write, so each version of it is logged once. */
const logged = new WeakSet<Policy>();

/** Throws the first denial, after it has reported all warnings and audit annotations. */
export function enforce(results: PolicyResult[], write: Attributes, logger: Logger): void {
  const { caller } = write.options;
  const decisions = results.flatMap(decide);
  for (const decision of decisions) {
    const { policy, binding, action, error, message } = decision;
    checks.inc({
      policy: policy.metadata.name,
      policy_binding: binding?.metadata.name ?? "",
      error_type: error ? errorTypes[error] : "no_error",
      enforcement_action: action.toLowerCase(),
    });
    if (action === "Warn") caller?.warn?.(`Validation failed for ${describeSource(decision)}: ${message}`);
    if (action === "Allow" && !logged.has(policy)) {
      logged.add(policy);
      const fields = { policy: policy.metadata.name, cause: message };
      logger.warn(fields, "a policy failed, and its failure policy lets the write pass");
    }
  }
  for (const [key, values] of collectAnnotations(results)) caller?.annotate?.(key, [...values].join(", "));
  const audited = decisions.filter(({ action }) => action === "Audit").slice(0, maxAuditedFailures);
  if (audited.length > 0) caller?.annotate?.(failureAnnotation, JSON.stringify(audited.map(describeFailure)));
  const denial = decisions.find(({ action }) => action === "Deny");
  if (denial) throw denialError(denial, write);
}

function decide(result: PolicyResult): Decision[] {
  const { policy, binding } = result;
  const apply = (failure: Failure, actions: Action[]): Decision[] =>
    (failure.error && policy.spec.failurePolicy === "Ignore" ? (["Allow"] as const) : actions).map(
      (action) => ({
        ...failure,
        policy,
        binding,
        action,
      }),
    );
  // These errors deny whatever the binding's actions are, as they do in kube-apiserver.
  const deny = (message: string): Decision[] => apply({ index: 0, message, error: "failed" }, ["Deny"]);
  if ("misconfiguration" in result) return deny(result.misconfiguration);
  const { failures, annotations } = result.outcome;
  return [
    ...failures.flatMap((failure) => apply(failure, result.binding.spec.validationActions)),
    ...annotations.flatMap(({ error }) => (error ? deny(error) : [])),
  ];
}

/** Bindings and parameters may give one annotation several values. */
function collectAnnotations(results: PolicyResult[]): Map<string, Set<string>> {
  const annotations = new Map<string, Set<string>>();
  for (const result of results) {
    for (const { key, value } of "outcome" in result ? result.outcome.annotations : []) {
      const name = `${result.policy.metadata.name}/${key}`;
      if (value) annotations.set(name, (annotations.get(name) ?? new Set<string>()).add(value));
    }
  }
  return annotations;
}

function describeSource({ policy, binding }: Decision): string {
  const suffix = binding ? ` with binding '${binding.metadata.name}'` : "";
  return `ValidatingAdmissionPolicy '${policy.metadata.name}'${suffix}`;
}

function describeFailure({ message, policy, binding, index }: Decision): object {
  return {
    message,
    policy: policy.metadata.name,
    binding: binding?.metadata.name,
    expressionIndex: index,
    validationActions: binding?.spec.validationActions,
  };
}

function denialError(decision: Decision, write: Attributes): Error {
  const message = `${describeSource(decision)} denied request: ${decision.message}`;
  // The cause has a message alone, and kubectl prints it in place of the whole message.
  return forbiddenWrite(write, message, decision.reason ?? "Invalid", [{ message } as Cause]);
}

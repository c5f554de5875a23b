import type { Logger } from "pino";
import type { ClusterClient, ClusterObject } from "../../cluster/client.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { AdmissionError } from "../generic/errors.ts";
import { type Attributes, subjectOf } from "../generic/writes/admission.ts";
import { admissionPath, ClusterCollection } from "./cluster-collection.ts";
import type { Expressions } from "./expressions.ts";
import { matchesResources, matchesRule, ruleKey } from "./matching.ts";
import type { Namespaces } from "./namespaces.ts";
import { type ParamResource, Params } from "./params.ts";
import type { Binding, Policy } from "./policy.ts";
import { enforce, type PolicyResult } from "./policy-actions.ts";

/** Policies applies the cluster's ValidatingAdmissionPolicies to a write. */
export class Policies {
  readonly #policies: ClusterCollection<Policy, Policy[]>;
  readonly #bindings: ClusterCollection<Binding, Binding[]>;
  readonly #params: Params;
  readonly #namespaces: Namespaces;
  readonly #expressions: Expressions;
  readonly #logger: Logger;

  constructor(
    client: ClusterClient,
    namespaces: Namespaces,
    expressions: Expressions,
    logger: Logger,
    onError: (error: Error) => void,
  ) {
    this.#policies = new ClusterCollection(client, `${admissionPath}/validatingadmissionpolicies`, onError);
    this.#bindings = new ClusterCollection(
      client,
      `${admissionPath}/validatingadmissionpolicybindings`,
      onError,
    );
    this.#params = new Params(client);
    this.#namespaces = namespaces;
    this.#expressions = expressions;
    this.#logger = logger;
  }

  get collections(): { start(): void; stop(): void }[] {
    return [this.#policies, this.#bindings];
  }

  /** Evaluates all policies at once, and enforces their results in the order of their names. */
  async validate(write: Attributes): Promise<void> {
    const policies = await this.#policies.select(ruleKey(write), (all) =>
      all.filter(({ spec }) => spec.matchConstraints.resourceRules?.some((rule) => matchesRule(rule, write))),
    );
    if (policies.length === 0) return;
    const deadline = write.options.caller?.deadline;
    const signal = deadline
      ? AbortSignal.timeout(Math.max(0, Math.ceil(deadline - performance.now())))
      : undefined;
    const results = await Promise.all(
      policies.map((policy) => this.#evaluatePolicy(policy, write, signal)),
    ).catch((error: unknown) => {
      // A policy that was not given its time has not failed, so its failure policy does not let the write pass.
      throw signal?.aborted
        ? new AdmissionError(
            "Timeout",
            "the request timed out while the admission policies were being evaluated",
          )
        : error;
    });
    enforce(results.flat(), write, this.#logger);
  }

  async #evaluatePolicy(policy: Policy, write: Attributes, signal?: AbortSignal): Promise<PolicyResult[]> {
    const { metadata, spec } = policy;
    const bindings = await this.#bindings.select(metadata.name, (all) =>
      all.filter((binding) => binding.spec.policyName === metadata.name),
    );
    if (bindings.length === 0 || !(await matchesResources(spec.matchConstraints, write, this.#namespaces)))
      return [];
    let resource: ParamResource | undefined;
    try {
      resource = spec.paramKind && (await this.#params.resolve(spec.paramKind));
    } catch (error) {
      return [{ policy, misconfiguration: `failed to configure policy: ${messageOf(error)}` }];
    }
    const results = bindings.map((binding) =>
      this.#evaluateBinding(policy, binding, resource, write, signal),
    );
    return (await Promise.all(results)).flat();
  }

  /** Evaluates the policy once for each parameter, or once without any if it takes none. */
  async #evaluateBinding(
    policy: Policy,
    binding: Binding,
    resource: ParamResource | undefined,
    write: Attributes,
    signal?: AbortSignal,
  ): Promise<PolicyResult[]> {
    const { matchResources = {}, paramRef } = binding.spec;
    if (!(await matchesResources(matchResources, write, this.#namespaces))) return [];
    const { namespace } = subjectOf(write);
    let allParams: (ClusterObject | undefined)[];
    try {
      allParams =
        resource && paramRef ? await this.#params.collect(resource, paramRef, namespace) : [undefined];
    } catch (error) {
      return [{ policy, binding, misconfiguration: `failed to configure binding: ${messageOf(error)}` }];
    }
    const namespaceObject = namespace ? await this.#namespaces.describe(namespace) : undefined;
    return Promise.all(
      allParams.map(async (params) => {
        const outcome = await this.#expressions.evaluate(
          policy.spec,
          write,
          { params, namespaceObject },
          signal,
        );
        return { policy, binding, outcome };
      }),
    );
  }
}

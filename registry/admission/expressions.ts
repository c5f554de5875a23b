import type { ClusterObject } from "../../cluster/client.ts";
import type { Decision, Reviews } from "../../cluster/reviews.ts";
import { Evaluator } from "../../lib/cel/evaluator.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { Reason } from "../generic/errors.ts";
import { apiVersionName } from "../generic/kind.ts";
import { type Attributes, subjectOf } from "../generic/writes/admission.ts";
import type { Check } from "./authorizer-functions.ts";
import type { Program } from "./policy.ts";
import { buildRequest } from "./review.ts";

export interface ProgramInput {
  program: Program;
  /** These are `object`, `oldObject` and `request` as JSON, which crosses threads faster than the objects would. */
  write: string;
  params?: ClusterObject;
  namespaceObject?: object;
  requestResource: object;
  decisions: Record<string, Decision>;
}

export interface Failure {
  /** This is the index of the validation, or 0 for an error before the validations. */
  index: number;
  message: string;
  reason?: Reason;
  /** An error is subject to the failure policy. It is `unsupported` if the expression does not compile here. */
  error?: "failed" | "unsupported" | "outOfBudget";
}

export interface Outcome {
  /** `isMatch` is false when some match condition is false, whatever became of the others. */
  isMatch: boolean;
  failures: Failure[];
  annotations: { key: string; value?: string; error?: string }[];
}

/** The cluster must decide a Check, which is given as JSON, before there is an Outcome. */
export type ProgramResult = Outcome | { check: string };

/** Kubernetes' own budget pays for 28 checks in one policy. */
const maxChecks = 32;
const outOfBudget =
  "validation failed due to running out of cost budget, no further validation rules will be run";

/** Expressions evaluates the CEL of webhooks and policies off the serving thread. */
export class Expressions {
  readonly #reviews: Reviews;
  readonly #evaluator = new Evaluator<ProgramInput, ProgramResult>(
    new URL("./expression-worker.js", import.meta.url),
  );
  /** Many policies may apply to one write, which is serialized once for all of them. */
  readonly #serialized = new WeakMap<Attributes, string>();

  constructor(reviews: Reviews) {
    this.#reviews = reviews;
  }

  /** A program that cannot be evaluated has that as its one failure. Only an abort throws. */
  async evaluate(
    program: Program,
    write: Attributes,
    bindings: Pick<ProgramInput, "params" | "namespaceObject"> = {},
    signal?: AbortSignal,
  ): Promise<Outcome> {
    try {
      const { kind, object, old, options } = write;
      const user = options.caller?.user ?? (await this.#reviews.ownUser());
      const json =
        this.#serialized.get(write) ??
        JSON.stringify({ object, oldObject: old, request: buildRequest(write, user) });
      this.#serialized.set(write, json);
      const requestResource = {
        group: kind.group,
        version: apiVersionName,
        resource: kind.plural,
        subresource: options.writer?.subresource,
        ...subjectOf(write),
      };
      const input: ProgramInput = { program, write: json, ...bindings, requestResource, decisions: {} };
      for (let checks = 0; checks <= maxChecks; checks++) {
        const result = await this.#evaluator.evaluate(input, { signal, tenant: requestResource.namespace });
        if (!("check" in result)) return result;
        const check = JSON.parse(result.check) as Check;
        input.decisions[result.check] = await this.#reviews.reviewAccess(
          check.user ?? user,
          check.attributes,
        );
      }
      throw new Error(`the expressions make more than ${maxChecks} authorization checks`);
    } catch (error) {
      signal?.throwIfAborted();
      const failure: Failure =
        error instanceof ReasonError && error.reason === "TooCostly"
          ? { index: 0, message: outOfBudget, error: "outOfBudget" }
          : { index: 0, message: messageOf(error), error: "failed" };
      return { isMatch: true, failures: [failure], annotations: [] };
    }
  }
}

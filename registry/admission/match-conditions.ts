import type { Decision, Reviews, User } from "../../cluster/reviews.ts";
import { Evaluator } from "../../lib/cel/evaluator.ts";
import { apiVersionName } from "../generic/kind.ts";
import { type Attributes, subjectOf } from "../generic/writes/admission.ts";
import type { Check } from "./authorizer-functions.ts";
import { buildRequest } from "./review.ts";

export interface ConditionsInput {
  conditions: { name: string; expression: string }[];
  /** The bindings are `object`, `oldObject` and `request` as JSON, which crosses threads faster than the objects would. */
  bindings: string;
  requestResource: object;
  decisions: Record<string, Decision>;
}

export interface ConditionsOutcome {
  /** `isMatch` is false when some condition is false, whatever became of the others. */
  isMatch: boolean;
  errors: string[];
  /** The cluster accepted these conditions, but they use a part of CEL that Chandler lacks. */
  unsupported: string[];
  /** The cluster must decide this Check before there is an outcome. */
  check?: string;
}

const maxChecks = 16;

/** Evaluates a webhook's `matchConditions`, off the serving thread. */
export class MatchConditions {
  readonly #reviews: Reviews;
  readonly #evaluator = new Evaluator<ConditionsInput, ConditionsOutcome>(
    new URL("./conditions-worker.js", import.meta.url),
  );

  constructor(reviews: Reviews) {
    this.#reviews = reviews;
  }

  async evaluate(
    conditions: ConditionsInput["conditions"],
    write: Attributes,
    user: User,
  ): Promise<ConditionsOutcome> {
    const { kind, object, old, options } = write;
    const input: ConditionsInput = {
      conditions,
      bindings: JSON.stringify({ object, oldObject: old, request: buildRequest(write, user) }),
      requestResource: {
        group: kind.group,
        version: apiVersionName,
        resource: kind.plural,
        subresource: options.writer?.subresource,
        ...subjectOf(write),
      },
      decisions: {},
    };
    for (let checks = 0; checks <= maxChecks; checks++) {
      const outcome = await this.#evaluator.evaluate(input);
      if (!outcome.check) return outcome;
      const check = JSON.parse(outcome.check) as Check;
      input.decisions[outcome.check] = await this.#reviews.reviewAccess(check.user ?? user, check.attributes);
    }
    throw new Error(`the match conditions make more than ${maxChecks} authorization checks`);
  }
}

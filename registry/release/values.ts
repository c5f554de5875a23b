// This file works out the values that one Target gets of a Release.
import { LRUCache } from "lru-cache";
import { mergeValues } from "../../artifacts/formats/chart/flux.ts";
import { sha256Digest } from "../../artifacts/formats/oci/digest.ts";
import { Evaluator } from "../../lib/cel/evaluator.ts";
import { type Found, ReasonError } from "../../lib/errors/reason-error.ts";
import type { JsonObject } from "../../lib/json/object.ts";
import { memoryLimitExceeded, memoryShare } from "../../lib/memory/limit.ts";
import { selects } from "../generic/selectors/label-selector.ts";
import type { ComponentVersion } from "./component-version.ts";
import type { Release } from "./release.ts";
import type { Target } from "./target.ts";
import type { ValuesInput } from "./values-worker.ts";

const evaluator = new Evaluator<ValuesInput, string>(new URL("./values-worker.js", import.meta.url));
/** Whether an evaluation runs out of time or memory depends on the load, so such a failure is not kept. */
const passingReasons = ["Aborted", memoryLimitExceeded];
let outcomes: LRUCache<string, Found<string>> | undefined;

/** Evaluates a template or an expression once for each input. Throws a failure that may pass by itself. */
export async function evaluateValues(
  input: ValuesInput,
  namespace: string,
  signal: AbortSignal,
): Promise<Found<string>> {
  outcomes ??= new LRUCache({
    maxSize: Math.floor(memoryShare("parsed") / 2),
    sizeCalculation: ({ object, problem }) => 256 + (object ?? problem.message).length,
  });
  const key = sha256Digest(JSON.stringify(input));
  const outcome =
    outcomes.get(key) ??
    (await evaluator.evaluate(input, { tenant: namespace, signal }).then(
      (object): Found<string> => ({ object }),
      (error: unknown): Found<string> => {
        if (!(error instanceof ReasonError) || passingReasons.includes(error.reason)) throw error;
        return { problem: { reason: error.reason, message: error.message } };
      },
    ));
  outcomes.set(key, outcome);
  return outcome;
}

/** TargetValues say how one Target's values differ from the Release's own, without holding those. */
export interface TargetValues {
  /** These are the positions of the overrides that select the Target. */
  overrides: number[];
  /** This is the result of computedValues, as JSON. */
  computed?: string;
}

export async function findTargetValues(
  { metadata, spec }: Release,
  version: ComponentVersion,
  target: Target,
  signal: AbortSignal,
): Promise<Found<TargetValues>> {
  const { name, namespace, labels = {} } = target.metadata;
  const overrides = (spec.overrides ?? []).flatMap(({ targetSelector }, index) =>
    selects(targetSelector, labels) ? [index] : [],
  );
  if (!spec.computedValues) return { object: { overrides } };
  const bindings = {
    target: { name, namespace, labels, userdata: target.spec.userdata ?? {} },
    component: { name: version.spec.componentRef.name, version: version.spec.tag },
    resources: version.spec.resources,
  };
  const { object: computed, problem } = await evaluateValues(
    { expression: spec.computedValues, bindings },
    metadata.namespace ?? "",
    signal,
  );
  return problem
    ? { problem: { reason: "ValuesFailed", message: problem.message } }
    : { object: { overrides, computed } };
}

export function layerValues(
  { spec }: Release,
  { overrides, computed }: TargetValues,
): JsonObject | undefined {
  const layers = overrides.map((index): unknown => spec.overrides?.[index]?.values);
  if (computed) layers.push(JSON.parse(computed));
  return layers.reduce(mergeValues, spec.values) as JsonObject | undefined;
}

import { stat } from "node:fs/promises";
import { LRUCache } from "lru-cache";
import { Evaluator } from "../../lib/cel/evaluator.ts";
import { type Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import { memoryLimitExceeded, memoryShare } from "../../lib/memory/limit.ts";
import { SharedWork } from "../../lib/threads/shared-work.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import { registerCacheMetrics } from "../observability/cache-metrics.ts";
import { registerLimit } from "../observability/limit-metrics.ts";
import { type Answer, notReadyError } from "./answer.ts";
import type { Component } from "./component.ts";
import type { Evaluated, EvaluationInput } from "./evaluation/worker.ts";
import type { Criteria, Question } from "./question.ts";
import { type Assembled, assemble, describeRows } from "./shared-rows.ts";

type Outcome = { evaluation: Assembled } | { error: Problem };

const script = new URL("./evaluation/worker.js", import.meta.url);
/** Whether an evaluation runs out of time or memory depends on the load, so the next read tries again. */
const passingReasons = ["Aborted", memoryLimitExceeded];
const largestQuickAnswer = 32 * 2 ** 20;
const cacheIdleMs = 10 * 60_000;

/** A DiscoveryEvaluator answers questions from stored graphs, and evaluates each question once per graph. */
export class DiscoveryEvaluator {
  readonly #content: ContentStore;
  readonly #evaluator: Evaluator<EvaluationInput, Evaluated>;
  readonly #outcomes = new LRUCache<string, Outcome>({
    maxSize: memoryShare("answers"),
    sizeCalculation: (outcome, key) =>
      1024 + key.length + ("evaluation" in outcome ? measure(outcome.evaluation) : 0),
    ttl: cacheIdleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  /** This cache gives, by the fields that they project, the key of the largest answer that others can reuse. */
  readonly #reusable = new LRUCache<string, string>({
    maxSize: 2 ** 20,
    sizeCalculation: (key, fields) => key.length + fields.length,
  });
  readonly #graphSizes = new LRUCache<string, number>({ max: 1000 });
  readonly #running = new SharedWork<Outcome>();
  readonly #metrics = registerCacheMetrics("discovery", () => this.#outcomes.calculatedSize);

  constructor(content: ContentStore, evaluator = new Evaluator<EvaluationInput, Evaluated>(script)) {
    this.#evaluator = evaluator;
    this.#content = content;
    registerLimit("answers", () => ({ limit: this.#outcomes.maxSize, used: this.#outcomes.calculatedSize }));
  }

  async answer(question: Question, component: Component | undefined, signal?: AbortSignal): Promise<Answer> {
    const { graph, component: root } = component?.status ?? {};
    if (!component || !graph || !root)
      return { error: notReadyError(question.componentRef.name, component) as Problem };
    const outcome = await this.evaluate(question, component.metadata.namespace ?? "", graph.digest, signal);
    return {
      component: { name: root.component, version: root.version, digest: `sha256:${root.digest.value}` },
      ...outcome,
    };
  }

  /** Asks the stored graph with this digest, which must be one of the namespace's. */
  async evaluate(
    question: Criteria,
    namespace: string,
    digest: string,
    signal?: AbortSignal,
  ): Promise<Outcome> {
    const key = JSON.stringify([namespace, digest, { ...question, componentRef: undefined }]);
    this.#metrics.lookups++;
    const compute = async (shared: AbortSignal): Promise<Outcome> => {
      const { resourceSelector, discoveryFields, extract } = question;
      const fields = JSON.stringify([namespace, digest, resourceSelector, discoveryFields, extract]);
      const found = this.#outcomes.get(this.#reusable.get(fields) ?? "");
      const earlier = found && "evaluation" in found ? found.evaluation : undefined;
      const outcome = await this.#compute({ digest, namespace, question, earlier }, shared);
      if ("evaluation" in outcome && outcome.evaluation.spans) this.#reusable.set(fields, key);
      if (!("error" in outcome && passingReasons.includes(outcome.error.reason)))
        this.#outcomes.set(key, outcome);
      return outcome;
    };
    return this.#outcomes.get(key) ?? this.#running.run(key, compute, signal);
  }

  async #compute(
    {
      digest,
      namespace,
      question,
      earlier,
    }: { digest: string; namespace: string; question: Criteria; earlier?: Assembled },
    signal: AbortSignal,
  ): Promise<Outcome> {
    this.#metrics.misses++;
    try {
      const evaluated = await this.#content.use(digest, async (graphFile) => {
        const size = this.#graphSizes.get(digest) ?? (await stat(graphFile)).size;
        this.#graphSizes.set(digest, size);
        // A graph that no thread can keep parsed is read anew for each question, which is never quick.
        const isLarge = size > memoryShare("descriptors");
        // An answer no larger than its graph costs no more than reading that did.
        const quickAnswerBytes = isLarge ? 0 : Math.min(size, largestQuickAnswer);
        const input = { graphFile, namespace, question, quickAnswerBytes, earlier: describeRows(earlier) };
        return this.#evaluator.evaluate(input, { signal, tenant: namespace, isLarge });
      });
      return { evaluation: assemble(evaluated, earlier) };
    } catch (error) {
      if (error instanceof ReasonError) return { error: { reason: error.reason, message: error.message } };
      throw error;
    }
  }
}

function measure({ heldBytes, ends, spans, unresolved }: Assembled): number {
  return unresolved.reduce(
    (size, { message }) => size + 2 * message.length,
    heldBytes + ends.byteLength + (spans?.byteLength ?? 0),
  );
}

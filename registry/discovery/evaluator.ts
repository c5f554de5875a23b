import { LRUCache } from "lru-cache";
import { Evaluator } from "../../lib/cel/evaluator.ts";
import { type Problem, ReasonError } from "../../lib/errors/reason-error.ts";
import { SharedWork } from "../../lib/threads/shared-work.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import { registerCacheMetrics } from "../observability/cache-metrics.ts";
import { type Answer, notReadyError } from "./answer.ts";
import type { Component } from "./component.ts";
import type { Evaluation, EvaluationInput } from "./evaluation/worker.ts";
import type { Question } from "./question.ts";

type Outcome = { evaluation: Evaluation } | { error: Problem };

const script = new URL("./evaluation/worker.js", import.meta.url);
const cacheBytes = 256 * 2 ** 20;
const cacheIdleMs = 10 * 60_000;

/** A DiscoveryEvaluator answers questions from stored graphs, and evaluates each question once per graph. */
export class DiscoveryEvaluator {
  readonly #content: ContentStore;
  readonly #evaluator: Evaluator<EvaluationInput, Evaluation>;
  readonly #outcomes = new LRUCache<string, Outcome>({
    maxSize: cacheBytes,
    sizeCalculation: (outcome, key) =>
      1024 +
      key.length +
      ("evaluation" in outcome ? outcome.evaluation.results.length + outcome.evaluation.ends.byteLength : 0),
    ttl: cacheIdleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  readonly #running = new SharedWork<Outcome>();
  readonly #metrics = registerCacheMetrics("discovery", () => this.#outcomes.calculatedSize);

  constructor(content: ContentStore, evaluator = new Evaluator<EvaluationInput, Evaluation>(script)) {
    this.#evaluator = evaluator;
    this.#content = content;
  }

  async answer(question: Question, component: Component | undefined, signal?: AbortSignal): Promise<Answer> {
    const { graph, component: root } = component?.status ?? {};
    if (!component || !graph || !root)
      return { error: notReadyError(question.componentRef.name, component) as Problem };
    const { namespace = "" } = component.metadata;
    const key = JSON.stringify([namespace, graph.digest, { ...question, componentRef: undefined }]);
    this.#metrics.lookups++;
    const evaluate = async (shared: AbortSignal): Promise<Outcome> => {
      const outcome = await this.#evaluate(graph.digest, namespace, question, shared);
      // Whether an evaluation runs out of time or memory depends on the load, so the next read tries again.
      if (!("error" in outcome && outcome.error.reason === "Aborted")) this.#outcomes.set(key, outcome);
      return outcome;
    };
    const outcome = this.#outcomes.get(key) ?? (await this.#running.run(key, evaluate, signal));
    return {
      component: { name: root.component, version: root.version, digest: `sha256:${root.digest.value}` },
      ...outcome,
    };
  }

  async #evaluate(
    digest: string,
    namespace: string,
    question: Question,
    signal: AbortSignal,
  ): Promise<Outcome> {
    this.#metrics.misses++;
    try {
      return {
        evaluation: await this.#content.use(digest, (graphFile) =>
          this.#evaluator.evaluate({ graphFile, namespace, question }, { signal }),
        ),
      };
    } catch (error) {
      if (error instanceof ReasonError) return { error: { reason: error.reason, message: error.message } };
      throw error;
    }
  }
}

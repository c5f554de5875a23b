import { badRequest, notFound } from "../generic/errors.ts";
import { buildShape, type Subresource, type ViewKind } from "../generic/kind.ts";
import { listMeta } from "../generic/object-meta.ts";
import { AnswerPage } from "../generic/reads/answer-pages.ts";
import { answerFields, countResults, encodeAnswer, observedGeneration } from "./answer.ts";
import { components } from "./component.ts";
import { discoveries } from "./discovery.ts";
import type { DiscoveryEvaluator } from "./evaluator.ts";
import { discoveryGroupName } from "./polled-fields.ts";

const pageShape = buildShape(
  {
    group: discoveryGroupName,
    kind: "DiscoveryResultPage",
    description: "Some of the results of a DiscoveryResult.",
  },
  { metadata: listMeta, observedGeneration, ...answerFields },
);

export function resultPages(evaluator: DiscoveryEvaluator, results: ViewKind): Subresource {
  return {
    of: results,
    name: "results",
    description: "The results, a page at a time. All pages come from the same answer.",
    parameters: {
      limit: "The most results in one page.",
      continue: "metadata.continue of the previous page.",
    },
    returns: pageShape,
    async read(target, parameters, log, signal) {
      const limit = parameters.get("limit") || "0";
      if (!/^\d{1,15}$/.test(limit)) throw badRequest("the parameter limit must be a whole number");
      const page = new AnswerPage(log, target, Number(limit), parameters.get("continue") ?? undefined);
      const discovery = page.snapshot.get(discoveries, target.namespace, target.name);
      if (!discovery) throw notFound(results, target.name);
      const answer = await evaluator.answer(
        discovery.spec,
        page.snapshot.get(components, target.namespace, discovery.spec.componentRef.name),
        signal,
      );
      const total = countResults(answer);
      const head = {
        apiVersion: pageShape.apiVersion,
        kind: pageShape.kind,
        metadata: {
          continue: page.nextToken(total),
          remainingItemCount: total - page.end(total) || undefined,
        },
        observedGeneration: discovery.metadata.generation,
      };
      return encodeAnswer(head, answer, page.start, page.end(total));
    },
  };
}

import { type QueryKind, queryKind } from "../generic/kind.ts";
import { Snapshot } from "../generic/reads/snapshot.ts";
import { object, optional } from "../generic/schema/fields.ts";
import { answerFields, encodeAnswer } from "./answer.ts";
import { components } from "./component.ts";
import type { DiscoveryEvaluator } from "./evaluator.ts";
import { discoveryGroupName } from "./polled-fields.ts";
import { questionCauses, questionSpec } from "./question.ts";

export function discoveryQueries(evaluator: DiscoveryEvaluator): QueryKind {
  return queryKind({
    group: discoveryGroupName,
    kind: "DiscoveryQuery",
    plural: "discoveryqueries",
    namespaced: true,
    description:
      "A Discovery's question, asked once. Create it, and read the answer in status; nothing is kept.",
    properties: { spec: questionSpec, status: optional(object("The answer.", answerFields)) },
    validate: ({ spec }) => questionCauses(spec),
    requires: ({ metadata: { namespace }, spec: { componentRef } }) => [
      {
        verb: "get",
        group: discoveryGroupName,
        resource: components.plural,
        namespace,
        name: componentRef.name,
      },
    ],
    async answer({ metadata: { namespace = "" }, spec }, { log, signal }) {
      const component = new Snapshot(log).get(components, namespace, spec.componentRef.name);
      return encodeAnswer({}, await evaluator.answer(spec, component, signal));
    },
  });
}

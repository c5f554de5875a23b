import type { Group } from "../generic/kind.ts";
import { components } from "./component.ts";
import { discoveries } from "./discovery.ts";
import { discoveryQueries } from "./discovery-query.ts";
import { discoveryResults } from "./discovery-result.ts";
import type { DiscoveryEvaluator } from "./evaluator.ts";
import { discoveryGroupName } from "./polled-fields.ts";
import { repositories } from "./repository.ts";
import { resultPages } from "./result-pages.ts";

export function createGroup({ evaluator }: { evaluator: DiscoveryEvaluator }): Group {
  const results = discoveryResults(evaluator);
  return {
    name: discoveryGroupName,
    kinds: [repositories, components, discoveries, results, discoveryQueries(evaluator)],
    subresources: [resultPages(evaluator, results)],
  };
}

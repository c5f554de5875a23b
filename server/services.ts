// Services are what the API groups share with their controllers and with each other.
import { CatalogContent } from "../registry/catalog/catalog-content.ts";
import { DiscoveryEvaluator } from "../registry/discovery/evaluator.ts";
import { createBundleWorker } from "../registry/extension/bundle-worker-client.ts";
import { type AccessFor, Bundles } from "../registry/extension/bundles.ts";
import { HelmReleases } from "../registry/extension/history/helm-releases.ts";
import { Planner, type PlannerOptions } from "../registry/extension/plan/planner.ts";
import type { ContentStore } from "../storage/content-store.ts";

export interface Services extends PlannerOptions {
  evaluator: DiscoveryEvaluator;
  planner: Planner;
}

export function createServices(
  content: ContentStore,
  build: string,
  { accessFor, ...options }: Pick<PlannerOptions, "cluster" | "certificates"> & { accessFor: AccessFor },
): Services {
  const catalogs = new CatalogContent(content, build);
  const bundleWorker = createBundleWorker();
  const bundles = new Bundles(catalogs, bundleWorker, accessFor);
  const shared = {
    ...options,
    catalogs,
    bundleWorker,
    bundles,
    helmReleases: new HelmReleases(bundleWorker),
  };
  return { ...shared, evaluator: new DiscoveryEvaluator(content), planner: new Planner(shared) };
}

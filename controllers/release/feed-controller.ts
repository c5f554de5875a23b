import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import { type ComponentFeed, componentFeeds, maxSkipped } from "../../registry/release/component-feed.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { hasValuesResource } from "../../registry/release/feed-versions.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type ReconcileContext } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { retrying, stalled } from "../runtime/readiness.ts";
import type { Result } from "../runtime/work-queue.ts";
import { FeedPass } from "./feed-pass.ts";
import { selectionOf } from "./feed-selection.ts";
import { type Links, namespaceOf } from "./links.ts";

function summaryOfPass({ fed, skipped }: FeedPass): string {
  const templated = fed.filter(hasValuesResource).length;
  return [
    `${fed.length} versions can be released`,
    ...(skipped.length > 0 ? [`${skipped.length} are skipped; see status.skipped`] : []),
    ...(templated > 0
      ? [`${templated} have a values template, which is not read; give values in the Release`]
      : []),
  ].join(". ");
}

export function startFeedController(
  context: Context,
  links: Links,
  evaluator: DiscoveryEvaluator,
): Stoppable {
  const { registry, sources } = context;
  const hasDiscovery = registry.storedKinds.some((kind) => kind.group === discoveries.group);

  /** A target is taken to reach a host without TLS where Chandler does. */
  async function plainHttpHostsOf(component: Component | undefined): Promise<string[]> {
    const { plainHttpHosts } = await sources.tenantAccess([]);
    const home = parseRepositorySpec(component?.status?.component?.repositorySpec);
    return home.type === "OCI" && home.plainHttp ? [...plainHttpHosts, home.registry] : plainHttpHosts;
  }

  async function reconcile(
    feed: ComponentFeed,
    { signal, status }: ReconcileContext<ComponentFeed>,
  ): Promise<Result | void> {
    if (feed.metadata.deletionTimestamp) return undefined;
    if (!hasDiscovery) {
      const message = "the discovery group is not served; add it to --groups";
      return void status.mark(stalled({ reason: "DiscoveryNotServed", message }));
    }
    const discovery = links.find(discoveries, feed, feed.spec.discoveryRef);
    if (discovery.problem) return void status.mark(retrying(discovery.problem));
    const [component] = links.named(components, feed, discovery.object.spec.componentRef);
    const selection = await selectionOf(evaluator, discovery.object, component);
    if (selection.problem) throw new ReasonError(selection.problem.reason, selection.problem.message);
    const pass = new FeedPass(registry, links, feed);
    const failures = await pass.run(selection.object, await plainHttpHostsOf(component), signal);
    status.setFields({
      componentVersions: pass.fed.length,
      skipped: pass.skipped.length > 0 ? pass.skipped.slice(0, maxSkipped) : undefined,
    });
    if (failures.length > 0) throw new ReasonError("WriteFailed", joinFirst(failures));
    status.markReady(summaryOfPass(pass));
  }

  const controller = controllerFor(context, componentFeeds, {
    concurrency: 8,
    // Feeds of one namespace share names and versions.
    perNamespace: 1,
    explain: (error) => (error instanceof ContentLostError ? withReason(error, "ContentLost") : error),
  });
  if (!hasDiscovery) return controller.start(reconcile);

  const feeds = controller.index(componentFeeds, ({ spec }) => spec.discoveryRef.name);
  const askers = controller.index(discoveries, ({ spec }) => spec.componentRef.name);
  return (
    controller
      .watches(discoveries, generationKey, (discovery) => feeds.get(keyOf(discovery)))
      .watches(
        components,
        (component) => notReadyError("", component) ?? component?.status?.graph,
        (component) => askers.get(keyOf(component)).flatMap((discovery) => feeds.get(keyOf(discovery))),
      )
      // Its finalizer goes when a version is no longer used, and a version that goes may free a name.
      .watches(
        componentVersions,
        (version) => version?.metadata.resourceVersion,
        (version) => registry.list(componentFeeds, namespaceOf(version)),
      )
      .start(reconcile)
  );
}

import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import { type ComponentFeed, componentFeeds, maxSkipped } from "../../registry/release/component-feed.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { hasValuesResource } from "../../registry/release/feed-versions.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, generationKey } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { ready, retrying, StatusWriter, stalled } from "../runtime/status.ts";
import type { Result } from "../runtime/work-queue.ts";
import { summaryOf, waitingFor } from "./conditions.ts";
import { FeedPass } from "./feed-pass.ts";
import { selectionOf } from "./feed-selection.ts";
import { type Links, namespaceOf } from "./links.ts";

const retry: Result = { retryWithinMs: 60_000 };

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

export function startFeedController(context: Context, links: Links, answerer: DiscoveryEvaluator): Stoppable {
  const { registry, sources } = context;
  const hasDiscovery = registry.storedKinds.some((kind) => kind.group === discoveries.group);

  /** A target is taken to reach a host without TLS where Chandler does. */
  async function plainHttpHostsOf(component: Component | undefined): Promise<string[]> {
    const { plainHttpHosts } = await sources.tenantAccess([]);
    const home = parseRepositorySpec(component?.status?.component?.repositorySpec);
    return home.type === "OCI" && home.plainHttp ? [...plainHttpHosts, home.registry] : plainHttpHosts;
  }

  async function follow(
    feed: ComponentFeed,
    status: StatusWriter<ComponentFeed>,
    signal: AbortSignal,
  ): Promise<Result> {
    const discovery = links.find(discoveries, feed, feed.spec.discoveryRef);
    if (discovery.problem) {
      await status.write(waitingFor(discovery.problem));
      return undefined;
    }
    const [component] = links.named(components, feed, discovery.object.spec.componentRef);
    const selection = await selectionOf(answerer, discovery.object, component);
    if (selection.problem) {
      await status.write(waitingFor(selection.problem));
      return retry;
    }
    const pass = new FeedPass(registry, links, feed);
    const failures = await pass.run(selection.object, await plainHttpHostsOf(component), signal);
    await status.write(
      failures.length > 0 ? retrying("WriteFailed", summaryOf(failures)) : ready(summaryOfPass(pass)),
      {
        componentVersions: pass.fed.length,
        skipped: pass.skipped.length > 0 ? pass.skipped.slice(0, maxSkipped) : undefined,
      },
    );
    return failures.length > 0 ? retry : undefined;
  }

  const controller = new Controller(context, {
    kind: componentFeeds,
    concurrency: 8,
    // Feeds of one namespace share names and versions.
    perNamespace: 1,
    async reconcile(feed, signal) {
      const status = new StatusWriter(context, componentFeeds, feed);
      if (feed.metadata.deletionTimestamp) return undefined;
      if (!hasDiscovery) {
        await status.write(
          stalled("DiscoveryNotServed", "the discovery group is not served; add it to --groups"),
        );
        return undefined;
      }
      return follow(feed, status, signal).catch(async (error: unknown) => {
        if (!(error instanceof ContentLostError)) throw error;
        await status.write(retrying("ContentLost", messageOf(error)));
        return retry;
      });
    },
  });
  if (!hasDiscovery) return controller;

  const feeds = controller.index(componentFeeds, ({ spec }) => spec.discoveryRef.name);
  const askers = controller.index(discoveries, ({ spec }) => spec.componentRef.name);
  controller.watches(discoveries, generationKey, (discovery) => feeds.get(keyOf(discovery)));
  controller.watches(
    components,
    (component) => notReadyError("", component) ?? component?.status?.graph,
    (component) => askers.get(keyOf(component)).flatMap((discovery) => feeds.get(keyOf(discovery))),
  );
  // Its finalizer goes when a version is no longer used, and a version that goes may free a name.
  controller.watches(
    componentVersions,
    (version) => version?.metadata.resourceVersion,
    (version) => registry.list(componentFeeds, namespaceOf(version)),
  );
  return controller;
}

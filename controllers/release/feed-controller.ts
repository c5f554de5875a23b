import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { type Problem, ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import { type ComponentFeed, componentFeeds, maxSkipped } from "../../registry/release/component-feed.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { hasValuesResource } from "../../registry/release/feed-versions.ts";
import { releases } from "../../registry/release/release.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { progressing, retrying, stalled } from "../runtime/readiness.ts";
import { defaultBackoff } from "../runtime/work-queue.ts";
import { selectVersions } from "./feed-selection.ts";
import { FeedSync } from "./feed-sync.ts";
import { renderTemplates, templateUnavailable } from "./feed-templates.ts";
import { hasBeenResolved } from "./feed-verification.ts";
import { namespaceOf, type References } from "./references.ts";

function summarizeSync({ fed, skipped }: FeedSync): string {
  const templated = fed.filter((version) => !version.values && hasValuesResource(version)).length;
  return [
    `${fed.length} versions can be released`,
    ...(skipped.length > 0 ? [`${skipped.length} are skipped; see status.skipped`] : []),
    ...(templated > 0
      ? [`${templated} have a values template, which is not read; see spec.valuesTemplates`]
      : []),
  ].join(". ");
}

export function startFeedController(
  context: Context,
  references: References,
  evaluator: DiscoveryEvaluator,
): Stoppable {
  const { registry, sources } = context;
  const hasDiscovery = registry.storedKinds.some((kind) => kind.group === discoveries.group);

  /** A target is assumed to use plain HTTP for the same hosts as Chandler. */
  async function listPlainHttpHosts(component: Component): Promise<string[]> {
    const { plainHttpHosts } = await sources.tenantAccess([]);
    const home = parseRepositorySpec(component.status?.component?.repositorySpec);
    return home.type === "OCI" && home.plainHttp ? [...plainHttpHosts, home.registry] : plainHttpHosts;
  }

  const reconcile: Reconcile<ComponentFeed> = async (feed, { signal, status }) => {
    if (feed.metadata.deletionTimestamp) return undefined;
    if (!hasDiscovery) {
      const message = "the discovery group is not served; add it to --groups";
      return void status.mark(stalled({ reason: "DiscoveryNotServed", message }));
    }
    const discovery = references.find(discoveries, feed, feed.spec.discoveryRef);
    if (discovery.problem) return void status.mark(retrying(discovery.problem));
    const { componentRef } = discovery.object.spec;
    const [component] = references.named(components, feed, componentRef);
    if (!component) return void status.mark(retrying(notReadyError(componentRef.name, component) as Problem));
    const sync = new FeedSync(registry, references, feed, component);
    const isWaiting =
      !hasBeenResolved(component) && (!component.status?.graph || !!component.spec.verify?.length);
    const rendersTemplates = feed.spec.valuesTemplates === "Render";
    const selection = isWaiting
      ? undefined
      : await selectVersions(evaluator, discovery.object, component, rendersTemplates);
    if (!selection?.object) {
      const failures = await sync.reviewVerification(signal);
      if (failures.length > 0) throw new ReasonError("WriteFailed", joinFirst(failures));
      if (selection) throw new ReasonError(selection.problem.reason, selection.problem.message);
      const message = `the Component ${componentRef.name} is being resolved`;
      return void status.mark(progressing({ reason: "ComponentNotResolved", message }));
    }
    const rules = {
      plainHttpHosts: await listPlainHttpHosts(component),
      mustBeSigned: !!component.spec.verify?.length,
    };
    if (rendersTemplates) await renderTemplates(context, component, selection.object.versions, rules, signal);
    const failures = await sync.run(selection.object, rules, signal);
    status.setFields({
      componentVersions: sync.fed.length,
      skipped: sync.skipped.length > 0 ? sync.skipped.slice(0, maxSkipped) : undefined,
    });
    if (failures.length > 0) throw new ReasonError("WriteFailed", joinFirst(failures));
    status.markReady(summarizeSync(sync));
    return sync.skipped.some(({ reason }) => reason === templateUnavailable) ? defaultBackoff : undefined;
  };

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
        (component) =>
          component && [
            notReadyError("", component) ?? component.status?.graph,
            component.spec.verify,
            hasBeenResolved(component),
          ],
        (component) => askers.get(keyOf(component)).flatMap((discovery) => feeds.get(keyOf(discovery))),
      )
      .watches(
        releases,
        (release) => release?.status?.history,
        (release) => {
          const namespaces = release.status?.history?.map(
            ({ namespace }) => namespace ?? namespaceOf(release),
          );
          return [...new Set(namespaces)].flatMap((namespace) => registry.list(componentFeeds, namespace));
        },
      )
      // A version loses its finalizer when it is no longer used, and a deleted version may free a name.
      .watches(
        componentVersions,
        (version) => version?.metadata.resourceVersion,
        (version) => registry.list(componentFeeds, namespaceOf(version)),
      )
      .start(reconcile)
  );
}

import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import { notReadyError } from "../../registry/discovery/answer.ts";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import type { DiscoveryEvaluator } from "../../registry/discovery/evaluator.ts";
import { type ComponentFeed, componentFeeds, maxSkipped } from "../../registry/release/component-feed.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { hasValuesResource } from "../../registry/release/feed-versions.ts";
import type { Reference } from "../../registry/release/fields.ts";
import { releases } from "../../registry/release/release.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { type Readiness, retrying, stalled } from "../runtime/readiness.ts";
import { defaultBackoff } from "../runtime/work-queue.ts";
import { selectVersions } from "./feed-selection.ts";
import { type FeedSource, readDiscovery, readScan } from "./feed-source.ts";
import { FeedSync } from "./feed-sync.ts";
import { renderTemplates, templateUnavailable } from "./feed-templates.ts";
import { hasBeenResolved } from "./feed-verification.ts";
import { namespaceOf, type References } from "./references.ts";
import { startScanController } from "./scan-controller.ts";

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

export function startFeedControllers(
  context: Context,
  references: References,
  evaluator: DiscoveryEvaluator,
): Stoppable[] {
  const { registry, sources } = context;
  const hasDiscovery = registry.storedKinds.some((kind) => kind.group === discoveries.group);

  /** A target is assumed to use plain HTTP for the same hosts as Chandler. */
  async function listPlainHttpHosts({ repositorySpec }: FeedSource): Promise<string[]> {
    const { plainHttpHosts } = await sources.tenantAccess([]);
    const home = parseRepositorySpec(repositorySpec);
    return home.type === "OCI" && home.plainHttp ? [...plainHttpHosts, home.registry] : plainHttpHosts;
  }

  const reconcile: Reconcile<ComponentFeed> = async (feed, { signal, status }) => {
    if (feed.metadata.deletionTimestamp) return undefined;
    if (!hasDiscovery) {
      const message = "the discovery group is not served; add it to --groups";
      return void status.mark(stalled({ reason: "DiscoveryNotServed", message }));
    }
    const { scan, discoveryRef, entrypoint, valuesTemplates } = feed.spec;
    const { object: source, problem } = scan
      ? { object: readScan(references, evaluator, feed, scan), problem: undefined }
      : readDiscovery(references, evaluator, feed, discoveryRef as Reference);
    if (problem) return void status.mark(retrying(problem));
    const sync = new FeedSync(registry, references, feed, source);
    const rendersTemplates = valuesTemplates === "Render";
    const selection = source.unready ? undefined : await selectVersions(source.ask, rendersTemplates);
    if (!selection?.object) {
      const failures = await sync.reviewVerification(signal);
      if (failures.length > 0) throw new ReasonError("WriteFailed", joinFirst(failures));
      if (selection) throw new ReasonError(selection.problem.reason, selection.problem.message);
      return void status.mark(source.unready as Readiness);
    }
    const rules = {
      plainHttpHosts: await listPlainHttpHosts(source),
      mustBeSigned: source.trust.keys.length > 0,
      entrypoint,
    };
    if (rendersTemplates) await renderTemplates(context, source, selection.object.versions, rules, signal);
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
  if (!hasDiscovery) return [controller.start(reconcile)];

  const feeds = controller.index(componentFeeds, ({ spec }) => spec.discoveryRef?.name ?? "");
  const askers = controller.index(discoveries, ({ spec }) => spec.componentRef.name);
  controller
    .watches(
      componentFeeds,
      (feed) => feed?.status?.scan,
      (feed) => [feed],
    )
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
        const namespaces = release.status?.history?.map(({ namespace }) => namespace ?? namespaceOf(release));
        return [...new Set(namespaces)].flatMap((namespace) => registry.list(componentFeeds, namespace));
      },
    )
    // A version loses its finalizer when it is no longer used, and a deleted version may free a name.
    .watches(
      componentVersions,
      (version) => version?.metadata.resourceVersion,
      (version) => registry.list(componentFeeds, namespaceOf(version)),
    )
    .start(reconcile);
  return [controller, startScanController(context)];
}

// This controller polls the Repository of each ComponentFeed that has spec.scan, and writes only status.scan.
// It has a queue of its own, so that a slow registry delays no feed's ComponentVersions.
import { RetryLaterError } from "../../lib/async/retry.ts";
import { withReason } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { components } from "../../registry/discovery/component.ts";
import { type Repository, repositories } from "../../registry/discovery/repository.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import { type ComponentFeed, componentFeeds } from "../../registry/release/component-feed.ts";
import { shortHash } from "../../registry/release/names.ts";
import { type ScanSpec, type ScanStatus, scanDefaults } from "../../registry/release/scan-fields.ts";
import {
  getReadyRepository,
  loadConfiguration,
  parseInterval,
  readVerification,
  repositoryKey,
} from "../discovery/configuration.ts";
import { storeGraph } from "../discovery/graph-store.ts";
import { ocmThread } from "../discovery/ocm-thread.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor } from "../runtime/controller.ts";
import type { Result } from "../runtime/work-queue.ts";
import { namespaceOf } from "./references.ts";

/** A registry's Retry-After is obeyed up to this limit. */
const maxRetryAfterMs = 600_000;

export function startScanController(context: Context): Stoppable {
  const { registry } = context;

  /** Returns the feed's own stored descriptors first, and then those of other users of the same repository. */
  function listHeld(feed: ComponentFeed, { metadata, spec }: Repository): (string | undefined)[] {
    const feeds = registry
      .list(componentFeeds, namespaceOf(feed))
      .filter((other) => other.spec.scan?.repositoryRef.name === metadata.name);
    const graphs = registry
      .list(components, namespaceOf(feed))
      .filter(({ status }) => jsonEqual(status?.component?.repositorySpec, spec.repositorySpec));
    return [
      ...[feed, ...feeds].map(({ status }) => status?.scan?.digest),
      ...graphs.map(({ status }) => status?.graph?.digest),
    ];
  }

  function writeStatus(feed: ComponentFeed, scan: ScanStatus | undefined): Promise<void> {
    return registry.modifyStatus(componentFeeds, feed, (status) => ({ ...status, scan }));
  }

  async function poll(feed: ComponentFeed, spec: ScanSpec, signal: AbortSignal): Promise<Result> {
    const { repositoryRef, verify: entries = [], interval, ...selection } = { ...scanDefaults, ...spec };
    const intervalMs = parseInterval({ spec: { interval } });
    const observedGeneration = feed.metadata.generation ?? 0;
    // A key that cannot be read just now is no evidence against what the last one verified.
    let keys = feed.status?.scan?.keys;
    try {
      const verify = await Promise.all(entries.map((entry) => readVerification(context, feed, entry)));
      const secretKeys = verify.filter((_, index) => entries[index]?.secretRef);
      keys = secretKeys.length > 0 ? secretKeys.map(shortHash) : undefined;
      const repository = getReadyRepository(context, feed, repositoryRef.name);
      const { repositoryAccess } = await loadConfiguration(context, feed, repository);
      const request = { ...selection, repositorySpec: repository.spec.repositorySpec, verify };
      const { waitMs = 0 } = await storeGraph(context, componentFeeds, feed, {
        held: listHeld(feed, repository),
        signal,
        build: (place) =>
          observeFetch(
            componentFeeds,
            "poll",
            signal,
            ocmThread.run("scan", { ...repositoryAccess, ...place, request }, { signal }),
          ),
        publish: ({ digest }) => writeStatus(feed, { observedGeneration, digest, keys }),
      });
      return { requeueAfterMs: Math.min(waitMs, maxRetryAfterMs) || intervalMs };
    } catch (error) {
      signal.throwIfAborted();
      const { reason, message } = withReason(error, "GetComponentVersionFailed");
      const { digest } = feed.status?.scan ?? {};
      await writeStatus(feed, { observedGeneration, digest, keys, error: { reason, message } });
      return error instanceof RetryLaterError
        ? { requeueAfterMs: Math.min(error.waitMs, maxRetryAfterMs) }
        : { maxBackoffMs: intervalMs };
    }
  }

  return controllerFor(context, componentFeeds, { concurrency: 32, perNamespace: 4 })
    .watchesReferenced(repositories, ({ spec }) => spec.scan?.repositoryRef.name ?? "", repositoryKey)
    .start(async (feed, { signal }) => {
      if (feed.metadata.deletionTimestamp) return undefined;
      if (feed.spec.scan) return poll(feed, feed.spec.scan, signal);
      return feed.status?.scan && writeStatus(feed, undefined);
    });
}

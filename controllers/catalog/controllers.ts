import { rm } from "node:fs/promises";
import { ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { isMemoryLimitError } from "../../lib/memory/limit.ts";
import { TaskThread } from "../../lib/threads/task-thread.ts";
import { ThreadPool } from "../../lib/threads/thread-pool.ts";
import type { CatalogContent } from "../../registry/catalog/catalog-content.ts";
import { type ClusterCatalog, clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { withLoadMemory } from "../../registry/catalog/load-memory.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import type { StatusWriter } from "../runtime/status.ts";
import { requeueNow } from "../runtime/work-queue.ts";
import * as conditions from "./conditions.ts";
import type { tasks as loadTasks } from "./load-worker.ts";
import type { tasks as pollTasks } from "./poll-worker.ts";
import type { Resolution, SourceRequest } from "./source.ts";
import { Verifier } from "./verifier.ts";

const minFolderPollMs = 1000;
const maxFolderPollMs = 30_000;
const keyPollMs = 10_000;

/** An Attempt records the last load, so that neither an unchanged folder nor a broken image is read again. */
interface Attempt {
  generation: string;
  resolution: Resolution;
  failure?: ReasonError;
}

export function startControllers(context: Context, { catalogs }: { catalogs: CatalogContent }): Stoppable[] {
  const { registry, content, sources, logger, baseUrl } = context;
  // Polls are light and share a thread. Each load has its own thread, whose end returns the load's memory.
  const poller = new TaskThread<typeof pollTasks>(new URL("./poll-worker.js", import.meta.url), 90_000);
  const loaders = new ThreadPool<typeof loadTasks>(new URL("./load-worker.js", import.meta.url), 2, 0);
  const verifier = new Verifier(sources, poller);
  const attempts = new Map<string, Attempt>();
  const buildUrls = ({ metadata }: ClusterCatalog): { base: string } => ({
    base: `${baseUrl}/catalogs/${metadata.name}`,
  });

  // A failed download leaves its layers here for the next load. What cannot be removed goes at the next start.
  const layersFolder = ({ metadata }: ClusterCatalog): string =>
    content.stagingPath(`layers-${metadata.uid}`);
  const removeLayers = (catalog: ClusterCatalog): Promise<void> =>
    rm(layersFolder(catalog), { recursive: true, force: true }).catch(() => {});

  const folderPollsMs = new Map<string, number>();

  function pollIntervalMs({ metadata, spec: { source } }: ClusterCatalog): number | undefined {
    if (source.directory) return folderPollsMs.get(metadata.name) ?? minFolderPollMs;
    return ((source.image ?? source.git)?.pollIntervalMinutes ?? 0) * 60_000 || undefined;
  }

  const reconcile: Reconcile<ClusterCatalog> = async (catalog, { signal, status }) => {
    const { metadata, spec } = catalog;
    if (metadata.deletionTimestamp) return conditions.markDeleting(status);
    if (spec.availabilityMode === "Unavailable") return conditions.markUnavailable(status);
    const digest = catalog.status?.contentDigest;
    if (digest && !(await content.isWhole(digest))) {
      logger.warn(
        { catalog: metadata.name, digest },
        "stored content is missing or corrupt; loading it again",
      );
      conditions.markContentLost(status);
      return requeueNow;
    }
    if (await verifier.withdrawUnlessSigned(catalog, status, signal)) return requeueNow;
    const { directory } = spec.source;
    const startedAt = performance.now();
    const request = {
      source: spec.source,
      access: await sources.catalogAccess(catalog),
      sourceRoot: directory && sources.rootFor(directory.path),
    };
    const poll = poller.run("resolve", request, { signal });
    const resolution = await observeFetch(clusterCatalogs, "poll", signal, poll);
    // A huge folder is polled less often, so that polling stays a small share of the time.
    const pauseMs = Math.max(minFolderPollMs, 5 * (performance.now() - startedAt));
    if (directory) folderPollsMs.set(metadata.name, Math.min(pauseMs, maxFolderPollMs));
    if (isServing(catalog, resolution))
      conditions.markServing(status, catalog.status?.summary).setFields({ urls: buildUrls(catalog) });
    else await load(catalog, status, { ...request, ...resolution }, signal);
    await removeLayers(catalog);
    return { requeueAfterMs: pollIntervalMs(catalog) };
  };

  /** Throws the failure of the last load again when the source has not changed since. */
  function isServing(catalog: ClusterCatalog, resolution: Resolution): boolean {
    const attempt = attempts.get(catalog.metadata.name);
    const wasTried =
      attempt?.generation === generationKey(catalog) && jsonEqual(attempt.resolution, resolution);
    if (wasTried && attempt.failure) throw attempt.failure;
    const { contentDigest, resolvedSource } = catalog.status ?? {};
    return (
      !!contentDigest &&
      jsonEqual(resolvedSource, resolution.resolvedSource) &&
      (wasTried || !resolution.fingerprint)
    );
  }

  async function load(
    catalog: ClusterCatalog,
    status: StatusWriter<ClusterCatalog>,
    request: SourceRequest & Resolution,
    signal: AbortSignal,
  ): Promise<void> {
    const verification = await verifier.verify(catalog, request.resolvedSource, signal);
    const attempt: Attempt = {
      generation: generationKey(catalog),
      resolution: { resolvedSource: request.resolvedSource, fingerprint: request.fingerprint },
    };
    return content.stage(async (stage) => {
      const served = catalog.status?.contentDigest;
      const input = {
        ...request,
        folder: stage.folder,
        layersFolder: layersFolder(catalog),
        indexVersion: catalogs.indexVersion,
        previous: served
          ? { streamFile: content.pathOf(served), indexFile: content.indexPathOf(served) }
          : undefined,
      };
      const compile = (onProgress: (progress: string) => void): ReturnType<typeof loadTasks.load> => {
        const run = (thread: TaskThread<typeof loadTasks>): ReturnType<typeof loadTasks.load> =>
          observeFetch(clusterCatalogs, "load", signal, thread.run("load", input, { signal, onProgress }));
        return loaders.use((thread) => withLoadMemory(() => run(thread), signal), { signal });
      };
      const { streamFile, indexFile, digest, files, resolvedSource, summary, problems } = await status
        .during((progress) => conditions.markLoading(status, catalog, progress), compile)
        .catch((failure: unknown) => {
          if (failure instanceof ReasonError && !isMemoryLimitError(failure))
            attempts.set(catalog.metadata.name, { ...attempt, failure });
          throw failure;
        });
      await stage.commit(streamFile, digest);
      await content.commitIndex(indexFile, digest);
      signal.throwIfAborted();
      const before = catalog.status ?? {};
      const isNew = digest !== before.contentDigest || !jsonEqual(resolvedSource, before.resolvedSource);
      conditions.markServing(status, summary).setFields({
        contentDigest: digest,
        resolvedSource,
        verification,
        summary,
        problems: problems.length > 0 ? problems : undefined,
        urls: buildUrls(catalog),
        lastUnpacked: isNew ? timeAfter(before.lastUnpacked) : before.lastUnpacked,
      });
      // The stage keeps the content from being swept only until this function returns.
      await status.flush();
      attempts.set(catalog.metadata.name, attempt);
      if (isNew) logger.info({ catalog: catalog.metadata.name, ...summary, files }, "loaded a catalog");
    });
  }

  const controller = controllerFor(context, clusterCatalogs, {
    concurrency: 64,
    explain,
    onFailure(catalog, error, status) {
      const latest = registry.get(clusterCatalogs, "", catalog.metadata.name) ?? catalog;
      status.setConditions(...conditions.failureConditions(latest, error));
      return error.isStalled ? undefined : { maxBackoffMs: pollIntervalMs(catalog) ?? Infinity };
    },
  }).onChange(clusterCatalogs, (current, previous) => {
    if (current || !previous) return;
    for (const map of [attempts, folderPollsMs]) map.delete(previous.metadata.name);
    void removeLayers(previous);
  });
  // A key that is taken out of a Secret must stop counting even for a catalog that is never polled.
  const keyPoll = setInterval(() => {
    for (const catalog of registry.list(clusterCatalogs))
      void verifier.hasNewKeys(catalog).then((isDue) => isDue && controller.enqueueAll([catalog]));
  }, keyPollMs);
  return [controller.start(reconcile), { stop: () => clearInterval(keyPoll) }];
}

function explain(error: unknown, { spec }: ClusterCatalog): ReasonError {
  const { reason, message } = withReason(error, "SourceUnavailable");
  // An image that is named by digest will never hold anything else.
  const isPinned = spec.source.image?.ref.includes("@") === true;
  const isStalled = reason === "SourceNotAllowed" || (reason === "NotACatalog" && isPinned);
  return new ReasonError(reason, message, { isStalled });
}

/** Returns a time after `earlier`, because Last-Modified must rise and has only whole seconds. */
function timeAfter(earlier: string | undefined): string {
  return `${new Date(Math.max(Date.now(), earlier ? Date.parse(earlier) + 1000 : 0)).toISOString().slice(0, 19)}Z`;
}

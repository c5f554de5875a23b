import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { TaskThread } from "../../lib/threads/task-thread.ts";
import { ThreadPool } from "../../lib/threads/thread-pool.ts";
import type { CatalogContent } from "../../registry/catalog/catalog-content.ts";
import { type ClusterCatalog, clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, generationKey } from "../runtime/controller.ts";
import { StatusWriter } from "../runtime/status.ts";
import type { Result } from "../runtime/work-queue.ts";
import * as conditions from "./conditions.ts";
import type { tasks as loadTasks } from "./load-worker.ts";
import type { tasks as pollTasks } from "./poll-worker.ts";
import type { Resolution, SourceRequest } from "./source.ts";

const folderPollMs = 1000;
const noContent = {
  contentDigest: undefined,
  resolvedSource: undefined,
  lastUnpacked: undefined,
  urls: undefined,
  summary: undefined,
  problems: undefined,
};

/** The last load of a catalog, so that neither an unchanged folder nor a broken image is read again. */
interface Attempt {
  intent: string;
  resolution: Resolution;
  failure?: ReasonError;
}

/** `baseUrl` is where the direct URLs of catalogs are served. */
export function startCatalogController(
  context: Context,
  catalogs: CatalogContent,
  baseUrl: string,
): Stoppable {
  const { registry, content, sources, logger } = context;
  // Polls are light and share a thread. A load has one to itself, which ends with it and returns its memory.
  const poller = new TaskThread<typeof pollTasks>(new URL("./poll-worker.js", import.meta.url), 90_000);
  const loaders = new ThreadPool<typeof loadTasks>(new URL("./load-worker.js", import.meta.url), 2, 0);
  const attempts = new Map<string, Attempt>();
  const urlsOf = ({ metadata }: ClusterCatalog): { base: string } => ({
    base: `${baseUrl}/catalogs/${metadata.name}`,
  });

  async function reconcile(catalog: ClusterCatalog, signal: AbortSignal): Promise<Result> {
    const status = new StatusWriter(context, clusterCatalogs, catalog);
    const { metadata, spec } = catalog;
    if (metadata.deletionTimestamp || spec.availabilityMode === "Unavailable") {
      await status.write(
        metadata.deletionTimestamp ? conditions.beingDeleted() : conditions.switchedOff(),
        noContent,
      );
      return undefined;
    }
    const digest = catalog.status?.contentDigest;
    if (digest && !(await content.isWhole(digest))) {
      logger.warn(
        { catalog: metadata.name, digest },
        "stored content is missing or corrupt; loading it again",
      );
      await status.write(conditions.lost(), noContent);
      return 0;
    }
    const { image, git, directory } = spec.source;
    const startedAt = performance.now();
    let next: Result = ((image ?? git)?.pollIntervalMinutes ?? 0) * 60_000 || undefined;
    try {
      const request = {
        source: spec.source,
        access: await sources.catalogAccess(catalog),
        sourceRoot: directory && sources.rootFor(directory.path),
      };
      const resolution = await observeFetch(
        clusterCatalogs,
        "poll",
        signal,
        poller.run("resolve", request, { signal }),
      );
      // A huge folder is looked at less often, so that looking stays a small share of the time.
      if (directory) next = Math.min(Math.max(folderPollMs, 5 * (performance.now() - startedAt)), 30_000);
      if (isServing(catalog, resolution))
        await status.write(conditions.serving(catalog.status?.summary), { urls: urlsOf(catalog) });
      else await load(catalog, status, { ...request, ...resolution }, signal);
      return next;
    } catch (error) {
      signal.throwIfAborted();
      const reason = error instanceof ReasonError ? error.reason : "SourceUnavailable";
      const isBlocked =
        reason === "SourceNotAllowed" || (reason === "NotACatalog" && image?.ref.includes("@") === true);
      const latest = registry.get(clusterCatalogs, "", metadata.name) ?? catalog;
      await status.write(conditions.failed(latest, reason, messageOf(error), isBlocked));
      if (isBlocked) return undefined;
      return { retryWithinMs: next ?? (directory ? folderPollMs : Infinity) };
    }
  }

  /** Throws the failure of the last load again when the source has not changed since. */
  function isServing(catalog: ClusterCatalog, resolution: Resolution): boolean {
    const attempt = attempts.get(catalog.metadata.name);
    const wasTried = attempt?.intent === generationKey(catalog) && jsonEqual(attempt.resolution, resolution);
    if (wasTried && attempt.failure) throw attempt.failure;
    const { contentDigest, resolvedSource } = catalog.status ?? {};
    return (
      !!contentDigest &&
      jsonEqual(resolvedSource, resolution.resolvedSource) &&
      (wasTried || !resolution.fingerprint)
    );
  }

  function load(
    catalog: ClusterCatalog,
    status: StatusWriter<ClusterCatalog>,
    request: SourceRequest & Resolution,
    signal: AbortSignal,
  ): Promise<void> {
    const attempt: Attempt = {
      intent: generationKey(catalog),
      resolution: { resolvedSource: request.resolvedSource, fingerprint: request.fingerprint },
    };
    return content.stage(async (stage) => {
      const { file, digest, index, resolvedSource, summary, problems } = await status
        .during(
          (progress) => conditions.loading(catalog, progress),
          (onProgress) =>
            loaders.use((thread) =>
              observeFetch(
                clusterCatalogs,
                "load",
                signal,
                thread.run("load", { ...request, folder: stage.folder }, { signal, onProgress }),
              ),
            ),
        )
        .catch((failure: unknown) => {
          if (failure instanceof ReasonError) attempts.set(catalog.metadata.name, { ...attempt, failure });
          throw failure;
        });
      await stage.commit(file, digest);
      await catalogs.saveIndex(digest, index);
      signal.throwIfAborted();
      const before = catalog.status ?? {};
      const isNew = digest !== before.contentDigest || !jsonEqual(resolvedSource, before.resolvedSource);
      await status.write(conditions.serving(summary), {
        contentDigest: digest,
        resolvedSource,
        summary,
        problems: problems.length > 0 ? problems : undefined,
        urls: urlsOf(catalog),
        lastUnpacked: isNew ? timeAfter(before.lastUnpacked) : before.lastUnpacked,
      });
      attempts.set(catalog.metadata.name, attempt);
      if (isNew) logger.info({ catalog: catalog.metadata.name, ...summary }, "loaded a catalog");
    });
  }

  const controller = new Controller(context, { kind: clusterCatalogs, concurrency: 64, reconcile });
  controller.onChange(clusterCatalogs, (current, previous) => {
    if (!current && previous) attempts.delete(previous.metadata.name);
  });
  return controller;
}

/** Now, but later than `earlier`: this is the Last-Modified of the content, and has only whole seconds. */
function timeAfter(earlier: string | undefined): string {
  return `${new Date(Math.max(Date.now(), earlier ? Date.parse(earlier) + 1000 : 0)).toISOString().slice(0, 19)}Z`;
}

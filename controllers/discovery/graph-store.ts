import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Context } from "../runtime/context.ts";
import type { GraphPlace, Staged } from "./graph-stage.ts";

/** A descriptor is looked for in at most this many stored graphs before it is fetched. */
const maxStoredGraphs = 16;

interface GraphJob<Result> {
  /** The descriptors of these stored graphs need not be fetched again. The likeliest graph comes first. */
  held: (string | undefined)[];
  signal: AbortSignal;
  build(place: GraphPlace): Promise<Result>;
  /** The graph is kept from being swept only until this returns. */
  publish(result: Result): Promise<void>;
}

/** Brings a graph into the content store, within the quota of its owner's namespace. */
export function storeGraph<Result extends Staged>(
  { content, registry }: Context,
  kind: StoredKind,
  owner: KubeObject,
  job: GraphJob<Result>,
): Promise<Result> {
  const { namespace = "" } = owner.metadata;
  const digests = [...new Set(job.held.flatMap((digest) => digest ?? []))].slice(0, maxStoredGraphs);
  return content.keeping(digests, () =>
    content.stage(async (stage) => {
      const stored = [];
      for (const digest of digests)
        if (await content.isWhole(digest)) stored.push({ digest, path: content.pathOf(digest) });
      const room = await registry.quota.contentRoom(kind, owner);
      const result = await job.build({ namespace, stored, room, folder: stage.folder });
      if (result.file) await stage.commit(result.file, result.digest);
      job.signal.throwIfAborted();
      await registry.quota.checkContent(kind, owner, result.digest);
      await job.publish(result);
      return result;
    }),
  );
}

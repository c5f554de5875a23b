import { referencedContent } from "../../registry/generic/content-references.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import { StoredItem } from "../../registry/generic/reads/item.ts";
import { ContentLostError } from "../../storage/content-store.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { type Result, WorkQueue } from "../runtime/work-queue.ts";

/** An object stays parsed for at most two of these intervals after its last use. */
const releaseIntervalMs = 60_000;

/**
 * Compacts history, drops idle parsed objects, removes content that nothing needs, and finds content that was lost.
 * `kinds` includes the kinds that are not served, whose content must stay too.
 */
export function startHousekeeping(
  { registry: { log }, content, logger }: Context,
  kinds: readonly StoredKind[],
  intervalMs = 5000,
): Stoppable {
  const chores: Record<string, () => Promise<Result | void>> = {
    async release() {
      StoredItem.releaseIdle();
      return { requeueAfterMs: releaseIntervalMs };
    },
    compact: () => log.compact(),
    sweep: () => content.sweep(() => referencedContent(log, kinds, "retained")),
    async check() {
      for (const digest of referencedContent(log, kinds, "range")) {
        // A failed use tells the controller that published the digest.
        await content
          .use(digest, async () => {})
          .catch((error: unknown) => {
            if (!(error instanceof ContentLostError)) throw error;
          });
      }
    },
  };
  const queue = new WorkQueue({
    name: "housekeeping",
    concurrency: 1,
    onError: (err, chore) => logger.error({ err, chore }, "housekeeping failed"),
    async work(chore) {
      return (await chores[chore]?.()) ?? { requeueAfterMs: intervalMs };
    },
  });
  for (const chore of Object.keys(chores)) queue.add(chore);
  return queue;
}

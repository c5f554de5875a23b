import { LRUCache } from "lru-cache";
import { TaskThread } from "../../../lib/threads/task-thread.ts";
import type { ContentStore } from "../../../storage/content-store.ts";
import type { Puzzle, Solution } from "./solver.ts";
import type { RuleMatch, tasks } from "./solver-worker.ts";

const idleMs = 30_000;
const maxCachedMatches = 50_000;

/** A SolverClient runs the searches for dependencies off the serving thread. */
export class SolverClient {
  readonly #thread = new TaskThread<typeof tasks>(new URL("./solver-worker.js", import.meta.url), idleMs);
  readonly #matches: LRUCache<string, RuleMatch[], { digest: string; rule: string }>;

  constructor(store: ContentStore) {
    this.#matches = new LRUCache({
      maxSize: maxCachedMatches,
      sizeCalculation: (found) => Math.min(found.length + 50, maxCachedMatches),
      ignoreFetchAbort: true,
      fetchMethod: (_key, _stale, { context: { digest, rule } }) =>
        store.use(digest, (path) => this.#thread.run("matchRule", { path, rule })),
    });
  }

  solve(puzzle: Puzzle, signal: AbortSignal): Promise<Solution> {
    return this.#thread.run("solve", puzzle, { signal });
  }

  /** Lists the bundles for which a CEL rule holds, in the catalog content with this digest. */
  matchRule(digest: string, rule: string): Promise<RuleMatch[]> {
    return this.#matches.forceFetch(`${digest} ${rule}`, { context: { digest, rule } });
  }
}

import { isReleaseRepository, isReleaseTag, parseBootstrapNumber } from "../../registry/release/names.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import { bootstrapDestination, entriesIn } from "../../registry/release/task-specs.ts";
import type { Context } from "../runtime/context.ts";
import { isReady } from "../runtime/readiness.ts";
import { parseEntries } from "./bootstrap-history.ts";
import { ChartRepository } from "./chart-repository.ts";
import { namespaceOf, type References } from "./references.ts";

/** A release chart's repository is the path below the Registry, since one registry can have several hostnames. */
type Chart = [repository: string, tag: string];

function chartAt({ repository, tag }: { repository: string; tag: string }): Chart {
  return [repository.split("/").slice(-3).join("/"), tag];
}

interface History {
  /** The tags need listing again once the Target's tasks give another key. */
  key?: string;
  /** This map gives the release charts of each bootstrap tag, or undefined for a tag that holds no chart. */
  charts: Map<string, Chart[] | undefined>;
}

/** NamespaceCharts deletes what one Registry's keepCharts lets go. The Targets of a namespace share release charts. */
export class NamespaceCharts {
  readonly #context: Context;
  readonly #references: References;
  readonly #registry: ChartRegistry;
  readonly #namespace: string;
  /** A pushed tag never changes, so each is read once. The key is the Target's name. */
  #histories = new Map<string, History>();

  constructor(context: Context, references: References, registry: ChartRegistry, namespace: string) {
    this.#context = context;
    this.#references = references;
    this.#registry = registry;
    this.#namespace = namespace;
  }

  /** Stops as soon as a task of the namespace changes, and passes tasks that may have lost their chart to `recheck`. */
  async prune(signal: AbortSignal, recheck: (tasks: RenderTask[]) => void): Promise<void> {
    const { registry: store, sources } = this.#context;
    const all = store.list(targets, this.#namespace);
    const use = <R>(
      target: Target,
      work: (repository: ChartRepository) => Promise<R>,
      path?: string,
    ): Promise<R> => {
      const destination = bootstrapDestination(target, this.#registry);
      return ChartRepository.use(
        sources,
        this.#namespace,
        { ...destination, repository: path ?? destination.repository },
        signal,
        work,
      );
    };
    const arrived: RenderTask[] = [];
    const unsubscribe = store.onChange(renderTasks, (task, previous) => {
      if (task && namespaceOf(task) === this.#namespace && !(previous && isReady(task) === isReady(previous)))
        arrived.push(task);
    });
    const deleteTags = async (
      repository: ChartRepository,
      tags: string[],
      onDeleted?: (tag: string) => unknown,
    ): Promise<void> => {
      for (const tag of tags) {
        if (arrived.length > 0) return;
        await repository.delete(tag).finally(() => recheck(arrived));
        onDeleted?.(tag);
      }
    };
    try {
      this.#histories = new Map(
        all.map(({ metadata: { name } }) => [name, this.#histories.get(name) ?? { charts: new Map() }]),
      );
      for (const target of all) {
        const key = JSON.stringify(
          this.#references.tasksOf(target).map((task) => [task.metadata.uid, isReady(task)]),
        );
        const history = this.#historyOf(target);
        if (history.key !== key) await use(target, (repository) => readHistory(repository, history));
        history.key = key;
      }
      const { expired, used, repositories } = this.#sort(all);
      const [[anyTarget] = []] = expired;
      if (!anyTarget) return;
      // Release charts go first, because only the bootstrap charts tell which repositories there are.
      for (const path of repositories) {
        if (arrived.length > 0) return;
        const isUnused = (tag: string): boolean => isReleaseTag(tag) && !used.has(String([path, tag]));
        await use(
          anyTarget,
          async (repository) => deleteTags(repository, (await repository.tags()).filter(isUnused)),
          path,
        );
      }
      for (const [target, tags] of expired)
        await use(target, (repository) =>
          deleteTags(repository, tags, (tag) => this.#historyOf(target).charts.delete(tag)),
        );
    } finally {
      unsubscribe();
    }
  }

  #historyOf({ metadata }: Target): History {
    return this.#histories.get(metadata.name) as History;
  }

  /** A Target that does not push to this Registry keeps every chart that it has here. */
  #sort(all: Target[]): { expired: Map<Target, string[]>; used: Set<string>; repositories: Set<string> } {
    const tasks = this.#context.registry.list(renderTasks, this.#namespace);
    const used = new Set(
      tasks.flatMap((task) =>
        [task.spec, ...entriesIn(task).values()].map((chart) => String(chartAt(chart))),
      ),
    );
    const expired = new Map<Target, string[]>();
    const repositories = new Set<string>();
    for (const target of all) {
      const isOwn =
        this.#references.renderRegistryOf(target).object?.metadata.uid === this.#registry.metadata.uid;
      const keep = (isOwn && this.#registry.spec.keepCharts) || Number.POSITIVE_INFINITY;
      const { repository } = bootstrapDestination(target, this.#registry);
      const newestFirst = [...this.#historyOf(target).charts]
        .filter(([, charts]) => charts)
        .sort(([a], [b]) => (parseBootstrapNumber(b) ?? 0) - (parseBootstrapNumber(a) ?? 0));
      const old: string[] = [];
      for (const [index, [tag, charts = []]] of newestFirst.entries()) {
        const isKept = index < keep || used.has(String([repository, tag]));
        if (!isKept) old.unshift(tag);
        for (const chart of charts) {
          if (isKept) used.add(String(chart));
          if (isOwn && isReleaseRepository(chart[0], this.#namespace)) repositories.add(chart[0]);
        }
      }
      if (old.length > 0) expired.set(target, old);
    }
    return { expired, used, repositories };
  }
}

async function readHistory(repository: ChartRepository, { charts }: History): Promise<void> {
  const tags = new Set((await repository.tags()).filter((tag) => parseBootstrapNumber(tag) !== undefined));
  for (const tag of charts.keys()) if (!tags.has(tag)) charts.delete(tag);
  for (const tag of tags) {
    if (charts.has(tag)) continue;
    const values = await repository.pullValues(tag);
    charts.set(tag, values === undefined ? undefined : Array.from(parseEntries(values).values(), chartAt));
  }
}

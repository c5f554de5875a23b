import { jsonEqual } from "../../lib/json/deep.ts";
import { controllerReference, getControllerOf } from "../../registry/generic/object-meta.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import { parseBootstrapNumber, truncateWithHash, withHash } from "../../registry/release/names.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import type { Target } from "../../registry/release/target.ts";
import {
  entriesIn,
  entryUrl,
  type TaskSpec,
  withoutReleaseChart,
} from "../../registry/release/task-specs.ts";
import { generationKey } from "../runtime/controller.ts";
import { isReady, readReadiness } from "../runtime/readiness.ts";
import { namespaceOf, type References, sourceAnnotation } from "./references.ts";

export interface WantedChart {
  /** The chart is that of the Release with this name. */
  release: string;
  spec: TaskSpec;
  /** The chart is made from a ComponentVersion of this namespace. */
  source: string;
}

export function numberOf(task: RenderTask | undefined): number | undefined {
  return task && parseBootstrapNumber(task.spec.tag);
}

/** The tasks with these uids are being deleted because their Target no longer needs them. */
const pruning = new Set<string | undefined>();

/** Reports whether a change of a task is news to its Target, which itself creates tasks and prunes them. */
export function isNewsToTarget(current: RenderTask | undefined, previous: RenderTask | undefined): boolean {
  if (!previous) return false;
  if (!current) return !pruning.has(previous.metadata.uid);
  return (
    generationKey(current) !== generationKey(previous) ||
    !jsonEqual(readReadiness(current), readReadiness(previous))
  );
}

/** TargetTasks creates, finds and deletes the RenderTasks of one Target. */
export class TargetTasks {
  readonly #registry: Registry;
  readonly #references: References;
  readonly #target: Target;
  #found: { revision: number; tasks: RenderTask[] } | undefined;

  constructor(registry: Registry, references: References, target: Target) {
    this.#registry = registry;
    this.#references = references;
    this.#target = target;
  }

  /** A reconcile asks for the tasks many times, so they are looked up again only after a write. */
  get all(): RenderTask[] {
    const { revision } = this.#registry.log;
    if (this.#found?.revision !== revision)
      this.#found = { revision, tasks: this.#references.tasksOf(this.#target) };
    return this.#found.tasks;
  }

  get newestBootstrap(): RenderTask | undefined {
    return this.#bootstraps()[0];
  }

  get pushedBootstrap(): RenderTask | undefined {
    return this.#bootstraps().find(isReady);
  }

  ensureRelease(wanted: WantedChart): Promise<RenderTask> {
    return this.#ensure(this.#nameRelease(wanted), wanted.spec, {
      [sourceAnnotation]: wanted.source,
    });
  }

  ensureBootstrap(spec: TaskSpec): Promise<RenderTask> {
    const prefix = truncateWithHash(`render-tgt-${this.#target.metadata.name}`, 236);
    return this.#ensure(`${prefix}-${parseBootstrapNumber(spec.tag)}`, spec);
  }

  /** Keeps `wanted`, the newest and the pushed bootstrap task, and a task for each chart that those two hold. */
  async prune(wanted: RenderTask[]): Promise<boolean> {
    const kept = [...wanted, this.newestBootstrap, this.pushedBootstrap].map((task) => task?.metadata.name);
    const held = new Set(
      [this.newestBootstrap, this.pushedBootstrap].flatMap((task) =>
        Array.from(entriesIn(task).values(), entryUrl),
      ),
    );
    for (const task of wanted) if (isReady(task)) held.delete(chartUrlOf(task.spec));
    const isSurplus = ({ metadata, spec }: RenderTask): boolean =>
      !kept.includes(metadata.name) && !held.has(chartUrlOf(spec));
    const uids = this.all.filter(isSurplus).map(({ metadata }) => metadata.uid);
    for (const uid of uids) pruning.add(uid);
    return this.#remove(isSurplus).finally(() => uids.forEach((uid) => pruning.delete(uid)));
  }

  removeBootstraps(): Promise<boolean> {
    return this.#remove(({ spec }) => !!spec.bootstrap);
  }

  removeAll(): Promise<boolean> {
    return this.#remove(() => true);
  }

  /** Deletes a task whatever its status has become, which aborts its push. */
  async cancel({ metadata }: RenderTask): Promise<void> {
    while (!(await this.#remove((task) => task.metadata.uid === metadata.uid)));
  }

  #nameRelease({ release, spec, source }: WantedChart): string {
    for (let attempt = 0; ; attempt++) {
      const name = withHash(`render-rel-${release}`, 253, [withoutReleaseChart(spec), source, attempt]);
      // Among thousands of Targets, two may come to the same short hash.
      const holder = this.#registry.get(renderTasks, namespaceOf(this.#target), name);
      if (!holder || getControllerOf(holder)?.name === this.#target.metadata.name) return name;
    }
  }

  /** Returns false if a task changed meanwhile, and so was not deleted. */
  async #remove(test: (task: RenderTask) => boolean): Promise<boolean> {
    const surplus = this.all.filter(test);
    const removed = await Promise.all(surplus.map((task) => this.#registry.remove(renderTasks, task)));
    return removed.every(Boolean);
  }

  /** Returns the bootstrap tasks, newest first. */
  #bootstraps(): RenderTask[] {
    return this.all
      .filter(({ spec }) => spec.bootstrap)
      .sort((a, b) => (numberOf(b) ?? -1) - (numberOf(a) ?? -1));
  }

  /** Replaces a task of this name that has drifted, or that an earlier Target left. */
  async #ensure(name: string, spec: TaskSpec, annotations?: Record<string, string>): Promise<RenderTask> {
    const namespace = namespaceOf(this.#target);
    const find = (): RenderTask | undefined => this.#registry.get(renderTasks, namespace, name);
    for (let existing = find(); existing; existing = find()) {
      if (existing.metadata.deletionTimestamp)
        throw new Error(`the RenderTask ${name} is being deleted; remove its finalizers`);
      const isOwn = getControllerOf(existing)?.uid === this.#target.metadata.uid;
      if (isOwn && jsonEqual(withoutReleaseChart(existing.spec), withoutReleaseChart(spec))) return existing;
      await this.#registry.remove(renderTasks, existing);
    }
    const { apiVersion, kind } = renderTasks;
    const metadata = { namespace, name, annotations, ownerReferences: [controllerReference(this.#target)] };
    const task = { apiVersion, kind, metadata, spec };
    await this.#registry.create(renderTasks, task);
    return find() ?? task;
  }
}

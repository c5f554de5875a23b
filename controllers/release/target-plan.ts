// A TargetPlan decides what a Target's bootstrap chart holds, and writes nothing.
import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { Reader } from "../../registry/generic/reads/snapshot.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import { antiAffinityConflict, areKeptApart, findLosers } from "../../registry/release/conflicts.ts";
import { releaseNamespaceIn } from "../../registry/release/names.ts";
import { type BoundRegistry, pullSecretFor } from "../../registry/release/pull-secrets.ts";
import { isGranted } from "../../registry/release/reference-grant.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import type { ReleaseBinding } from "../../registry/release/release-binding.ts";
import type { PulledResource, RenderTask } from "../../registry/release/render-task.ts";
import type { Target } from "../../registry/release/target.ts";
import {
  buildEntry,
  buildReleaseSpec,
  type Entries,
  entryUrl,
  isChartOf,
  publishedBy,
  type TaskSpec,
} from "../../registry/release/task-specs.ts";
import { keyOf } from "../runtime/object-index.ts";
import { isReady } from "../runtime/readiness.ts";
import { namespaceOf, type References, sourceAnnotation } from "./references.ts";
import { uniqueNameOf } from "./release-controller.ts";

/** A BindingState holds what a reconcile has found out about one binding. */
export interface BindingState {
  binding: ReleaseBinding;
  release?: Release;
  /** A binding with neither a version nor a published chart has no unique name, and takes no part. */
  uniqueName?: string;
  /** The binding published this entry, perhaps under another unique name than it has now. */
  earlier?: [uniqueName: string, entry: PulledResource];
  /** The binding should have this chart. `source` is the namespace of its ComponentVersion. */
  wanted?: { spec: TaskSpec; source: string };
  /** The problem says why the binding has no chart. */
  problem?: Problem;
  /** The loss says which conflict keeps the binding off the Target. */
  loss?: Problem;
  task?: RenderTask;
}

export class TargetPlan {
  readonly states: BindingState[];
  readonly #references: References;
  readonly #target: Target;
  readonly #registry: ChartRegistry;
  readonly #bound: BoundRegistry[];
  /** These entries are published already, and may stay while nothing replaces them. */
  readonly #held: Entries;

  constructor(
    reader: Reader,
    references: References,
    target: Target,
    registry: ChartRegistry,
    published: Entries,
  ) {
    this.#references = references;
    this.#target = target;
    this.#registry = registry;
    this.#bound = references.boundRegistries(keyOf(target));
    const bindings = references.bindingsOf(target);
    this.states = bindings.map((binding) => this.#resolve(binding));
    const tasks = references.tasksOf(target);
    this.#held = new Map([...published].filter(([, entry]) => this.#isStillGranted(reader, tasks, entry)));
    for (const state of this.states) {
      state.earlier = publishedBy(state.binding, bindings, this.#held);
      state.uniqueName ??= state.earlier?.[0];
    }
    const losers = findLosers(
      this.states.flatMap(({ binding, release, uniqueName }) =>
        uniqueName ? [{ key: keyOf(binding), release, uniqueName }] : [],
      ),
    );
    for (const state of this.states) state.loss = losers.get(keyOf(state.binding));
  }

  /** Returns each winner's chart once that is pushed, and until then the entry that it replaces. */
  entries(): Entries {
    const winners = this.states.filter(({ uniqueName, loss }) => uniqueName && !loss);
    const names = new Set(winners.map(({ uniqueName }) => uniqueName));
    const entries: Entries = new Map();
    const present: (Release | undefined)[] = [];
    for (const { task, uniqueName = "", earlier, release } of winners) {
      const entry =
        task && isReady(task) ? buildEntry(task.spec, this.#registry) : this.#held.get(uniqueName);
      if (entry) entries.set(uniqueName, entry);
      else if (earlier && !names.has(earlier[0])) entries.set(...earlier);
      else continue;
      present.push(release);
    }
    // A rival that has no chart yet evicts nothing.
    for (const { loss, earlier, release } of this.states) {
      if (loss?.reason !== antiAffinityConflict || !earlier || entries.has(earlier[0])) continue;
      if (!present.some((other) => areKeptApart(release, other))) entries.set(...earlier);
    }
    return entries;
  }

  #resolve(binding: ReleaseBinding): BindingState {
    const { releaseRef } = binding.spec;
    const { object: release, problem: missing } = this.#references.find(releases, binding, releaseRef);
    if (missing) return { binding, problem: missing };
    const { object: version, problem: unresolved } = this.#references.versionOf(release);
    if (unresolved) return { binding, release, problem: unresolved };
    const state = { binding, release, uniqueName: uniqueNameOf(release, version) };
    const { resources, entrypoint } = version.spec;
    const { problem } = pullSecretFor(resources[entrypoint.resourceName]?.repository ?? "", this.#bound);
    if (problem) return { ...state, problem };
    try {
      const spec = buildReleaseSpec(this.#target, this.#registry, release, version, this.#bound);
      return { ...state, wanted: { spec, source: namespaceOf(version) } };
    } catch (error) {
      return { ...state, problem: { reason: "ReleaseFailed", message: messageOf(error) } };
    }
  }

  /** Checks the grants that the chart was published under, so that a Release's wrong new reference drops nothing. */
  #isStillGranted(reader: Reader, tasks: RenderTask[], entry: PulledResource): boolean {
    const namespace = releaseNamespaceIn(entry.repository);
    const target = { kind: "Target", namespace: namespaceOf(this.#target) };
    if (!["ReleaseBinding", "Profile"].some((kind) => isGranted(reader, { kind, namespace }, target)))
      return false;
    const sources = tasks
      .filter(({ spec }) => chartUrlOf(spec) === entryUrl(entry))
      .flatMap(({ metadata }) => metadata.annotations?.[sourceAnnotation] ?? []);
    const denied = this.states.filter(({ problem }) => problem?.reason === "NotGranted");
    if (sources.length === 0) return !denied.some(({ binding }) => isChartOf(binding, entry));
    return sources.some((source) =>
      isGranted(reader, { kind: "Release", namespace }, { kind: "ComponentVersion", namespace: source }),
    );
  }
}

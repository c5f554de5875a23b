// What a Target makes of each of its bindings, and what its bootstrap chart then holds. It writes nothing.

import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { Reader } from "../../registry/generic/reads/snapshot.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import { antiAffinityConflict, areKeptApart, losersOf } from "../../registry/release/conflicts.ts";
import { releaseNamespaceIn } from "../../registry/release/names.ts";
import { type BoundRegistry, pullSecretFor } from "../../registry/release/pull-secrets.ts";
import { isGranted } from "../../registry/release/reference-grant.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import type { ReleaseBinding } from "../../registry/release/release-binding.ts";
import type { PulledResource, RenderTask } from "../../registry/release/render-task.ts";
import type { Target } from "../../registry/release/target.ts";
import {
  type Entries,
  entryOf,
  entryUrl,
  isChartOf,
  publishedBy,
  releaseSpec,
  type TaskSpec,
} from "../../registry/release/task-specs.ts";
import { keyOf } from "../runtime/object-index.ts";
import { isReady } from "../runtime/readiness.ts";
import { type Links, namespaceOf, sourceAnnotation } from "./links.ts";
import { uniqueNameOf } from "./release-controller.ts";

/** One binding, as far as a pass has come with it. */
export interface BindingState {
  binding: ReleaseBinding;
  release?: Release;
  /** Absent when it has neither a version nor a published chart, and so takes no part. */
  uniqueName?: string;
  /** What it has published, which may be under another name than it has now. */
  earlier?: [uniqueName: string, entry: PulledResource];
  /** The chart that it should have, and the namespace of its ComponentVersion. */
  wanted?: { spec: TaskSpec; source: string };
  /** Why it has no such chart. */
  problem?: Problem;
  /** Why the Target does not take it. */
  loss?: Problem;
  task?: RenderTask;
}

export class TargetPlan {
  readonly slots: BindingState[];
  readonly #links: Links;
  readonly #target: Target;
  readonly #registry: ChartRegistry;
  readonly #bound: BoundRegistry[];
  /** What is published already and may stay while nothing replaces it. */
  readonly #held: Entries;

  constructor(reader: Reader, links: Links, target: Target, registry: ChartRegistry, published: Entries) {
    this.#links = links;
    this.#target = target;
    this.#registry = registry;
    this.#bound = links.boundRegistries(keyOf(target));
    const bindings = links.bindingsOf(target);
    this.slots = bindings.map((binding) => this.#resolve(binding));
    const tasks = links.tasksOf(target);
    this.#held = new Map([...published].filter(([, entry]) => this.#isStillGranted(reader, tasks, entry)));
    for (const slot of this.slots) {
      slot.earlier = publishedBy(slot.binding, bindings, this.#held);
      slot.uniqueName ??= slot.earlier?.[0];
    }
    const losers = losersOf(
      this.slots.flatMap(({ binding, release, uniqueName }) =>
        uniqueName ? [{ key: keyOf(binding), release, uniqueName }] : [],
      ),
    );
    for (const slot of this.slots) slot.loss = losers.get(keyOf(slot.binding));
  }

  /** Each winner's chart once that is pushed. Until then what was published in its place stays. */
  entries(): Entries {
    const winners = this.slots.filter(({ uniqueName, loss }) => uniqueName && !loss);
    const names = new Set(winners.map(({ uniqueName }) => uniqueName));
    const entries: Entries = new Map();
    const present: (Release | undefined)[] = [];
    for (const { task, uniqueName = "", earlier, release } of winners) {
      const entry = task && isReady(task) ? entryOf(task.spec, this.#registry) : this.#held.get(uniqueName);
      if (entry) entries.set(uniqueName, entry);
      else if (earlier && !names.has(earlier[0])) entries.set(...earlier);
      else continue;
      present.push(release);
    }
    // A rival that has no chart yet evicts nothing.
    for (const { loss, earlier, release } of this.slots) {
      if (loss?.reason !== antiAffinityConflict || !earlier || entries.has(earlier[0])) continue;
      if (!present.some((other) => areKeptApart(release, other))) entries.set(...earlier);
    }
    return entries;
  }

  #resolve(binding: ReleaseBinding): BindingState {
    const { object: release, problem: missing } = this.#links.find(
      releases,
      binding,
      binding.spec.releaseRef,
    );
    if (missing) return { binding, problem: missing };
    const { object: version, problem: unresolved } = this.#links.versionOf(release);
    if (unresolved) return { binding, release, problem: unresolved };
    const slot = { binding, release, uniqueName: uniqueNameOf(release, version) };
    const { resources, entrypoint } = version.spec;
    const { problem } = pullSecretFor(resources[entrypoint.resourceName]?.repository ?? "", this.#bound);
    if (problem) return { ...slot, problem };
    try {
      const spec = releaseSpec(this.#target, this.#registry, release, version, this.#bound);
      return { ...slot, wanted: { spec, source: namespaceOf(version) } };
    } catch (error) {
      return { ...slot, problem: { reason: "ReleaseFailed", message: messageOf(error) } };
    }
  }

  /** By the grants that the chart was published under, so that a Release's wrong new reference drops nothing. */
  #isStillGranted(reader: Reader, tasks: RenderTask[], entry: PulledResource): boolean {
    const namespace = releaseNamespaceIn(entry.repository);
    const target = { kind: "Target", namespace: namespaceOf(this.#target) };
    if (!["ReleaseBinding", "Profile"].some((kind) => isGranted(reader, { kind, namespace }, target)))
      return false;
    const sources = tasks
      .filter(({ spec }) => chartUrlOf(spec) === entryUrl(entry))
      .flatMap(({ metadata }) => metadata.annotations?.[sourceAnnotation] ?? []);
    if (sources.length === 0)
      return !this.slots.some(
        (slot) => slot.problem?.reason === "NotGranted" && isChartOf(slot.binding, entry),
      );
    return sources.some((source) =>
      isGranted(reader, { kind: "Release", namespace }, { kind: "ComponentVersion", namespace: source }),
    );
  }
}

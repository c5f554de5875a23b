// This file reads from the store what each of a Target's bindings asks for, and writes nothing.
import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import type { Reader } from "../../registry/generic/reads/snapshot.ts";
import type { Candidate, Claim, PlanInput } from "../../registry/release/bootstrap-plan.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import type { ComponentVersion } from "../../registry/release/component-version.ts";
import { findLosers, uniqueNameOf } from "../../registry/release/conflicts.ts";
import { releaseNamespaceIn } from "../../registry/release/names.ts";
import type { Profile } from "../../registry/release/profile.ts";
import { type BoundRegistry, resolvePull } from "../../registry/release/pull-secrets.ts";
import { isGranted } from "../../registry/release/reference-grant.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import type { ReleaseBinding } from "../../registry/release/release-binding.ts";
import type { Entry, RenderTask } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import {
  buildEntry,
  buildReleaseSpec,
  type Entries,
  entryUrl,
  isChartOf,
  publishedBy,
} from "../../registry/release/task-specs.ts";
import { findTargetValues } from "../../registry/release/values.ts";
import { verificationProblem } from "../../registry/release/verification.ts";
import { keyOf } from "../runtime/object-index.ts";
import { isReady } from "../runtime/readiness.ts";
import { namespaceOf, type References, sourceAnnotation } from "./references.ts";
import type { WantedChart } from "./target-tasks.ts";

/** A Resolution is where a releaseRef leads. */
interface Resolution {
  release?: Release;
  version?: ComponentVersion;
  /** A version that is not verified gives its unique name, and nothing else. */
  unverified?: ComponentVersion;
  /** The problem says why there is no chart to publish. */
  problem?: Problem;
}

/** A BindingState holds what a reconcile has found out about one binding. */
export interface BindingState extends Resolution {
  binding: ReleaseBinding;
  /** A binding with neither a version nor a published chart has no unique name, and takes no part. */
  uniqueName?: string;
  /** The binding has published under this name, which differs from `uniqueName` after some edits. */
  earlierName?: string;
  /** The loss says which conflict keeps the binding off the Target. */
  loss?: Problem;
  task?: RenderTask;
}

export class TargetBindings {
  readonly states: BindingState[];
  readonly #references: References;
  readonly #target: Target;
  readonly #registry: ChartRegistry;
  readonly #bound: BoundRegistry[];
  readonly #published: Entries;
  /** These published entries may stay, because their grants still hold. */
  readonly #granted: Entries;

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
    const bindings = references.bindingsOf(target);
    this.states = bindings.map((binding) => ({ binding, ...this.#resolve(binding) }));
    const tasks = references.tasksOf(target);
    this.#bound = references.boundRegistries(keyOf(target));
    this.#published = published;
    this.#granted = new Map([...published].filter(([, entry]) => this.#isStillGranted(reader, tasks, entry)));
    for (const state of this.states) {
      state.earlierName = publishedBy(state.binding, bindings, this.#granted)?.[0];
      state.uniqueName =
        state.release && state.version ? uniqueNameOf(state.release, state.version) : state.earlierName;
    }
    const losers = findLosers(this.#candidates());
    for (const state of this.states) state.loss = losers.get(keyOf(state.binding));
  }

  /** Returns the chart that the binding should have, or else notes its problem on the state. */
  async chooseChart(state: BindingState, signal: AbortSignal): Promise<WantedChart | undefined> {
    const { release, version, loss, uniqueName = "" } = state;
    if (!release || !version || loss) return undefined;
    const { resources, entrypoint } = version.spec;
    state.problem = resolvePull(resources[entrypoint.resourceName]?.repository ?? "", this.#bound).problem;
    if (state.problem) return undefined;
    const { object: values, problem } = await findTargetValues(release, version, this.#target, signal);
    state.problem = problem;
    if (problem) return undefined;
    try {
      const replaces = this.#published.get(uniqueName);
      const spec = buildReleaseSpec(
        this.#target,
        this.#registry,
        { release, version, bound: this.#bound, values },
        replaces,
      );
      return { release: release.metadata.name, spec, source: namespaceOf(version) };
    } catch (error) {
      state.problem = { reason: "ReleaseFailed", message: messageOf(error) };
      return undefined;
    }
  }

  /** Returns the input of `planBootstrap`. Call it once the states have their tasks. */
  planInput(): PlanInput {
    return { candidates: this.#candidates(), claims: this.#claims(), published: this.#granted };
  }

  #candidates(): Candidate[] {
    return this.states.flatMap(({ binding, uniqueName, earlierName, release, loss, task }) => {
      const entry =
        task && isReady(task) ? buildEntry(task.spec, this.#registry, release?.spec.dependsOn) : undefined;
      return uniqueName ? [{ key: keyOf(binding), uniqueName, earlierName, release, loss, entry }] : [];
    });
  }

  /** A Profile claims for itself, because its binding comes a moment after the Target's labels change. */
  #claims(): Claim[] {
    const unbound = this.#references
      .profilesSelecting(this.#target)
      .filter(
        (profile) =>
          !profile.metadata.deletionTimestamp &&
          this.#references.find(targets, profile, this.#target.metadata).object,
      )
      .filter(
        (profile) =>
          !this.states.some(
            ({ binding }) =>
              namespaceOf(binding) === namespaceOf(profile) &&
              binding.spec.releaseRef.name === profile.spec.releaseRef.name,
          ),
      );
    const claimedName = ({ release, version, unverified }: Resolution): string | undefined =>
      release && uniqueNameOf(release, version ?? unverified);
    return [
      ...unbound.map((profile) => ({ uniqueName: claimedName(this.#resolve(profile)) })),
      ...this.states
        .filter(({ version }) => !version)
        .map((state) => ({ key: keyOf(state.binding), uniqueName: claimedName(state) })),
    ];
  }

  #resolve(user: ReleaseBinding | Profile): Resolution {
    const { object: release, problem: missing } = this.#references.find(releases, user, user.spec.releaseRef);
    if (missing) return { problem: missing };
    const { object: version, problem: unresolved } = this.#references.versionOf(release);
    if (unresolved) return { release, problem: unresolved };
    const problem = verificationProblem(version);
    return problem ? { release, unverified: version, problem } : { release, version };
  }

  /** Checks the grants that the chart was published under, so that a Release's wrong new reference drops nothing. */
  #isStillGranted(reader: Reader, tasks: RenderTask[], entry: Entry): boolean {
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

// This file reads from the store what each of a Target's bindings asks for, and writes nothing.
import { messageOf } from "../../lib/errors/message.ts";
import type { Found, Problem } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { getControllerOf } from "../../registry/generic/object-meta.ts";
import type { Reader } from "../../registry/generic/reads/snapshot.ts";
import type { Candidate, Claim, PlanInput } from "../../registry/release/bootstrap-plan.ts";
import { chartUrlOf } from "../../registry/release/charts.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { findLosers, uniqueNameOf } from "../../registry/release/conflicts.ts";
import { releaseNamespaceIn } from "../../registry/release/names.ts";
import type { Profile } from "../../registry/release/profile.ts";
import { type BoundRegistry, resolvePull } from "../../registry/release/pull-secrets.ts";
import { isGranted } from "../../registry/release/reference-grant.ts";
import type { ChartRegistry } from "../../registry/release/registry.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import type { ReleaseBinding } from "../../registry/release/release-binding.ts";
import type { Entry, RenderTask } from "../../registry/release/render-task.ts";
import {
  revisionAnnotation,
  revisionOf,
  type Snapshot,
  snapshotDigest,
} from "../../registry/release/revisions.ts";
import { findWave } from "../../registry/release/rollout-plan.ts";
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
import type { ContentStore } from "../../storage/content-store.ts";
import { keyOf } from "../runtime/object-index.ts";
import { isReady } from "../runtime/readiness.ts";
import { readSnapshot } from "./profile-rollout.ts";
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
  /** This is set when the binding's Profile has a rollout, or had one when it orphaned the binding. */
  rollout?: { profile?: Profile; allowed?: string };
  /** The revision is set for a binding of a rollout. */
  revision?: string;
  wave?: string;
  /** The binding's wave does not allow it the Release's present revision. */
  isHeld?: boolean;
  /** The binding keeps these published names, which differ from `uniqueName`, until its wave lets it go on. */
  heldNames?: string[];
  /** The task is that of an earlier revision, which has these dependencies. */
  earlierRevision?: { dependsOn?: string[] };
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
      this.#readRollout(state);
    }
    const losers = findLosers(this.#candidates());
    for (const state of this.states) state.loss = losers.get(keyOf(state.binding));
    for (const state of this.states) this.#holdEarlierNames(state);
  }

  #readRollout(state: BindingState): void {
    const { binding, release, version } = state;
    const profile = this.#references.profileOf(binding);
    const spec = profile?.spec.rollout;
    const annotation = binding.metadata.annotations?.[revisionAnnotation];
    if (profile ? !spec : annotation === undefined) return;
    state.rollout = { profile, allowed: spec && !spec.paused ? annotation : undefined };
    if (!release || !version) return;
    state.revision = revisionOf(snapshotDigest({ release, version }));
    state.wave = spec && findWave(spec, this.#target.metadata.labels).name;
  }

  #holdEarlierNames(state: BindingState): void {
    const { rollout, revision, uniqueName, loss } = state;
    if (!rollout || (revision && rollout.allowed === revision)) return;
    const unowned = this.#findUnownedNames(state);
    // With a chart to report, the binding does not look new to its Profile.
    state.earlierName ??= unowned.find((name) => name === uniqueName) ?? unowned[0];
    const names = state.earlierName ? [state.earlierName, ...unowned] : [];
    state.heldNames = names.filter((name) => name !== uniqueName);
    // Giving up a release is a change too, so even the loser of a conflict waits for its wave.
    if (loss && revision && state.heldNames.length > 0) state.isHeld = true;
  }

  /**
   * Only a binding's status says what it published under an earlier releaseRef, and a lost data folder takes
   * that away. It may then be any entry of its namespace that no binding in this store has asked for.
   */
  #findUnownedNames(state: BindingState): string[] {
    const { binding } = state;
    const entries = [...this.#granted];
    if (entries.some(([, entry]) => isChartOf(binding, entry))) return [];
    const isOwned = (name: string, entry: Entry): boolean =>
      this.#target.status?.releases?.some(({ uniqueName, release }) => uniqueName === name && release) ||
      this.states.some(
        (other) => other !== state && (other.uniqueName === name || isChartOf(other.binding, entry)),
      );
    return entries
      .filter(
        ([name, entry]) =>
          releaseNamespaceIn(entry.repository) === namespaceOf(binding) && !isOwned(name, entry),
      )
      .map(([name]) => name);
  }

  /** Returns the chart that the binding may have now, or else notes on the state why it has none. */
  async chooseChart(
    state: BindingState,
    content: ContentStore,
    signal: AbortSignal,
  ): Promise<WantedChart | undefined> {
    const { binding, release, version, loss, rollout } = state;
    if (!release || !version || loss) return undefined;
    // The binding of a deleted Profile is about to go, and must not escape its wave meanwhile.
    if (!this.#references.profileOf(binding) && getControllerOf(binding)?.kind === "Profile")
      return undefined;
    const chart = await this.#buildChart({ release, version }, state, signal);
    if (rollout) {
      const { profile, allowed } = rollout;
      const own = this.#granted.get(state.earlierName ?? "");
      const isPublished =
        own &&
        chart.object &&
        state.earlierName === state.uniqueName &&
        jsonEqual(own, buildEntry(chart.object.spec, this.#registry, release.spec.dependsOn));
      state.isHeld = allowed !== state.revision && !isPublished;
      if (state.isHeld)
        return own || !allowed || !profile
          ? undefined
          : this.#chooseEarlierChart(state, await readSnapshot(content, profile, allowed), signal);
    }
    state.problem = chart.problem;
    return chart.object;
  }

  /** A Target that is new to a held wave gets the wave's revision, while that one's version may still be used. */
  async #chooseEarlierChart(
    state: BindingState,
    snapshot: Snapshot | undefined,
    signal: AbortSignal,
  ): Promise<WantedChart | undefined> {
    if (!snapshot || !state.release || uniqueNameOf(snapshot.release, snapshot.version) !== state.uniqueName)
      return undefined;
    const stored = this.#references.find(componentVersions, state.release, snapshot.version.metadata).object;
    if (!stored || verificationProblem(stored)) return undefined;
    state.earlierRevision = { dependsOn: snapshot.release.spec.dependsOn };
    const { object, problem } = await this.#buildChart(snapshot, state, signal);
    state.problem = problem;
    return object;
  }

  async #buildChart(
    { release, version }: Snapshot,
    { uniqueName = "" }: BindingState,
    signal: AbortSignal,
  ): Promise<Found<WantedChart>> {
    const { resources, entrypoint } = version.spec;
    const { problem: conflict } = resolvePull(
      resources[entrypoint.resourceName]?.repository ?? "",
      this.#bound,
    );
    if (conflict) return { problem: conflict };
    const { object: values, problem } = await findTargetValues(release, version, this.#target, signal);
    if (problem) return { problem };
    try {
      const source = { release, version, bound: this.#bound, values };
      const spec = buildReleaseSpec(this.#target, this.#registry, source, this.#published.get(uniqueName));
      // A revoked grant only ends the following, so a followed version's chart does not depend on it.
      const grantor = namespaceOf(release.spec.follow ? release : version);
      return { object: { release: release.metadata.name, spec, source: grantor } };
    } catch (error) {
      return { problem: { reason: "ReleaseFailed", message: messageOf(error) } };
    }
  }

  /** Returns the input of `planBootstrap`. Call it once the states have their tasks. */
  planInput(): PlanInput {
    const held = this.states.flatMap(({ heldNames = [] }) => heldNames);
    return { candidates: this.#candidates(), claims: this.#claims(), held, published: this.#granted };
  }

  #candidates(): Candidate[] {
    return this.states.flatMap(
      ({ binding, uniqueName, earlierName, release, loss, task, earlierRevision }) => {
        const entry =
          task && isReady(task)
            ? buildEntry(task.spec, this.#registry, (earlierRevision ?? release?.spec)?.dependsOn)
            : undefined;
        return uniqueName ? [{ key: keyOf(binding), uniqueName, earlierName, release, loss, entry }] : [];
      },
    );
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
    const denied = this.states.filter(
      ({ problem, release }) => problem?.reason === "NotGranted" && !release?.spec.follow,
    );
    if (sources.length === 0) return !denied.some(({ binding }) => isChartOf(binding, entry));
    return sources.some((source) =>
      isGranted(reader, { kind: "Release", namespace }, { kind: "ComponentVersion", namespace: source }),
    );
  }
}

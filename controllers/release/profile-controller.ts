import { setTimeout as delay } from "node:timers/promises";
import { inBatches } from "../../lib/async/in-batches.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { joinFirst } from "../../lib/text/join-first.ts";
import type { ConditionState } from "../../registry/generic/conditions.ts";
import { controllerReference, getControllerOf, type KubeObject } from "../../registry/generic/object-meta.ts";
import { selects } from "../../registry/generic/selectors/label-selector.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { withHash } from "../../registry/release/names.ts";
import { type Profile, profiles } from "../../registry/release/profile.ts";
import { isGranted, referenceGrants } from "../../registry/release/reference-grant.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import { type ReleaseBinding, releaseBindings } from "../../registry/release/release-binding.ts";
import { revisionAnnotation } from "../../registry/release/revisions.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import {
  falseCondition,
  type Readiness,
  readReadiness,
  ready,
  retrying,
  trueCondition,
} from "../runtime/readiness.ts";
import { advanceRollout, type BoundTarget } from "./profile-rollout.ts";
import { grantedProfileNamespaces, namespaceOf, ownedBy, type References } from "./references.ts";

/**
 * A reconcile looks at every Target, and a change of any binding asks for another. A pause that grows with
 * the fleet lets those changes gather, so that a rollout's cost does not grow with the square of its size.
 */
const pauseMsPerTarget = 0.25;

function buildBindingSpec(profile: Profile, target: Target): ReleaseBinding["spec"] {
  const { name, namespace } = target.metadata;
  return {
    releaseRef: profile.spec.releaseRef,
    targetRef: namespace === profile.metadata.namespace ? { name } : { name, namespace },
  };
}

function bindingName({ metadata: { name } }: Profile, target: Target): string {
  return withHash(`${name}-${target.metadata.name}`, 253, [name, keyOf(target)]);
}

/** The annotation is what holds a binding back if its Profile orphans it. */
function markRollout({ metadata }: ReleaseBinding, profile: Profile): void {
  const { [revisionAnnotation]: allowed = "", ...others } = metadata.annotations ?? {};
  const annotations = profile.spec.rollout ? { ...others, [revisionAnnotation]: allowed } : others;
  if (Object.keys(annotations).length > 0) metadata.annotations = annotations;
  else delete metadata.annotations;
}

interface Unpublished {
  target: Target;
  /** The readiness is that of the Target's binding, once it has any. */
  readiness: Readiness | undefined;
}

function publishedCondition(selected: Target[], unpublished: Unpublished[]): ConditionState {
  if (selected.length === 0)
    return falseCondition("Published", {
      reason: "NoTargets",
      message: "spec.targetSelector selects no Target; create or label one, or change the selector",
    });
  if (unpublished.length === 0)
    return trueCondition(
      "Published",
      "Published",
      "each selected Target's bootstrap chart holds the Release",
    );
  const failures = unpublished.flatMap(({ target, readiness }) =>
    readiness && readiness.state !== "Progressing"
      ? [{ reason: readiness.reason, message: `${keyOf(target)}: ${readiness.message}` }]
      : [],
  );
  const [first] = failures;
  return falseCondition(
    "Published",
    first
      ? { reason: first.reason, message: joinFirst(failures.map(({ message }) => message)) }
      : { reason: "Pending", message: "charts are being pushed, or wait for their wave" },
  );
}

export function startProfileController(context: Context, references: References): Stoppable {
  const { registry } = context;
  let pausing = 0;

  /** Profiles that are busy together pause longer, so that all of them take no more time than one would. */
  async function pause(targetCount: number, signal: AbortSignal): Promise<void> {
    await delay(++pausing * targetCount * pauseMsPerTarget, undefined, { signal }).finally(() => pausing--);
  }

  function selectTargets(profile: Profile): Target[] {
    const own = namespaceOf(profile);
    return [...new Set([own, ...references.grantsByGrantee.get(own).map(namespaceOf)])]
      .filter((namespace) =>
        isGranted(registry, { kind: "Profile", namespace: own }, { kind: "Target", namespace }),
      )
      .flatMap((namespace) => registry.list(targets, namespace))
      .filter(({ metadata }) => selects(profile.spec.targetSelector, metadata.labels));
  }

  /** A binding that an earlier Profile of this name left is taken over, so that the Target never loses the Release. */
  async function bind(profile: Profile, target: Target): Promise<void> {
    const { namespace = "" } = profile.metadata;
    const name = bindingName(profile, target);
    const spec = buildBindingSpec(profile, target);
    const ownerReferences = [controllerReference(profile)];
    const { apiVersion, kind } = releaseBindings;
    const metadata = { namespace, name, ownerReferences };
    const existing = registry.get(releaseBindings, namespace, name);
    if (!existing) {
      const binding = { apiVersion, kind, metadata, spec };
      markRollout(binding, profile);
      return registry.create(releaseBindings, binding);
    }
    await registry.modify(releaseBindings, existing, (copy) => {
      copy.metadata.ownerReferences = ownerReferences;
      copy.spec = spec;
      markRollout(copy, profile);
    });
  }

  const reconcile: Reconcile<Profile> = async (profile, { signal, status }) => {
    if (profile.metadata.deletionTimestamp) return undefined;
    const selected = selectTargets(profile);
    const owned = ownedBy(references.bindingsByOwnerUid, profile.metadata).filter(
      (binding) => getControllerOf(binding)?.uid === profile.metadata.uid,
    );
    const surplus = new Map(owned.map((binding) => [binding.metadata.name, binding]));
    const writes: (() => Promise<unknown>)[] = [];
    const unpublished: Unpublished[] = [];
    const bound: BoundTarget[] = [];
    for (const target of selected) {
      const name = bindingName(profile, target);
      const binding = surplus.get(name);
      surplus.delete(name);
      const isBound = jsonEqual(binding?.spec, buildBindingSpec(profile, target));
      const isMarked = binding?.metadata.annotations?.[revisionAnnotation] !== undefined;
      if (!isBound || isMarked !== !!profile.spec.rollout) writes.push(() => bind(profile, target));
      bound.push({ target, binding: isBound ? binding : undefined });
      const readiness = isBound ? readReadiness(binding) : undefined;
      if (readiness?.state !== "Ready") unpublished.push({ target, readiness });
    }
    for (const binding of surplus.values()) writes.push(() => registry.remove(releaseBindings, binding));
    const failures = await inBatches(writes, signal);
    const problem =
      failures.length > 0
        ? { reason: "BindingFailed", message: joinFirst(failures) }
        : references.find(releases, profile, profile.spec.releaseRef).problem;
    status.mark(problem ? retrying(problem) : ready("each selected Target has its ReleaseBinding"));
    status.setConditions(publishedCondition(selected, unpublished));
    status.setFields({ matchedTargets: selected.length, readyTargets: selected.length - unpublished.length });
    const result = await advanceRollout(context, references, profile, bound, { signal, status });
    await status.flush();
    await pause(selected.length, signal);
    // A binding that changed meanwhile was not removed, so a reconcile that writes is followed by another.
    return writes.length > 0 ? { maxBackoffMs: 30_000 } : result;
  };

  const usersOf = (release: Release): Profile[] => references.profilesByRelease.get(keyOf(release));
  const ownerOf = (binding: KubeObject): Profile[] => {
    const owner = getControllerOf(binding);
    return owner?.kind === "Profile" ? references.named(profiles, binding, owner) : [];
  };
  return controllerFor(context, profiles, { concurrency: 64, perNamespace: 16 })
    .watches(
      targets,
      (target) => target && (target.metadata.labels ?? {}),
      (target) => references.profilesSelecting(target),
    )
    .watches(referenceGrants, generationKey, (grant) =>
      references.profilesIn(grantedProfileNamespaces(grant)),
    )
    .watches(releases, (release) => [generationKey(release), release?.status?.componentVersion], usersOf)
    .watches(componentVersions, generationKey, (version) =>
      references.releasesByVersion.get(keyOf(version)).flatMap(usersOf),
    )
    .watches(
      releaseBindings,
      (binding) => [
        generationKey(binding),
        binding?.status,
        binding?.metadata.ownerReferences,
        binding?.metadata.annotations?.[revisionAnnotation],
      ],
      ownerOf,
    )
    .start(reconcile);
}

// This file follows references between release objects: forwards with a check of grants, backwards by index.
import type { Found, Problem } from "../../lib/errors/reason-error.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";
import { getControllerOf, type KubeObject } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import { selects } from "../../registry/generic/selectors/label-selector.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import type { Reference } from "../../registry/release/fields.ts";
import { findNewest, followedRefOf, versionRefOf } from "../../registry/release/follow.ts";
import { type Profile, profiles } from "../../registry/release/profile.ts";
import type { BoundRegistry } from "../../registry/release/pull-secrets.ts";
import { isGranted, type ReferenceGrant, referenceGrants } from "../../registry/release/reference-grant.ts";
import { type ChartRegistry, registries } from "../../registry/release/registry.ts";
import { type RegistryBinding, registryBindings } from "../../registry/release/registry-binding.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import { type ReleaseBinding, releaseBindings } from "../../registry/release/release-binding.ts";
import { type RenderTask, renderTasks } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import { verificationProblem } from "../../registry/release/verification.ts";
import type { Stoppable } from "../runtime/context.ts";
import { keyOf, ObjectIndex } from "../runtime/object-index.ts";

/** This annotation of a release task names the namespace of its ComponentVersion. */
export const sourceAnnotation = "chandler.dev/component-version-namespace";

export function namespaceOf({ metadata }: KubeObject): string {
  return metadata.namespace ?? "";
}

/** Returns the index key of all references that enter the object's namespace from another. */
export function intoNamespaceOf(object: KubeObject): string {
  return objectKey(namespaceOf(object), "");
}

function referenceKeys(from: KubeObject, ref: Reference | undefined): string[] {
  if (!ref) return [];
  const namespace = ref.namespace || namespaceOf(from);
  return [
    objectKey(namespace, ref.name),
    ...(namespace === namespaceOf(from) ? [] : [objectKey(namespace, "")]),
  ];
}

export function grantedProfileNamespaces({ spec }: ReferenceGrant): string[] {
  return spec.from.filter(({ kind }) => kind === "Profile").map(({ namespace }) => namespace);
}

function ownerKeys(object: KubeObject): string[] {
  return (object.metadata.ownerReferences ?? []).map(({ uid }) => uid);
}

/** References must be created before the controllers, whose listeners need the indexes to be up to date. */
export class References implements Stoppable {
  readonly versionsByComponent: ObjectIndex<ComponentVersion>;
  readonly versionsByOwnerUid: ObjectIndex<ComponentVersion>;
  readonly releasesByVersion: ObjectIndex<Release>;
  readonly releasesByHistory: ObjectIndex<Release>;
  readonly releasesByFollowed: ObjectIndex<Release>;
  readonly bindingsByRelease: ObjectIndex<ReleaseBinding>;
  readonly bindingsByTarget: ObjectIndex<ReleaseBinding>;
  readonly bindingsByOwnerUid: ObjectIndex<ReleaseBinding>;
  readonly profilesByRelease: ObjectIndex<Profile>;
  readonly targetsByRegistry: ObjectIndex<Target>;
  readonly registryBindingsByTarget: ObjectIndex<RegistryBinding>;
  readonly registryBindingsByRegistry: ObjectIndex<RegistryBinding>;
  readonly tasksByOwnerUid: ObjectIndex<RenderTask>;
  readonly tasksBySourceNamespace: ObjectIndex<RenderTask>;
  readonly grantsByGrantee: ObjectIndex<ReferenceGrant>;
  readonly #registry: Registry;

  constructor(registry: Registry) {
    this.#registry = registry;
    const byReference = <T extends KubeObject>(
      kind: StoredKind<T>,
      refOf: (object: T) => Reference | undefined,
    ): ObjectIndex<T> => new ObjectIndex(registry, kind, (object) => referenceKeys(object, refOf(object)));

    this.versionsByComponent = byReference(componentVersions, ({ spec }) => spec.componentRef);
    this.versionsByOwnerUid = new ObjectIndex(registry, componentVersions, ownerKeys);
    this.releasesByVersion = byReference(releases, versionRefOf);
    this.releasesByHistory = new ObjectIndex(registry, releases, (release) =>
      (release.status?.history ?? []).map((used) =>
        objectKey(used.namespace ?? namespaceOf(release), used.componentVersion),
      ),
    );
    this.releasesByFollowed = byReference(releases, followedRefOf);
    this.bindingsByRelease = byReference(releaseBindings, ({ spec }) => spec.releaseRef);
    this.bindingsByTarget = byReference(releaseBindings, ({ spec }) => spec.targetRef);
    this.bindingsByOwnerUid = new ObjectIndex(registry, releaseBindings, ownerKeys);
    this.profilesByRelease = byReference(profiles, ({ spec }) => spec.releaseRef);
    this.targetsByRegistry = byReference(targets, ({ spec }) => spec.renderRegistryRef);
    this.registryBindingsByTarget = byReference(registryBindings, ({ spec }) => spec.targetRef);
    this.registryBindingsByRegistry = byReference(registryBindings, ({ spec }) => spec.registryRef);
    this.tasksByOwnerUid = new ObjectIndex(registry, renderTasks, ownerKeys);
    this.tasksBySourceNamespace = new ObjectIndex(registry, renderTasks, ({ metadata }) => {
      const source = metadata.annotations?.[sourceAnnotation];
      return source ? [source] : [];
    });
    this.grantsByGrantee = new ObjectIndex(registry, referenceGrants, ({ spec }) =>
      spec.from.map(({ namespace }) => namespace),
    );
  }

  stop(): void {
    for (const member of Object.values(this)) if (member instanceof ObjectIndex) member.stop();
  }

  /** Returns the object that a reference names, granted or not, as a list of at most one. */
  named<T extends KubeObject>(kind: StoredKind<T>, from: KubeObject, ref: Reference | undefined): T[] {
    const object = ref && this.#registry.get(kind, ref.namespace || namespaceOf(from), ref.name);
    return object ? [object] : [];
  }

  /** The grant is checked first, so that nobody learns what another namespace holds. */
  find<T extends KubeObject>(kind: StoredKind<T>, from: KubeObject, ref: Reference): Found<T> {
    const namespace = ref.namespace || namespaceOf(from);
    const problem = this.#checkGrant(from, kind.kind, namespace);
    if (problem) return { problem };
    const [object] = this.named(kind, from, ref);
    const message = `the ${kind.kind} ${ref.name} does not exist in the namespace ${namespace}; create it`;
    return object ? { object } : { problem: { reason: "NotFound", message } };
  }

  #checkGrant(from: KubeObject, kind: string, namespace: string): Problem | undefined {
    const grantee = { kind: from.kind, namespace: namespaceOf(from) };
    if (isGranted(this.#registry, grantee, { kind, namespace })) return undefined;
    const message = `no ReferenceGrant in the namespace ${namespace} lets a ${from.kind} of ${grantee.namespace} refer to a ${kind}; create one there`;
    return { reason: "NotGranted", message };
  }

  /** Returns the version that a Release should have now. */
  chooseVersion(release: Release): Found<ComponentVersion> {
    const { follow, suspend } = release.spec;
    const current = versionRefOf(release);
    const followed = followedRefOf(release);
    if (!followed || suspend) {
      if (current) return this.find(componentVersions, release, current);
      const message = "spec.suspend was set before a version was chosen; clear it";
      return { problem: { reason: "NotFound", message } };
    }
    const { name, namespace } = followed;
    const problem = this.#checkGrant(release, componentVersions.kind, namespace);
    if (problem) return { problem };
    const versions = this.versionsByComponent.get(objectKey(namespace, name));
    const object = findNewest(versions, release);
    const unverified = object ? undefined : versions.map(verificationProblem).find(Boolean);
    if (unverified) return { problem: unverified };
    const message = `none of the ${versions.length} ComponentVersions of ${name} in the namespace ${namespace} matches ${follow?.semver ?? "*"}; add one, or change spec.follow`;
    return object ? { object } : { problem: { reason: "NotFound", message } };
  }

  /** Returns the version that a Release's status names, or chooses one while that status is stale. */
  versionOf(release: Release): Found<ComponentVersion> {
    const isSettled = release.status?.observedGeneration === release.metadata.generation;
    const current = isSettled && versionRefOf(release);
    return current ? this.find(componentVersions, release, current) : this.chooseVersion(release);
  }

  versionsNamedBy(release: Release): ComponentVersion[] {
    return this.named(componentVersions, release, versionRefOf(release));
  }

  /** A Release without a grant is no user, or any namespace could block a deletion. */
  usersOfVersion(version: ComponentVersion): Release[] {
    return this.releasesByVersion
      .get(keyOf(version))
      .filter((release) => this.find(componentVersions, release, versionRefOf(release) as Reference).object);
  }

  /** Reports whether a Release uses the version, or could go back to it. */
  isVersionNeeded(version: ComponentVersion): boolean {
    const key = keyOf(version);
    return [...this.releasesByVersion.get(key), ...this.releasesByHistory.get(key)].some(
      (release) => this.find(componentVersions, release, version.metadata).object,
    );
  }

  renderRegistryOf(target: Target): Found<ChartRegistry> {
    return this.find(registries, target, target.spec.renderRegistryRef);
  }

  targetsPushingTo(registry: ChartRegistry): Target[] {
    return this.targetsByRegistry
      .get(keyOf(registry))
      .filter(
        (target) => namespaceOf(target) === namespaceOf(registry) || this.renderRegistryOf(target).object,
      );
  }

  /** Returns the Registries with keepCharts that Targets of the namespace may push to. */
  registriesPrunedIn(namespace: string): ChartRegistry[] {
    const namespaces = new Set([namespace, ...this.grantsByGrantee.get(namespace).map(namespaceOf)]);
    return [...namespaces]
      .flatMap((other) => this.#registry.list(registries, other))
      .filter(({ spec }) => spec.keepCharts);
  }

  /** A binding that a Profile made may also use the grant to that Profile. */
  targetOf(binding: ReleaseBinding): Found<Target> {
    const own = this.find(targets, binding, binding.spec.targetRef);
    const profile = own.problem?.reason === "NotGranted" && this.profileOf(binding);
    if (!profile) return own;
    return this.find(targets, profile, binding.spec.targetRef);
  }

  profileOf(binding: ReleaseBinding): Profile | undefined {
    const owner = getControllerOf(binding);
    const profile = owner && this.#registry.get(profiles, namespaceOf(binding), owner.name);
    return profile?.metadata.uid === owner?.uid ? profile : undefined;
  }

  bindingsOf(target: Target): ReleaseBinding[] {
    return this.bindingsByTarget
      .get(keyOf(target))
      .filter((binding) => !binding.metadata.deletionTimestamp && this.targetOf(binding).object);
  }

  /** Returns the Profiles that select the Target, whether or not they are granted it. */
  profilesSelecting(target: Target): Profile[] {
    const grants = this.#registry.list(referenceGrants, namespaceOf(target));
    return this.profilesIn([namespaceOf(target), ...grants.flatMap(grantedProfileNamespaces)]).filter(
      ({ spec }) => selects(spec.targetSelector, target.metadata.labels),
    );
  }

  profilesIn(namespaces: string[]): Profile[] {
    return [...new Set(namespaces)].flatMap((namespace) => this.#registry.list(profiles, namespace));
  }

  /** Returns the Registries that are bound to the Target with this key. */
  boundRegistries(targetKey: string): BoundRegistry[] {
    return this.registryBindingsByTarget.get(targetKey).map((binding) => ({
      binding: binding.metadata.name,
      name: binding.spec.registryRef.name,
      registry: this.named(registries, binding, binding.spec.registryRef)[0],
    }));
  }

  tasksOf({ metadata }: Target): RenderTask[] {
    return ownedBy(this.tasksByOwnerUid, metadata);
  }
}

/** An ownerReference counts only within one namespace. */
export function ownedBy<T extends KubeObject>(index: ObjectIndex<T>, owner: KubeObject["metadata"]): T[] {
  return index.get(owner.uid ?? "").filter(({ metadata }) => metadata.namespace === owner.namespace);
}

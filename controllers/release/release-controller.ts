// These controllers choose each Release's version, and keep both kinds from deletion while they are used.
import { jsonEqual } from "../../lib/json/deep.ts";
import { now } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { uniqueNameOf } from "../../registry/release/conflicts.ts";
import { versionRefOf } from "../../registry/release/follow.ts";
import { profiles } from "../../registry/release/profile.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { maxHistory, type Release, releases } from "../../registry/release/release.ts";
import { releaseBindings } from "../../registry/release/release-binding.ts";
import { verificationProblem } from "../../registry/release/verification.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type ReconcileContext } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { falseCondition, ready, retrying, trueCondition } from "../runtime/readiness.ts";
import { intoNamespaceOf, namespaceOf, type References } from "./references.ts";

const versionFinalizerName = "chandler.dev/componentversion-ref";
const resolvedType = "ComponentVersionResolved";

/** The key changes whenever a version's content or its verification does. */
export function versionKey(version: ComponentVersion | undefined): unknown {
  return version && [generationKey(version), verificationProblem(version)];
}

/** Returns the Release's history with the version at its head. */
function recordUse(release: Release, version: ComponentVersion): NonNullable<Release["status"]>["history"] {
  const { name, namespace } = version.metadata;
  const used = {
    componentVersion: name,
    namespace: namespace === release.metadata.namespace ? undefined : namespace,
    version: version.spec.tag,
  };
  const history = release.status?.history ?? [];
  const others = history.filter((other) => !jsonEqual(other, { ...used, time: other.time }));
  if (history[0] !== others[0]) return history;
  return [{ ...used, time: now() }, ...others].slice(0, maxHistory);
}

export function startReleaseAndVersionControllers(context: Context, references: References): Stoppable[] {
  const versions = controllerFor(context, componentVersions, { concurrency: 64 });
  const versionFinalizer = new UseFinalizer(context, versions, componentVersions, versionFinalizerName);
  versions
    .watches(componentVersions, versionKey, (version) => [version])
    .watches(
      releases,
      (release) => release && versionRefOf(release),
      (release) => references.versionsNamedBy(release),
    )
    .watches(referenceGrants, generationKey, (grant) =>
      references.releasesByVersion
        .get(intoNamespaceOf(grant))
        .flatMap((release) => references.versionsNamedBy(release)),
    )
    .start(async (version, { status }) => {
      const waiting = await versionFinalizer.update(version, references.usersOfVersion(version), "releases");
      const problem = verificationProblem(version);
      status.mark(waiting ?? (problem ? retrying(problem) : ready("it can be released")));
    });

  async function reconcile(release: Release, { status }: ReconcileContext<Release>): Promise<void> {
    const users = [
      ...references.bindingsByRelease.get(keyOf(release)),
      ...references.profilesByRelease.get(keyOf(release)),
    ];
    const waiting = await finalizer.update(release, users, "releasebindings and profiles");
    const { object: version, problem } = references.chooseVersion(release);
    const isHeld = release.spec.follow && release.spec.suspend;
    if (problem) {
      status.mark(waiting ?? retrying(problem)).setConditions(falseCondition(resolvedType, problem));
      status.setFields({
        componentVersion: isHeld ? release.status?.componentVersion : undefined,
        effectiveUniqueName: release.spec.uniqueName || undefined,
      });
      return;
    }
    // The finalizer comes first, because a client that sees Resolved may rely on it.
    if (release.spec.componentVersionRef) await versionFinalizer.update(version, [release], "releases");
    const { name } = version.metadata;
    const message = `it uses the ComponentVersion ${name}${isHeld ? ", and spec.suspend holds it there" : ""}`;
    const unverified = verificationProblem(version);
    status.mark(waiting ?? (unverified ? retrying(unverified) : ready(message)));
    status.setConditions(
      unverified
        ? falseCondition(resolvedType, unverified)
        : trueCondition(resolvedType, "Resolved", message),
    );
    status.setFields({
      componentVersion: name,
      effectiveUniqueName: uniqueNameOf(release, version),
      history: recordUse(release, version),
    });
  }

  const controller = controllerFor(context, releases, { concurrency: 64 });
  const finalizer = new UseFinalizer(context, controller, releases, "chandler.dev/release-ref");
  controller
    .watches(componentVersions, versionKey, (version) => [
      ...references.releasesByVersion.get(keyOf(version)),
      ...references.releasesByFollowed.get(objectKey(namespaceOf(version), version.spec.componentRef.name)),
    ])
    .watches(referenceGrants, generationKey, (grant) => [
      ...references.releasesByVersion.get(intoNamespaceOf(grant)),
      ...references.releasesByFollowed.get(intoNamespaceOf(grant)),
    ])
    .watches(releaseBindings, generationKey, (user) => references.named(releases, user, user.spec.releaseRef))
    .watches(profiles, generationKey, (user) => references.named(releases, user, user.spec.releaseRef))
    .start(reconcile);
  return [versions, controller];
}

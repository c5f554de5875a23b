// ComponentVersions and Releases: which version each Release has, and that neither goes while it is used.

import { objectKey } from "../../registry/generic/reads/item.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { profiles } from "../../registry/release/profile.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import { releaseBindings } from "../../registry/release/release-binding.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type ReconcileContext } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { falseCondition, ready, retrying, trueCondition } from "../runtime/readiness.ts";
import { intoNamespaceOf, type Links, namespaceOf } from "./links.ts";

const resolvedType = "ComponentVersionResolved";

export function uniqueNameOf({ spec }: Release, version: ComponentVersion): string {
  return spec.uniqueName || version.spec.componentRef.name;
}

export function startReleaseAndVersionControllers(context: Context, links: Links): Stoppable[] {
  const versions = controllerFor(context, componentVersions, { concurrency: 64 });
  const versionFinalizer = new UseFinalizer(
    context,
    versions,
    componentVersions,
    "chandler.dev/componentversion-ref",
  );
  versions
    .watches(
      releases,
      (release) => [release?.spec.componentVersionRef, release?.status?.componentVersion],
      (release) => links.versionsNamedBy(release),
    )
    .watches(referenceGrants, generationKey, (grant) =>
      links.releasesByVersion
        .get(intoNamespaceOf(grant))
        .flatMap((release) => links.versionsNamedBy(release)),
    )
    .start(async (version, { status }) => {
      const waiting = await versionFinalizer.update(version, links.usersOfVersion(version), "releases");
      status.mark(waiting ?? ready("it can be released"));
    });

  async function reconcile(release: Release, { status }: ReconcileContext<Release>): Promise<void> {
    const users = [
      ...links.bindingsByRelease.get(keyOf(release)),
      ...links.profilesByRelease.get(keyOf(release)),
    ];
    const waiting = await finalizer.update(release, users, "releasebindings and profiles");
    const { object: version, problem } = links.chooseVersion(release);
    if (problem) {
      const isHeld = release.spec.follow && release.spec.suspend;
      status.mark(waiting ?? retrying(problem)).setConditions(falseCondition(resolvedType, problem));
      status.setFields({
        componentVersion: isHeld ? release.status?.componentVersion : undefined,
        effectiveUniqueName: release.spec.uniqueName || undefined,
      });
      return;
    }
    // Whoever sees Resolved may rely on the protection.
    if (release.spec.componentVersionRef) await versionFinalizer.update(version, [release], "releases");
    const { name } = version.metadata;
    const message = `it uses the ComponentVersion ${name}${release.spec.follow && release.spec.suspend ? ", and spec.suspend holds it there" : ""}`;
    status.mark(waiting ?? ready(message)).setConditions(trueCondition(resolvedType, "Resolved", message));
    status.setFields({
      componentVersion: name,
      effectiveUniqueName: uniqueNameOf(release, version),
    });
  }

  const controller = controllerFor(context, releases, { concurrency: 64 });
  const finalizer = new UseFinalizer(context, controller, releases, "chandler.dev/release-ref");
  controller
    .watches(componentVersions, generationKey, (version) => [
      ...links.releasesByVersion.get(keyOf(version)),
      ...links.releasesByFollowed.get(objectKey(namespaceOf(version), version.spec.componentRef.name)),
    ])
    .watches(referenceGrants, generationKey, (grant) => links.releasesByVersion.get(intoNamespaceOf(grant)))
    .watches(releaseBindings, generationKey, (user) => links.named(releases, user, user.spec.releaseRef))
    .watches(profiles, generationKey, (user) => links.named(releases, user, user.spec.releaseRef))
    .start(reconcile);
  return [versions, controller];
}

// ComponentVersions and Releases: which version each Release has, and that neither goes while it is used.
import { objectKey } from "../../registry/generic/reads/item.ts";
import { type ComponentVersion, componentVersions } from "../../registry/release/component-version.ts";
import { profiles } from "../../registry/release/profile.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type Release, releases } from "../../registry/release/release.ts";
import { releaseBindings } from "../../registry/release/release-binding.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, generationKey } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { ready, StatusWriter } from "../runtime/status.ts";
import { fails, holds, waitingFor } from "./conditions.ts";
import { intoNamespaceOf, type Links, namespaceOf } from "./links.ts";

const resolvedType = "ComponentVersionResolved";

export function uniqueNameOf({ spec }: Release, version: ComponentVersion): string {
  return spec.uniqueName || version.spec.componentRef.name;
}

export function startReleaseAndVersionControllers(context: Context, links: Links): Stoppable[] {
  const versions: Controller<ComponentVersion> = new Controller(context, {
    kind: componentVersions,
    concurrency: 64,
    async reconcile(version) {
      const waiting = await versionFinalizer.update(version, links.usersOfVersion(version), "releases");
      await new StatusWriter(context, componentVersions, version).write(
        waiting ?? ready("it can be released"),
      );
      return undefined;
    },
  });
  const versionFinalizer = new UseFinalizer(
    context,
    versions,
    componentVersions,
    "chandler.dev/componentversion-ref",
  );
  versions.watches(
    releases,
    (release) => [release?.spec.componentVersionRef, release?.status?.componentVersion],
    (release) => links.versionsNamedBy(release),
  );
  versions.watches(referenceGrants, generationKey, (grant) =>
    links.releasesByVersion.get(intoNamespaceOf(grant)).flatMap((release) => links.versionsNamedBy(release)),
  );

  async function reconcile(release: Release): Promise<undefined> {
    const users = [
      ...links.bindingsByRelease.get(keyOf(release)),
      ...links.profilesByRelease.get(keyOf(release)),
    ];
    const waiting = await finalizer.update(release, users, "releasebindings and profiles");
    const status = new StatusWriter(context, releases, release);
    const { object: version, problem } = links.chooseVersion(release);
    if (problem) {
      const isHeld = release.spec.follow && release.spec.suspend;
      await status.write([fails(resolvedType, problem), ...(waiting ?? waitingFor(problem))], {
        componentVersion: isHeld ? release.status?.componentVersion : undefined,
        effectiveUniqueName: release.spec.uniqueName || undefined,
      });
      return;
    }
    // Whoever sees Resolved may rely on the protection.
    if (release.spec.componentVersionRef) await versionFinalizer.update(version, [release], "releases");
    const { name } = version.metadata;
    const message = `it uses the ComponentVersion ${name}${release.spec.follow && release.spec.suspend ? ", and spec.suspend holds it there" : ""}`;
    await status.write([holds(resolvedType, "Resolved", message), ...(waiting ?? ready(message))], {
      componentVersion: name,
      effectiveUniqueName: uniqueNameOf(release, version),
    });
  }

  const controller: Controller<Release> = new Controller(context, {
    kind: releases,
    concurrency: 64,
    reconcile,
  });
  const finalizer = new UseFinalizer(context, controller, releases, "chandler.dev/release-ref");
  controller.watches(componentVersions, generationKey, (version) => [
    ...links.releasesByVersion.get(keyOf(version)),
    ...links.releasesByFollowed.get(objectKey(namespaceOf(version), version.spec.componentRef.name)),
  ]);
  controller.watches(referenceGrants, generationKey, (grant) =>
    links.releasesByVersion.get(intoNamespaceOf(grant)),
  );
  controller.watches(releaseBindings, generationKey, (user) =>
    links.named(releases, user, user.spec.releaseRef),
  );
  controller.watches(profiles, generationKey, (user) => links.named(releases, user, user.spec.releaseRef));
  return [versions, controller];
}

import { componentVersions } from "../../registry/release/component-version.ts";
import { releaseGroupName } from "../../registry/release/fields.ts";
import { profiles } from "../../registry/release/profile.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { registries } from "../../registry/release/registry.ts";
import { registryBindings } from "../../registry/release/registry-binding.ts";
import { releases } from "../../registry/release/release.ts";
import { releaseBindings } from "../../registry/release/release-binding.ts";
import { targets } from "../../registry/release/target.ts";
import type { Draft, Origin } from "./draft.ts";

const group = "solar.opendefense.cloud";
const noArtifacts = "Chandler never deletes a pushed chart, so it keeps no record of them; remove it";

export const solar: Origin = {
  group,
  versions: ["v1alpha1"],
  kinds: {
    ComponentVersion: { to: componentVersions, adapt: (draft) => checkVerbatim(draft, "spec.resources") },
    Release: { to: releases, adapt: adaptRelease },
    ReleaseBinding: { to: releaseBindings },
    Profile: { to: profiles },
    Target: { to: targets },
    Registry: { to: registries, adapt: adaptRegistry },
    RegistryBinding: { to: registryBindings },
    ReferenceGrant: { to: referenceGrants, adapt: adaptGrant },
    RenderTask: "a Target makes its own; remove it",
    Component: "a ComponentVersion needs none here; remove it",
    RenderArtifact: noArtifacts,
    RenderBinding: noArtifacts,
  },
};

function checkVerbatim(draft: Draft, path: string): void {
  if (JSON.stringify(draft.at(path) ?? "").includes("{{"))
    draft.warn(`${path} holds {{ }}, which SolAr evaluates on the target; Chandler passes it on as text`);
}

function adaptRelease(draft: Draft): void {
  draft.drop("spec.failedJobTTL", "rendering needs no Job", "note");
  checkVerbatim(draft, "spec.values");
}

function adaptRegistry(draft: Draft): void {
  for (const field of ["scanInterval", "webhookPath"])
    draft.drop(`spec.${field}`, "registries are not scanned; find versions with a ComponentFeed");
  delete draft.objectAt("spec").flavor;
}

function adaptGrant(draft: Draft): void {
  for (const side of [...draft.objectsAt("spec.from"), ...draft.objectsAt("spec.to")])
    if (side.group === group) side.group = releaseGroupName;
}

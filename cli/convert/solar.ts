import { repositories } from "../../registry/discovery/repository.ts";
import { componentFeeds } from "../../registry/release/component-feed.ts";
import { componentVersions } from "../../registry/release/component-version.ts";
import { releaseGroupName } from "../../registry/release/fields.ts";
import { profiles } from "../../registry/release/profile.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { registries } from "../../registry/release/registry.ts";
import { registryBindings } from "../../registry/release/registry-binding.ts";
import { releases } from "../../registry/release/release.ts";
import { releaseBindings } from "../../registry/release/release-binding.ts";
import { scanDefaults } from "../../registry/release/scan-fields.ts";
import { targets } from "../../registry/release/target.ts";
import type { Draft, Origin } from "./draft.ts";
import { moveTemplatedValues, warnOfTemplates } from "./solar-values.ts";

const group = "solar.opendefense.cloud";
const noArtifacts = "Chandler never deletes a pushed chart, so it keeps no record of them; remove it";

export const solar: Origin = {
  group,
  versions: ["v1alpha1"],
  kinds: {
    ComponentVersion: { to: componentVersions, adapt: (draft) => warnOfTemplates(draft, "spec.resources") },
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

function adaptRelease(draft: Draft): void {
  draft.drop("spec.failedJobTTL", "rendering needs no Job", "note");
  moveTemplatedValues(draft);
  warnOfTemplates(draft, "spec.values");
}

function adaptRegistry(draft: Draft): void {
  const spec = draft.objectAt("spec");
  if (spec.scanInterval || spec.webhookPath) addFeed(draft);
  draft.drop(
    "spec.webhookPath",
    "Chandler takes no webhooks, so the ComponentFeed finds a version at its next scan",
  );
  delete spec.scanInterval;
  delete spec.flavor;
}

/** SolAr's scan takes every version of every component, and renders their values templates. */
function addFeed(draft: Draft): void {
  const { name, namespace } = draft.objectAt("metadata");
  const { hostname, plainHTTP, scanInterval } = draft.objectAt("spec");
  const interval = scanInterval || scanDefaults.interval;
  const secret = draft.at("spec.solarSecretRef.name");
  draft.add(
    repositories,
    { name, namespace },
    {
      repositorySpec: { type: "OCIRegistry", baseUrl: `${plainHTTP ? "http://" : ""}${String(hostname)}` },
      interval,
      ocmConfig: secret ? [{ kind: "Secret", name: secret }] : undefined,
    },
  );
  draft.add(
    componentFeeds,
    { name, namespace },
    {
      scan: { repositoryRef: { name }, components: ["*"], semver: ">=0.0.0-0", interval },
      valuesTemplates: "Render",
    },
  );
  draft.note(
    "a Repository and a ComponentFeed of this name now do its scanning; for components below a path of the registry, set the Repository's subPath",
  );
  if (secret)
    draft.note("the Repository needs the Secret in spec.solarSecretRef to be of the type dockerconfigjson");
}

function adaptGrant(draft: Draft): void {
  for (const side of [...draft.objectsAt("spec.from"), ...draft.objectsAt("spec.to")])
    if (side.group === group) side.group = releaseGroupName;
}

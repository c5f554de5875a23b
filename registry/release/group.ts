import type { Group } from "../generic/kind.ts";
import { componentFeeds } from "./component-feed.ts";
import { componentVersions } from "./component-version.ts";
import { releaseGroupName } from "./fields.ts";
import { profiles } from "./profile.ts";
import { referenceGrants } from "./reference-grant.ts";
import { registries } from "./registry.ts";
import { registryBindings } from "./registry-binding.ts";
import { releases } from "./release.ts";
import { releaseBindings } from "./release-binding.ts";
import { releasePlans } from "./release-plan.ts";
import { renderTasks } from "./render-task.ts";
import { targets } from "./target.ts";
import { targetReleases } from "./target-release.ts";
import { targetReport } from "./target-report.ts";

export const createGroup = (): Group => ({
  name: releaseGroupName,
  kinds: [
    componentFeeds,
    componentVersions,
    releases,
    releaseBindings,
    profiles,
    targets,
    registries,
    registryBindings,
    referenceGrants,
    renderTasks,
    targetReleases,
    releasePlans,
  ],
  subresources: [],
  actions: [targetReport],
});

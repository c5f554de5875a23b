// The stories of object deployments share one control plane, which is slow to start.
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs } from "../support/environment.ts";
import {
  configMap,
  deployments,
  pathOf,
  probed,
  rollout,
  rolloutTools,
  workload,
} from "../support/rollouts.ts";

import { deletionStories } from "./stories/deletion.ts";
import { driftStories } from "./stories/drift.ts";
import { mergingStories } from "./stories/merging.ts";
import { phaseStories } from "./stories/phases.ts";
import { replacingStories } from "./stories/replacing.ts";
import { stuckStories } from "./stories/stuck.ts";
import { updateStories } from "./stories/updates.ts";

t.test("rollouts on a real control plane", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const chandler = await startChandler({ cluster, flags: ["--groups", "objectdeployment"] });
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));
  await cluster.startControllerManager();
  const world = { cluster, api: cluster.api, kubectl: cluster.kubectl, ...rolloutTools(cluster.api) };
  const { api, apply, deploy, reason, exists, run } = world;

  // The shortest deadline is a minute, so this rollout fails while the other stories run.
  const [kept, dropped, failing] = [
    configMap("late-kept"),
    configMap("late-dropped"),
    workload("Deployment", "late"),
  ];
  await deploy("late", rollout({ config: [kept, dropped] }));
  await apply("late", rollout({ config: [kept], deploy: [failing] }, probed), { progressDeadlineMinutes: 1 });

  await t.test("phases", (t) => phaseStories(t, world));
  await t.test("updates", (t) => updateStories(t, world));
  await t.test("drift and collisions", (t) => driftStories(t, world));
  await t.test("deletion", (t) => deletionStories(t, world));
  await t.test("immutable fields", (t) => replacingStories(t, world));
  await t.test("unions and repeated keys", (t) => mergingStories(t, world));

  await t.test(
    "a failed rollout leaves the old one available, passes its deadline, and recovers",
    async (t) => {
      await reason(
        `${deployments}/late`,
        "Progressing",
        "ProgressDeadlineExceeded",
        /Deployment default\/late/,
      );
      const late = await api.get(`${deployments}/late`);
      t.same(
        ["Available", "Ready", "Stalled"].map((type) => conditionOf(late, type).status),
        ["True", "False", "True"],
      );
      t.equal(await exists(dropped), true);
      await run(failing);
      t.equal(conditionOf(await api.ready(`${deployments}/late`), "Stalled"), undefined);
      await api.gone(pathOf(dropped));
    },
  );

  // These stories start the real workload controllers, which would overwrite the statuses that the others write.
  await t.test("stuck workloads", (t) => stuckStories(t, world));
});

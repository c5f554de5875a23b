import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { startAuthRegistry } from "../support/auth-registry.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, scratch } from "../support/environment.ts";
import { pruningStories, quietStories } from "./pruning-stories.ts";
import { tenancyStories } from "./tenancy-stories.ts";
import { startWorld, tellStories, tellTogether } from "./worlds.ts";

t.test("aggregated", needs({ tools: [...clusterTools, "crane", "helm", "docker-registry"] }), async (t) => {
  const [cluster, closed] = await Promise.all([
    startCluster({ controllerManager: false }),
    startAuthRegistry({ mode: "password" }),
  ]);
  t.teardown(() => Promise.all([cluster.stop(), closed.stop()]));
  const serverLogin = join(scratch(), "config.json");
  writeFileSync(serverLogin, closed.dockerConfig);
  const world = await startWorld(t, {
    cluster,
    flags: ["--plain-http", "127.0.0.1", "--registry-auth", serverLogin],
  });
  await cluster.startControllerManager();
  await tellTogether(t, world, quietStories);
  await tellStories(t, world, { ...tenancyStories(closed), ...pruningStories(closed) });
});

import t from "tap";
import { needs } from "../support/environment.ts";
import { planStories } from "./plan-stories.ts";
import { rolloutStories } from "./rollout-stories.ts";
import { startWorld, tellTogether } from "./worlds.ts";

t.test("rollouts", needs({ tools: ["crane", "helm", "kubectl"] }), async (t) => {
  const world = await startWorld(t);
  await tellTogether(t, world, { ...rolloutStories, ...planStories });
  t.notMatch(world.chandler.process.stderr, "reconciling failed");
});

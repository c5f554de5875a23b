import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { privateTls } from "../support/auth-registry.ts";
import { needs, scratch } from "../support/environment.ts";
import { conflictStories } from "./binding-stories.ts";
import { feedStories } from "./feed-stories.ts";
import { handoverStories } from "./handover-stories.ts";
import { standaloneStories } from "./standalone-stories.ts";
import { valuesStories } from "./values-stories.ts";
import { startWorld, tellStories } from "./worlds.ts";

t.test("standalone", needs({ tools: ["crane", "helm", "kubectl"] }), async (t) => {
  const caFile = join(scratch(), "ca.pem");
  writeFileSync(caFile, privateTls().ca);
  await tellStories(t, await startWorld(t, { flags: ["--examples", "--registry-ca", caFile] }), {
    ...standaloneStories,
    ...handoverStories,
    ...valuesStories,
    ...feedStories,
    ...conflictStories,
  });
});

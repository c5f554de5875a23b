import { readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import t from "tap";
import { startChandler } from "../support/chandler.ts";
import { needs, projectRoot, scratch, toolPath } from "../support/environment.ts";
import { run } from "../support/processes.ts";

t.test(
  "each recipe in docs/guides/catalogs.md prints what it shows",
  needs({ tools: ["kubectl"] }),
  async (t) => {
    const server = await startChandler({ flags: ["--examples", "--groups", "catalog"] });
    t.teardown(() => server.stop());
    const env = {
      PATH: dirname(toolPath("kubectl")) + delimiter + process.env.PATH,
      HOME: scratch(),
      KUBECONFIG: server.kubeconfig,
    };
    const page = readFileSync(join(projectRoot, "docs/guides/catalogs.md"), "utf8");
    const recipes = [...page.matchAll(/```console\n\$ (.*)\n([^`]*)\n```/g)];
    t.equal(recipes.length, page.split("\n$ ").length - 1, "every command is run");
    t.ok(recipes.length >= 4);
    for (const [, command, output] of recipes)
      t.equal((await run("sh", ["-c", command], { env })).replace(/ +$/gm, "").trim(), output, command);
  },
);

import { readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { startInProcess } from "../support/chandler.ts";
import { needs, projectRoot, scratch } from "../support/environment.ts";
import { run } from "../support/processes.ts";

const read = (file) => readFileSync(join(projectRoot, file), "utf8");

t.test("the example catalog embeds the example bundle as it is now", async (t) => {
  const packed = join(scratch(), "packed.json");
  await run(process.execPath, [join(projectRoot, "scripts/pack-example-bundles.js"), packed]);
  t.ok(
    readFileSync(packed, "utf8") === read("examples/catalog/lighthouse-bundles.json"),
    "else run scripts/pack-example-bundles.js",
  );
});

t.test(
  "the plan in the manual is answered with no cluster or network",
  needs({ tools: ["kubectl"] }),
  async (t) => {
    const { kubectl, stop } = await startInProcess({ examples: true });
    t.teardown(stop);
    const [, input] = /<<EOF\n([^]*?)^EOF/m.exec(read("docs/guides/plans.md"));
    const [{ status }] = parseYamlDocuments(await kubectl("create", "-o", "yaml", "-f", "-", { input }));
    t.strictSame([status.path, status.blockers], [[{ name: "lighthouse.v1.2.0", version: "1.2.0" }], []]);
    t.strictSame(status.permissions.gained, [
      { subject: "ServiceAccount default/lighthouse", apiGroup: "", resource: "events", verbs: ["create"] },
    ]);
  },
);

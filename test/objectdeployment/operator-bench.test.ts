// The benchmark of operator upgrades must notice what it claims to check.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import t from "tap";
import { findLostFields } from "../../bench/operators/live-objects.ts";
import { documentsIn } from "../support/catalogs.ts";
import { clusterTools } from "../support/cluster.ts";
import { needs, projectRoot, scratch } from "../support/environment.ts";
import { bundleFiles, operator, webhook } from "../support/extensions.ts";
import { run } from "../support/processes.ts";
import { widget } from "../support/rollouts.ts";

t.test("a lost or altered field is found at any depth, and an added one is not", async (t) => {
  const before = { spec: { kept: 1, lost: false, items: [{ altered: "a" }, 2] } };
  const after = { spec: { kept: 1, added: 1, items: [{ altered: "b" }] } };
  t.strictSame(findLostFields(before, after), [".spec.lost", ".spec.items[0].altered", ".spec.items[1]"]);
});

t.test(
  "dropping a field blocks only the package whose example uses it",
  needs({ tools: clusterTools }),
  async (t) => {
    const [pairs, results] = [scratch(), join(scratch(), "results.jsonl")];
    const text = { type: "string" };
    const schemas = { "1.9.0": { size: text, colour: text }, "1.10.0": { size: text } };
    for (const [name, spec] of Object.entries({ unused: { size: "s" }, used: { colour: "red" } })) {
      const group = `${name}.example.com`;
      // No example can be created unless the stand-in answers this webhook.
      const rules = [
        { apiGroups: [group], apiVersions: ["*"], operations: ["CREATE"], resources: ["widgets"] },
      ];
      for (const [version, properties] of Object.entries(schemas)) {
        const objects = operator(name, version, {
          crd: { type: "object", properties },
          annotations: { "alm-examples": JSON.stringify([widget(group, "sample", spec)]) },
          csv: {
            webhookdefinitions: [
              webhook(name, "ValidatingAdmissionWebhook", { rules, failurePolicy: "Fail" }),
            ],
          },
        });
        for (const [file, content] of Object.entries(bundleFiles(name, objects))) {
          const path = join(pairs, name, version, file);
          mkdirSync(dirname(path), { recursive: true });
          writeFileSync(path, content);
        }
      }
    }
    const main = join(projectRoot, "dist/bench/main.js");
    const report = await run(process.execPath, [main, "operators", "--pairs", pairs, "--results", results]);
    t.match(report, "| upgrade | 1 of 2 (50.0%) | 0 of 2 (0.0%) |");
    t.match(report, "Live objects: 3.");
    t.match(report, /\| used 1.9.0 to 1.10.0 \| upgrade \| UnsafeCRDChange: .*colour/);
    t.same(
      documentsIn(readFileSync(results, "utf8")).map(({ faults }) => faults),
      [[], []],
    );
  },
);

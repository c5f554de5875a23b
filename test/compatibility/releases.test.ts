// Holds this build to the record of each earlier release. scripts/record-release.js writes a record.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { chandlerBin } from "../support/chandler.ts";
import { needs, projectRoot } from "../support/environment.ts";
import { findBreakingChanges } from "./compare.ts";
import { parts } from "./surface.ts";

const fixtures = join(projectRoot, "test/fixtures");
const releases = readdirSync(fixtures).filter((name) => name.startsWith("release-"));
const readRecord = (release, part) =>
  JSON.parse(readFileSync(join(fixtures, release, `${part}.json`), "utf8"));

for (const [part, { read, tools }] of Object.entries(parts)) {
  await t.test(`${part}: this build only adds to earlier releases`, needs({ tools }), async (t) => {
    const surface = await read(chandlerBin);
    for (const release of releases)
      t.strictSame(findBreakingChanges(readRecord(release, part), surface), [], release);
  });
}

await t.test("the comparison", async (t) => {
  const record = Object.assign({}, ...Object.keys(parts).map((part) => readRecord("release-c63a21d", part)));
  const resource = "resource release.chandler.dev/v1alpha1/rendertasks";
  const spec = "field release/v1alpha1/RenderTask.spec";
  const priority = "field release/v1alpha1/Release.spec.priority";
  const flag = "command chandler plan --output";
  const plan = "plan conversion-webhook with openshift";
  const compareWith = (name, attributes) =>
    findBreakingChanges(record, { ...record, [name]: attributes && { ...record[name], ...attributes } });

  const breaks = [
    [resource, undefined, /is gone/],
    [`${resource}/status`, undefined, /is gone/],
    [resource, { namespaced: false }, /changed namespaced from true to false/],
    [
      resource,
      { verbs: record[resource].verbs.filter((verb) => verb !== "watch") },
      /lost "watch" from verbs/,
    ],
    [resource, { shortNames: undefined }, /lost "rtask"/],
    [resource, { columns: record[resource].columns.slice(0, -1) }, /lost "Chart: string, wide"/],
    [resource, { selectableFields: record[resource].selectableFields.slice(0, -1) }, /lost "spec.ownerName"/],
    [`${spec}.tag`, undefined, /is gone/],
    [`${spec}.tag`, { type: "integer" }, /changed type/],
    [`${spec}.tag`, { enum: ["latest"] }, /is now limited/],
    [`${spec}.type`, { enum: ["release"] }, /lost "bootstrap" from enum/],
    [`${spec}.plainHTTP`, { required: true }, /is now required/],
    [`${spec}.plainHTTP`, { default: true }, /changed default from unset to true/],
    [`${spec}.extra`, { type: "string", required: true }, /is new and required/],
    [priority, { default: 1 }, /changed default from 0 to 1/],
    ["command chandler migrate olm", undefined, /is gone/],
    ["command chandler plan argument 1", { required: true }, /is new and required/],
    [flag, { short: undefined }, /changed short/],
    [flag, { choices: ["text", "json"] }, /lost "yaml" from choices/],
    [plan, { "Deployment/manager": "sha256:0" }, /changed Deployment\/manager from "sha256:/],
    [plan, { "Secret/extra": "sha256:0" }, /changed Secret\/extra from unset/],
    [Object.keys(readRecord("release-c63a21d", "charts"))[0], { digest: "sha256:0" }, /changed digest/],
  ];
  for (const [name, attributes, message] of breaks)
    t.match(compareWith(name, attributes), { length: 1, 0: message }, `refuses: ${name} ${message.source}`);

  const additions = [
    ["resource release.chandler.dev/v1alpha1/extras", { kind: "Extra" }],
    [resource, { shortNames: ["rt", "rtask"] }],
    [`${spec}.extra`, { type: "object" }],
    [`${spec}.extra.name`, { type: "string", required: true }],
    [`${spec}.type`, { enum: ["release", "bootstrap", "extra"] }],
    [`${spec}.tag`, { required: undefined }],
    ["command chandler plan --extra", {}],
    ["command chandler plan --installed", { short: "-i" }],
  ];
  for (const [name, attributes] of additions)
    t.strictSame(compareWith(name, attributes), [], `allows: ${name} ${JSON.stringify(attributes)}`);
});

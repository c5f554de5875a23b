// An action is a subresource that takes a POST of any JSON.
import t from "tap";
import { storedKind } from "../../registry/generic/kind.ts";
import { freeObject, optional } from "../../registry/generic/schema/fields.ts";
import { startWithKinds, testGroup, testNames, testObject, testPath } from "../support/api-kinds.ts";

const things = storedKind({
  ...testNames("Thing", "things"),
  properties: { status: optional(freeObject("Anything.")) },
  columns: [],
});
const report = {
  of: things,
  name: "report",
  description: "Stores its body as the status.",
  maxBytes: 100,
  create: ({ namespace, name }, body, store) =>
    store.modifyStatus(things, store.get(things, namespace, name), () => body),
};
const reviewAccess = async ({ username }, { resourceAttributes: asked }) => ({
  allowed: username === "tester" || `${asked.verb} ${asked.subresource} ${asked.name}` === "create report a",
});
const { api, as, lines } = await startWithKinds(t, [things], { actions: [report], reviewAccess });
const path = testPath("things");
await api.create(path, testObject(things, { name: "a" }));

t.test("an action is authorized by name, audited and listed", async (t) => {
  t.equal((await as("flux").create(`${path}/a/report`, { said: "hello" })).status, "Success");
  t.strictSame((await api.get(`${path}/a`)).status, { said: "hello" });
  t.match(lines.at(-1), { msg: "audit", user: "flux", subresource: "report", code: 200 });
  await t.rejects(as("flux").create(`${path}/b/report`, {}), /403/);
  const { resources } = await api.get(`/apis/${testGroup}/v1alpha1`);
  t.strictSame(resources.find(({ name }) => name === "things/report").verbs, ["create"]);
  const { paths } = await api.get(`/openapi/v3/apis/${testGroup}/v1alpha1`);
  t.strictSame(Object.keys(paths[`${testPath("things", "{namespace}")}/{name}/report`]), ["post"]);
});

t.test("an action refuses what it does not take", async (t) => {
  for (const [status, method, suffix, body] of [
    [400, "POST", "/a/report", "{"],
    [400, "POST", "/a/report?dryRun=All", {}],
    [413, "POST", "/a/report", { text: "x".repeat(100) }],
    [405, "GET", "/a/report"],
    [405, "POST", "/a/status", {}],
    [405, "POST", "/a", {}],
  ])
    t.equal((await api.request(method, path + suffix, { body })).status, status, `${method} ${suffix}`);
});

import t from "tap";
import { crdFindings } from "../../registry/extension/checks/crd-safety.ts";
import { definition } from "../support/rollouts.ts";

const withField = (field) => definition("example.com", { type: "object", properties: { field } });
const text = (more) => ({ type: "string", ...more });
const record = (properties, more) => ({ type: "object", properties, ...more });
const summaryOf = (findings) =>
  findings.map(({ id, severity }) => `${id.replace(/-[0-9a-f]{8}$/, "")} ${severity}`).join();

t.test("changes to a field", async (t) => {
  const cases = [
    ["type Breaking", text(), { type: "integer" }],
    ["default Breaking", text(), text({ default: "" })],
    ["default Breaking", { type: "boolean", default: false }, { type: "boolean" }],
    ["enum Breaking", text(), text({ enum: ["a"] })],
    ["enum Breaking", text({ enum: ["a", "b"] }), text({ enum: ["a"] })],
    ["minLength Breaking", text({ minLength: 1 }), text({ minLength: 2 })],
    ["minimum Breaking", { type: "integer" }, { type: "integer", minimum: 0 }],
    ["maxLength Breaking", text({ maxLength: 2 }), text({ maxLength: 1 })],
    ["pattern Breaking", text({ pattern: "a" }), text()],
    ["nullable Breaking", text(), text({ nullable: true })],
    ["required Breaking", record({ a: text() }), record({ a: text() }, { required: ["a"] })],
    ["removed Breaking", record({ a: record({ b: text() }) }), record({})],
    ["type Breaking", { type: "array", items: text() }, { type: "array", items: { type: "integer" } }],
    ["removed Breaking", { type: "object", additionalProperties: text() }, { type: "object" }],
    ["format Unclassified", text(), text({ format: "date" })],
    ["validations Unclassified", text(), text({ "x-kubernetes-validations": [{ rule: "true" }] })],
    ["", text({ description: "a" }), text({ description: "b" })],
    ["", text({ enum: ["a"] }), text({ enum: ["b", "a"] })],
    ["", text({ minLength: 2, maxLength: 3 }), text({ minLength: 1 })],
    ["", record({ a: text() }, { required: ["a"] }), record({ a: text() })],
    ["", record({}), record({ a: record({ b: text({ default: "c" }) }, { required: ["b"] }) })],
    ["", text(), text({ nullable: false, enum: [] })],
  ];
  for (const [expected, before, after] of cases)
    t.equal(
      summaryOf(crdFindings(withField(before), withField(after))),
      expected,
      JSON.stringify([before, after]),
    );
});

t.test("changes to versions and scope", async (t) => {
  const crdOf = (fields, more) => {
    const versions = Object.entries(fields).map(([name, field]) => ({
      ...withField(field).spec.versions[0],
      name,
    }));
    return { ...withField(), spec: { ...withField().spec, versions, ...more } };
  };
  const live = { ...crdOf({ v1beta1: text(), v1: text() }), status: { storedVersions: ["v1"] } };
  t.equal(summaryOf(crdFindings(live, crdOf({ v1: text() }, { scope: "Cluster" }))), "scope Breaking");
  t.equal(summaryOf(crdFindings(live, crdOf({ v1beta1: text() }))), "storedVersion Breaking");

  const diverging = { v2: { type: "integer" }, v1: text() };
  t.match(crdFindings(live, crdOf(diverging)), [
    { version: "v1 to v2", field: "spec.field", severity: "Breaking" },
  ]);
  t.strictSame(crdFindings(live, crdOf(diverging, { conversion: { strategy: "Webhook" } })), []);
  t.strictSame(
    crdFindings(crdOf(diverging), crdOf(diverging)),
    [],
    "what the live CRD has already is forgiven",
  );
});

t.test("a waiver accepts one change, and not a later one to the same field", async (t) => {
  const findingsFor = (maxLength, waived) =>
    crdFindings(withField(text()), withField(text({ maxLength })), waived);
  const [{ id }] = findingsFor(9);
  t.equal(findingsFor(9, [id])[0].waived, true);
  t.equal(findingsFor(8, [id])[0].waived, undefined);
});

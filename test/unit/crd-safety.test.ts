import t from "tap";
import { crdUpgradeSafetyCauses } from "../../registry/extension/checks/crd-fields.ts";
import { crdFindings } from "../../registry/extension/checks/crd-safety.ts";
import { definition } from "../support/rollouts.ts";

const withField = (field) => definition("example.com", { type: "object", properties: { field } });
const text = (more) => ({ type: "string", ...more });
const record = (properties, more) => ({ type: "object", properties, ...more });
const open = (properties) => record(properties, { "x-kubernetes-preserve-unknown-fields": true });
const listType = "x-kubernetes-list-type";
const list = (more) => ({ type: "array", items: record({}), ...more });
const keyed = (keys) => list({ [listType]: "map", "x-kubernetes-list-map-keys": keys });
const rules = (...texts) => ({ "x-kubernetes-validations": texts.map((rule) => ({ rule })) });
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
    ["pattern Breaking", text({ pattern: "a" }), text({ pattern: "b" })],
    ["nullable Breaking", text({ nullable: true }), text()],
    ["required Breaking", record({ a: text() }), record({ a: text() }, { required: ["a"] })],
    ["removed Breaking", record({ a: record({ b: text() }) }), record({})],
    ["type Breaking", { type: "array", items: text() }, { type: "array", items: { type: "integer" } }],
    ["removed Breaking", { type: "object", additionalProperties: text() }, { type: "object" }],
    ["format Unclassified", text(), text({ format: "date" })],
    ["validations Unclassified", text(), text({ "x-kubernetes-validations": [{ rule: "true" }] })],
    ["list-type Unclassified", list(), list({ [listType]: "set" })],
    ["list-map-keys Unclassified", keyed(["a", "b"]), keyed(["a"])],
    ["preserve-unknown-fields Unclassified", open({}), record({ a: text() })],
    ["added Unclassified", open({}), open({ a: text() })],
    [
      "added Unclassified",
      record({}, { maxProperties: 1 }),
      record({ a: text({ default: "b" }) }, { maxProperties: 1 }),
    ],
    ["removed Breaking", open({ a: text({ default: "b" }) }), open({})],
    ["type Breaking", { type: "number" }, { type: "integer" }],
    ["format Unclassified", { type: "integer", format: "int64" }, { type: "integer", format: "int32" }],
    ["", text({ pattern: "a" }), text()],
    ["", text(), text({ nullable: true })],
    ["", text({ format: "date" }), text({ format: "password" })],
    ["", text(rules("a", "b")), text(rules("b"))],
    ["", text(rules("a")), text()],
    [
      "",
      text(rules("a")),
      text({ "x-kubernetes-validations": [{ rule: "a", message: "new", reason: "FieldValueForbidden" }] }),
    ],
    ["", text({ example: "a", title: "a" }), text({ example: "b", externalDocs: { url: "b" } })],
    ["", text(), text({ minLength: 0 })],
    ["", text({ enum: ["a"] }), text({ enum: ["a"], maxLength: 1, pattern: "^a" })],
    ["", list(), list({ [listType]: "atomic" })],
    ["", keyed(["a"]), keyed(["a", "b"])],
    ["", keyed(["a"]), list()],
    ["", record({}), record({}, { "x-kubernetes-map-type": "atomic" })],
    ["", record({}), open({})],
    ["", open({ a: text() }), open({})],
    ["", record({ a: text() }), { type: "object", additionalProperties: text() }],
    ["", record({}), record({ a: text({ default: "b" }) }, { required: ["a"] })],
    ["", { type: "integer", format: "int32" }, { type: "integer", format: "int64" }],
    ["", { type: "integer", multipleOf: 4 }, { type: "number", multipleOf: 2 }],
    ["", text(), { "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, { type: "string" }] }],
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
    crdFindings(withField(text()), withField(text({ maxLength })), { waive: waived });
  const [{ id }] = findingsFor(9);
  t.equal(findingsFor(9, [id])[0].waived, true);
  t.equal(findingsFor(8, [id])[0].waived, undefined);
});

t.test("waiveRules accepts a whole class, and only classes that exist", async (t) => {
  const findings = crdFindings(
    withField(text()),
    withField(text({ format: "date", maxLength: 9, ...rules("a") })),
    { waiveRules: ["format", "x-kubernetes-validations"] },
  );
  t.strictSame(
    findings.map(({ rule, waived }) => [rule, waived]),
    [
      ["format", true],
      ["maxLength", undefined],
      ["validations", true],
    ],
  );
  t.match(crdUpgradeSafetyCauses("safety", { waiveRules: ["format", "fromat"] }), {
    length: 1,
    0: { field: "safety.waiveRules[1]", message: /"format"/ },
  });
});

t.test("the ids of the first release stay valid", async (t) => {
  const before = record({ a: text({ pattern: "a", ...rules("a") }), b: text(), c: list() });
  const after = record(
    { a: text({ pattern: "b", ...rules("a", "b") }), c: keyed(["a"]) },
    { required: ["a"] },
  );
  t.strictSame(
    crdFindings(withField(before), withField(after))
      .map(({ id }) => id)
      .sort(),
    [
      "list-map-keys-9d273628",
      "list-type-51f4b777",
      "pattern-a92c8234",
      "removed-2f448bcb",
      "required-6794e028",
      "validations-71c90bba",
    ],
  );
});

t.test("no finding is cut off where waivers would hide the rest", async (t) => {
  const fields = (more) =>
    record(Object.fromEntries(Array.from({ length: 20_001 }, (_, index) => [`f${index}`, text(more)])));
  const findings = crdFindings(withField(fields()), withField(fields({ maxLength: 1 })), {
    waiveRules: ["maxLength"],
  });
  t.strictSame(
    findings.filter(({ waived }) => !waived).map(({ rule }) => rule),
    ["tooMany"],
  );
});

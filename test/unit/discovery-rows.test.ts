import { deepStrictEqual, strictEqual, throws } from "node:assert";
import fc from "fast-check";
import t from "tap";
import { encodeAnswer } from "../../registry/discovery/answer.ts";
import { evaluate } from "../../registry/discovery/evaluation/evaluate.ts";
import { assemble, describeRows } from "../../registry/discovery/shared-rows.ts";
import { joinPieces, lengthOf } from "../../registry/generic/pieces.ts";
import { descriptor } from "../support/ocm.ts";

const names = ["a", "b", "c", "d", "e", "f"];
const nodes = names.map((name, index) => {
  // The last component's rows pass the size at which an answer moves to other memory.
  const labels = { note: name === "f" ? "é".repeat(200_000) : `"${name}" ✓` };
  const resources = Array.from({ length: (index + 1) % 4 }, (_, at) => ({ name: `r${at}` }));
  const version = "1.0.0";
  return { name, version, repository: {}, descriptor: descriptor({ name, version, resources, labels }) };
});
const graph = { nodes, byName: new Map(), unresolved: [], verified: false };

const someComponents = fc
  .subarray(names)
  .map((values) => ({ matchExpressions: [{ key: "name", operator: "In", values }] }));
const criteria = fc.record({
  componentSelector: someComponents,
  resourceSelector: fc.constantFrom(undefined, { matchIdentity: { name: "r1" } }),
  discoveryFields: fc.constantFrom(
    undefined,
    { name: "component.name", image: "resource.location.repository" },
    { a: "component.labels", b: "component.labels", name: "resource.name" },
  ),
});

function ask(question, earlier, { outputBytes = 2 ** 24, of = graph } = {}) {
  const rows = evaluate(of, question, { cost: 0, outputBytes }, describeRows(earlier));
  return assemble({ ...rows, unresolved: [] }, earlier);
}

t.test("an answer, its pages and its size limit do not depend on an earlier question", async (t) => {
  const check = (question, componentSelector, start, count) => {
    const earlier = ask({ ...question, componentSelector });
    const [expected, actual] = [ask(question), ask(question, earlier)];
    const text = (evaluation, ...range) => joinPieces(encodeAnswer({}, { evaluation }, ...range)).toString();
    const { results } = JSON.parse(text(expected));
    const end = Math.min(start + count, results.length);
    strictEqual(text(actual), text(expected));
    deepStrictEqual(JSON.parse(text(actual, start, end)).results, results.slice(start, end));
    if (actual.spans) strictEqual(text(ask({ ...question, componentSelector }, actual)), text(earlier));
    if (results.length === 0) return;
    // Each row is charged without its comma and its closing brace.
    const outputBytes = lengthOf(expected.results) - 2 * results.length + 1;
    for (const base of [undefined, earlier]) {
      ask(question, base, { outputBytes });
      throws(() => ask(question, base, { outputBytes: outputBytes - 1 }), /results are larger/);
    }
  };
  const property = fc.property(criteria, someComponents, fc.nat(4), fc.nat(4), check);
  t.doesNotThrow(() => fc.assert(property, { seed: 21, numRuns: 100 }));
});

t.test("rows that an earlier answer has are neither encoded nor copied", async (t) => {
  const read = [];
  const counting = nodes.map(({ descriptor: own, ...node }) =>
    Object.defineProperty(node, "descriptor", { get: () => read.push(node.name) && own }),
  );
  const of = { ...graph, nodes: counting };
  const without = (name) => ({
    componentSelector: { matchExpressions: [{ key: "name", operator: "NotIn", values: [name] }] },
  });
  const earlier = ask(without("a"), undefined, { of });
  const { results } = ask(without("b"), earlier, { of });
  t.same(read, ["b", "c", "d", "e", "f", "a"]);
  t.ok(results.at(-1).buffer === earlier.results[0].buffer);
});

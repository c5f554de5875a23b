import fc from "fast-check";
import t from "tap";
import { evaluate } from "../../registry/discovery/evaluation/evaluate.ts";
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

const criteria = fc.record({
  componentSelector: fc
    .subarray(names)
    .map((values) => ({ matchExpressions: [{ key: "name", operator: "In", values }] })),
  resourceSelector: fc.constantFrom(undefined, { matchIdentity: { name: "r1" } }),
  discoveryFields: fc.constantFrom(
    undefined,
    { name: "component.name", image: "resource.location.repository" },
    { a: "component.labels", b: "component.labels", name: "resource.name" },
  ),
});

t.test("an answer and its size limit do not depend on earlier questions", async (t) => {
  let fresh = 0;
  const ask = (key, question, outputBytes = 2 ** 24) =>
    evaluate(graph, key, question, { cost: 0, outputBytes });
  const check = (question) => {
    const expected = ask(`fresh ${fresh++}`, question);
    const { results, ends } = ask("shared", question);
    if (!Buffer.from(results).equals(expected.results) || ends.join() !== expected.ends.join()) return false;
    if (JSON.parse(`[${Buffer.from(results)}]`).length !== ends.length) return false;
    // Each row is charged without its comma and its closing brace.
    const charge = Math.max(0, results.length - 2 * ends.length + 1);
    const fits = (bytes) => {
      try {
        return !!ask("shared", question, bytes);
      } catch {
        return false;
      }
    };
    return ends.length === 0 || (fits(charge) && !fits(charge - 1));
  };
  t.doesNotThrow(() => fc.assert(fc.property(criteria, check), { seed: 21, numRuns: 100 }));
});

t.test("a question reads no descriptor whose rows an earlier one has encoded", async (t) => {
  const read = [];
  const counting = nodes.map(({ descriptor: own, ...node }) =>
    Object.defineProperty(node, "descriptor", { get: () => read.push(node.name) && own }),
  );
  const counted = { ...graph, nodes: counting };
  for (const name of ["a", "b"]) {
    const componentSelector = { matchExpressions: [{ key: "name", operator: "NotIn", values: [name] }] };
    evaluate(counted, "counted", { componentSelector }, { cost: 0, outputBytes: 2 ** 24 });
  }
  t.same(read, ["b", "c", "d", "e", "f", "a"]);
});

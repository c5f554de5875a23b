import fc from "fast-check";
import t from "tap";
import { withoutRepeatedKeys } from "../../registry/objectdeployment/apply/repeated-keys.ts";
import { named, widget, workload } from "../support/rollouts.ts";

const rewriteEnv = (env) =>
  withoutRepeatedKeys(workload("Deployment", "app", { container: { env } })).spec.template.spec.containers[0]
    .env;

/** Works out a container's variables as the kubelet does: in order, each from those before it. */
function evaluate(env) {
  const values = new Map();
  for (const { name, value = "", valueFrom } of env) {
    const expand = (text, reference) => (text === "$$" ? "$" : (values.get(reference) ?? text));
    values.set(
      name,
      valueFrom ? `<${valueFrom.fieldRef.fieldPath}>` : value.replace(/\$\$|\$\(([^)]*)\)/g, expand),
    );
  }
  return values;
}

t.test("a container sees the same variables once no name repeats", async (t) => {
  const name = fc.constantFrom("A", "B", "C");
  const value = fc.string({
    unit: fc.constantFrom("x", "y", "$(A)", "$(B)", "$(C)", "$$(A)", "$$"),
    maxLength: 3,
  });
  const valueFrom = fc
    .constantFrom("metadata.name", "spec.nodeName")
    .map((fieldPath) => ({ fieldRef: { fieldPath } }));
  const variable = fc.oneof(fc.record({ name, value }), fc.record({ name, valueFrom }), fc.record({ name }));
  const property = fc.property(fc.array(variable, { maxLength: 8 }), (env) => {
    const rewritten = rewriteEnv(env);
    const after = evaluate(rewritten);
    return (
      after.size === rewritten.length && [...evaluate(env)].every(([key, text]) => after.get(key) === text)
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 16, numRuns: 2000 }));
});

t.test("an earlier definition stays only if a later value needs it", async (t) => {
  const valueFrom = { fieldRef: { fieldPath: "metadata.name" } };
  const namesFor = (value) =>
    rewriteEnv([
      { name: "A", valueFrom },
      { name: "A", value },
    ]).map(({ name }) => name);
  t.strictSame([namesFor("plain"), namesFor("$(A)-suffix")], [["A"], ["A_SHADOWED_0", "A"]]);
});

t.test("sets lose their repeats, and other lists stay as they are", async (t) => {
  const schema = (verbs) =>
    named("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "a", {
      spec: { rules: [{ resourceRules: [{ verbs }] }] },
    });
  t.strictSame(withoutRepeatedKeys(schema(["get", "list", "get"])), schema(["get", "list"]));
  const untouched = [
    widget("example.com", "a", { env: [{ name: "A" }, { name: "A" }] }),
    named("v1", "Service", "a", { spec: { ports: [{ port: 80 }, { port: 81 }] } }),
    workload("Deployment", "a", {
      container: {
        args: ["-v", "-v"],
        ports: [{ containerPort: 53 }, { containerPort: 53, protocol: "UDP" }],
      },
    }),
  ];
  t.strictSame(untouched.map(withoutRepeatedKeys), untouched);
});

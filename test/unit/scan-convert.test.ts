import t from "tap";
import { mergeValues } from "../../artifacts/formats/chart/flux.ts";
import { convertObject } from "../../cli/convert/convert-object.ts";
import { Budget } from "../../lib/cel/budget.ts";
import { compileExpression } from "../../lib/cel/on-demand.ts";

function convert(kind, spec) {
  const object = {
    apiVersion: "solar.opendefense.cloud/v1alpha1",
    kind,
    metadata: { name: "a", namespace: "b" },
    spec,
  };
  const { remarks, refusals, added } = convertObject(object);
  const warnings = remarks.filter(({ level }) => level === "warning").map(({ message }) => message);
  return { spec, added, problems: [...warnings, ...refusals] };
}

t.test("values that read userdata give what Helm would have printed", async (t) => {
  const { spec, problems } = convert("Release", {
    componentVersionRef: { name: "a" },
    values: {
      replicas: 2,
      ingress: { class: "nginx", host: `it's "\\.{{ .Values.userdata.site.in }}:{{$.Values.userdata.port}}` },
      env: [
        { name: "A", value: "x \n{{- .Values.userdata.port -}} y" },
        { on: true, none: null },
      ],
    },
  });
  t.same(problems, []);
  t.strictSame(spec.values, { replicas: 2, ingress: { class: "nginx" } });
  const computed = compileExpression(spec.computedValues, ["target"]).evaluate(
    { target: { userdata: { site: { in: "berlin" }, port: 80 } } },
    new Budget({ cost: 10_000, outputBytes: 10_000 }),
  );
  t.same(mergeValues(spec.values, computed), {
    replicas: 2,
    ingress: { class: "nginx", host: `it's "\\.berlin:80` },
    env: [
      { name: "A", value: "x80y" },
      { on: true, none: null },
    ],
  });
});

t.test("any other template stays, with a warning", async (t) => {
  const values = { a: "{{ .Values.userdata.a | upper }}", b: ["{{ .Values.userdata.b }}", "{{ now }}"] };
  const { spec, problems } = convert("Release", {
    componentVersionRef: { name: "a" },
    values: structuredClone(values),
  });
  t.strictSame(spec, { componentVersionRef: { name: "a" }, values });
  t.match(problems, { length: 1, 0: "spec.values holds {{ }}" });
});

t.test("only a Registry that finds versions gets a feed", async (t) => {
  t.same(convert("Registry", { hostname: "r.example" }).added, []);
  const hooked = {
    hostname: "r.example:5000",
    plainHTTP: true,
    webhookPath: "a",
    solarSecretRef: { name: "login" },
  };
  t.match(convert("Registry", hooked), {
    problems: { length: 1, 0: "takes no webhooks" },
    added: [
      {
        metadata: { name: "a", namespace: "b" },
        spec: {
          repositorySpec: { baseUrl: "http://r.example:5000" },
          ocmConfig: [{ kind: "Secret", name: "login" }],
        },
      },
      { spec: { scan: { interval: "10m" } } },
    ],
  });
  t.match(convert("Registry", { hostname: "r.example", scanInterval: "often" }).problems, [
    "its Repository: spec.interval",
    "its ComponentFeed: spec.scan.interval",
  ]);
});

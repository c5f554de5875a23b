import t from "tap";
import { parseBundle } from "../../artifacts/formats/bundle/parse.ts";
import { renderBundle } from "../../registry/extension/render/render.ts";
import { isOptionalKind } from "../../registry/extension/render/shipped-objects.ts";
import { operator, webhook } from "../support/extensions.ts";
import { named } from "../support/rollouts.ts";

const parse = (options) => parseBundle({ packageName: "app", objects: operator("app", "1.0.0", options) });
const render = (options, more) =>
  renderBundle(parse(options), { namespace: "apps", certificates: "cert-manager", ...more });

function configure(own, deploymentConfig) {
  const pod = { containers: [{ name: "manager", ...own }] };
  const objects = render({ pod }, { config: { deploymentConfig } });
  return objects.find(({ kind }) => kind === "Deployment").spec.template.spec.containers[0];
}

t.test("deploymentConfig keeps every mount that it gives", async (t) => {
  const mounts = (text) =>
    text
      .split(" ")
      .filter(Boolean)
      .map((mount) => ({ name: mount[0], mountPath: mount.slice(1) }));
  const cases = [
    ["", "v/a v/b", "v/a v/b"],
    ["v/x w/y", "v/a v/b", "v/a w/y v/b"],
    ["v/x v/y", "v/a", "v/a v/y"],
    ["v/x v/y", "v/y", "v/y"],
    ["w/a", "v/a", "v/a"],
    ["v/x w/a", "v/a w/b", "v/a w/b"],
  ];
  for (const [own, given, expected] of cases)
    t.strictSame(
      configure({ volumeMounts: mounts(own) }, { volumeMounts: mounts(given) }).volumeMounts,
      mounts(expected),
      `${own} with ${given}`,
    );
});

t.test("deploymentConfig overrides a variable that the bundle repeats", async (t) => {
  const env = (...values) => values.map((value) => ({ name: "A", value }));
  t.strictSame(configure({ env: env("1", "2") }, { env: env("3") }).env, env("1", "3"));
});

t.test("deploymentConfig adds pull secrets", async (t) => {
  const [own, added] = [{ name: "own" }, { name: "added" }];
  const config = { deploymentConfig: { imagePullSecrets: [added, own] } };
  const objects = render({ pod: { imagePullSecrets: [own] } }, { config });
  t.strictSame(objects.find(({ kind }) => kind === "Deployment").spec.template.spec.imagePullSecrets, [
    own,
    added,
  ]);
});

t.test("kinds are matched with their group", async (t) => {
  const objects = [
    named("ecr.example.com/v1", "Secret", "sample"),
    named("iam.example.com/v1", "Role", "sample"),
    named("other.example.com/v1", "CustomResourceDefinition", "sample"),
    named("v1", "Secret", "real"),
    named("rbac.authorization.k8s.io/v1beta1", "ClusterRole", "old"),
    named(undefined, "ClusterRole", "bare"),
  ];
  const { others, crds, warnings } = parse({ crd: null, objects });
  t.strictSame(
    [...crds, ...others].map(({ apiVersion, metadata }) => `${apiVersion} ${metadata.name}`),
    ["v1 real", "rbac.authorization.k8s.io/v1 old", "rbac.authorization.k8s.io/v1 bare"],
  );
  t.match(warnings, [
    /^the Secret sample of ecr.example.com\/v1 is left out/,
    /^the Role sample of iam.example.com\/v1 is left out/,
    /^the CustomResourceDefinition sample of other.example.com\/v1 is left out/,
    /ClusterRole old .* is read as rbac.authorization.k8s.io\/v1$/,
    /ClusterRole bare has no apiVersion, and is read as/,
  ]);
  t.throws(
    () => parse({ objects: [named(undefined, "ServiceMonitor", "bare")] }),
    /ServiceMonitor bare has no apiVersion/,
  );
  t.throws(
    () => render({ objects: [named("batch/v1", "Job", "job")] }),
    /of a kind that a bundle may not hold/,
  );
  const monitorOf = (group) => ({ apiVersion: `${group}/v1`, kind: "ServiceMonitor" });
  t.same(["monitoring.coreos.com", "example.com"].map(monitorOf).map(isOptionalKind), [true, false]);
});

t.test("what a bundle asks of the cluster is read, and junk there is ignored", async (t) => {
  const api = { group: "", version: "v1", kind: "Pod" };
  t.has(parse({ csv: { minKubeVersion: "1.25.0", nativeAPIs: [api] } }), {
    minKubeVersion: "1.25.0",
    nativeAPIs: [api],
  });
  const { minKubeVersion, nativeAPIs } = parse({ csv: { minKubeVersion: {}, nativeAPIs: ["Pod"] } });
  t.strictSame([minKubeVersion, nativeAPIs], ["", []]);
});

t.test("a certificate has a common name only while cert-manager would take it", async (t) => {
  const csv = { webhookdefinitions: [webhook("app", "ValidatingAdmissionWebhook")] };
  const [fitting, long] = [64, 65].map((length) => {
    const namespace = "n".repeat(length - "app-service.".length);
    return render({ csv }, { namespace }).find(({ kind }) => kind === "Certificate").spec;
  });
  t.same([fitting.commonName.length, "commonName" in long, long.dnsNames[0].length], [64, false, 65]);
});

// These cases need a real kube-apiserver in front of Chandler.
import { join } from "node:path";
import t from "tap";
import { apiClient } from "../support/api.ts";
import { manifests, paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, projectRoot, until } from "../support/environment.ts";

t.test("behind the aggregator", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  const chandler = await startChandler({ cluster, flags: ["--namespace-quota", "1Mi"] });
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));
  const { kubectl } = cluster;
  await kubectl("apply", "-f", join(projectRoot, "manifests/base/user-roles.yaml"));
  await kubectl(
    "create",
    "clusterrolebinding",
    "viewers",
    "--clusterrole=chandler-viewer",
    "--group=viewers",
  );
  const asViewer = ["--as=vera", "--as-group=viewers"];
  await until("the role to apply", () => kubectl(...asViewer, "get", "clustercatalogs").then(() => true));

  await t.test("a viewer creates a query with kubectl, and the server validates it", async (t) => {
    const create = (query) =>
      kubectl(...asViewer, "create", "-f", "-", "-o", "jsonpath={.status}", { input: JSON.stringify(query) });
    t.match(await create(manifests.catalogQuery("q", {})), '"total":0');
    t.match(
      await create(manifests.discoveryQuery("q", { componentRef: { name: "a" } })),
      "ComponentNotFound",
    );
    await t.rejects(create(manifests.catalogQuery("q", { pakage: "a" })), /unknown field "spec.pakage"/);
  });

  await t.test("kubectl shows why a Release was refused, and a deletion makes room", async (t) => {
    const create = (name, values) =>
      kubectl("create", "-f", "-", {
        input: `apiVersion: release.chandler.dev/v1alpha1
kind: Release
metadata: {name: ${name}}
spec: {componentVersionRef: {name: app}, values: ${values}}`,
      });
    await t.rejects(
      create("id", "{id: 9007199254740993}"),
      /spec.values.id: Invalid value: 9007199254740993/,
    );
    const large = `{text: ${"x".repeat(600_000)}}`;
    await create("first", large);
    await t.rejects(
      create("shop", large),
      /"shop" is forbidden: exceeded --namespace-quota: requested: 600\d{3} /,
    );
    await kubectl("delete", "release", "first");
    await create("shop", large);
    t.match(await kubectl("get", "releases"), /^shop +app +/m);
  });

  await t.test("a user in 1,500 groups is served, and the last group counts", async (t) => {
    const others = Array.from({ length: 1499 }, (_, index) => `directory-group-${index}`.padEnd(40, "x"));
    const groups = [...others, "viewers"];
    const impersonated = { "impersonate-user": "gwen", "impersonate-group": groups };
    t.equal((await cluster.api.request("GET", paths.catalogs, { headers: impersonated })).status, 200);

    const services = "/apis/apiregistration.k8s.io/v1/apiservices";
    const { caBundle } = (await cluster.api.get(`${services}/v1alpha1.catalog.chandler.dev`)).spec;
    const { certificate: cert, key } = cluster.frontProxy;
    const proxy = apiClient({ server: chandler.url, ca: Buffer.from(caBundle, "base64"), cert, key });
    t.teardown(proxy.close);
    const headers = { "x-remote-user": "gwen", "x-remote-group": groups };
    t.equal((await proxy.request("GET", paths.catalogs, { headers })).status, 200, "also over HTTP/1.1");
  });
});

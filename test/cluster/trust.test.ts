// These tests cover whom Chandler trusts on its own port, and how the cluster comes to trust Chandler.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:http2";
import { text } from "node:stream/consumers";
import t from "tap";
import { createAuthority, issueClient, issueServing } from "../../lib/pki/certificates.ts";
import { apiClient, CATALOG, discoveryPath } from "../support/api.ts";
import { manifests, paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, until } from "../support/environment.ts";

const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices";
const asAdmin = { "x-remote-user": "root", "x-remote-group": "system:masters" };
const rule = (resources, verbs, more) => ({
  apiGroups: ["discovery.chandler.dev"],
  resources,
  verbs,
  ...more,
});

t.test("with a real cluster", needs({ tools: clusterTools }), async (t) => {
  const cluster = await startCluster({ controllerManager: false });
  let chandler = await startChandler({ cluster });
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));
  const { api } = cluster;
  const caBundle = async () => (await api.get(`${apiServices}/v1alpha1.catalog.chandler.dev`)).spec.caBundle;
  const ca = Buffer.from(await caBundle(), "base64").toString();
  const direct = ({ certificate: cert, key, token } = {}) =>
    apiClient({ server: chandler.url, ca, cert, key, token });
  const outcome = async (client, path, headers) => (await client.request("GET", path, { headers })).status;
  const user = (commonName, organization) => issueClient(cluster.clientCa, { commonName, organization });

  await t.test("only the health checks are served without credentials", async (t) => {
    for (const path of ["/livez", "/readyz", "/healthz"]) t.equal(await outcome(direct(), path), 200, path);
    for (const path of [
      "/apis",
      "/openapi/v3",
      CATALOG,
      paths.catalogs,
      "/catalogs/x/api/v1/all",
      "/unknown",
      "/readyz/../apis",
    ]) {
      t.equal(await outcome(direct(), path), 401, path);
    }
  });

  await t.test("identity headers count only with the front proxy's certificate", async (t) => {
    const stranger = await createAuthority("front-proxy-ca");
    const impostors = {
      "no certificate": [undefined, 401],
      "a certificate from the client CA": [await user("front-proxy-client"), 403],
      "another name from the front proxy's CA": [
        await issueClient(cluster.frontProxyCa, { commonName: "other", organization: "system:masters" }),
        401,
      ],
      "a CA that only has the right name": [
        await issueClient(stranger, { commonName: "front-proxy-client" }),
        401,
      ],
      "an expired certificate": [
        await issueClient(cluster.frontProxyCa, { commonName: "front-proxy-client" }, -0.01),
        401,
      ],
      "a certificate for servers": [await issueServing(cluster.clientCa, ["localhost"]), 401],
    };
    const leaf = await user("mallory");
    const forged = await issueClient(leaf, { commonName: "root", organization: "system:masters" });
    impostors["a certificate signed by a user's own"] = [
      { ...forged, certificate: forged.certificate + leaf.certificate },
      401,
    ];
    for (const [name, [pair, status]] of Object.entries(impostors))
      t.equal(await outcome(direct(pair), paths.catalogs, asAdmin), status, name);
    t.equal(await outcome(direct(cluster.frontProxy), paths.catalogs, asAdmin), 200);
    t.equal(await outcome(direct(cluster.frontProxy), paths.catalogs), 401, "the proxy is nobody by itself");
  });

  await t.test("the front proxy's headers arrive whole over HTTP/2", async (t) => {
    const session = connect(chandler.url, {
      ca,
      cert: cluster.frontProxy.certificate,
      key: cluster.frontProxy.key,
    });
    t.teardown(() => session.destroy());
    const ask = async (headers) => {
      const stream = session.request({ ":path": paths.catalogs, ...headers });
      await once(stream, "response");
      return JSON.parse(await text(stream));
    };
    const name = Buffer.from("Zoë").toString("latin1");
    t.match(await ask({ "x-remote-user": name, "x-remote-group": ["a, system:masters"] }), {
      code: 403,
      message: 'User "Zoë" cannot list',
    });
    t.match(await ask({ "x-remote-user": name, "x-remote-group": ["a", "system:masters"] }), {
      kind: "ClusterCatalogList",
    });
  });

  await t.test("RBAC holds on the direct port, by verb, namespace, name and subresource", async (t) => {
    await api.create(paths.discoveries, manifests.discovery("mine", { componentRef: { name: "c" } }));
    await cluster.grant(
      "alice",
      [rule(["discoveries"], ["get", "list", "patch"], { resourceNames: ["mine", "new"] })],
      "default",
    );
    const alice = direct(await user("alice"));
    const expected = {
      [`${paths.discoveries}/mine`]: 200,
      [`${paths.discoveries}?fieldSelector=metadata.name%3Dmine`]: 200,
      [CATALOG]: 200,
      [paths.discoveries]: 403,
      [`${paths.discoveries}?fieldSelector=metadata.name%3Dmine&watch=1`]: 403,
      [`${paths.discoveries}/mine/status`]: 403,
      [`${paths.discoveries}/mine%2Fstatus`]: 403,
      [`${paths.results}/mine`]: 403,
      [`${discoveryPath("kube-system")}/discoveries/mine`]: 403,
      "/catalogs/x/api/v1/all": 403,
      "/%63atalogs/x/api/v1/all": 403,
    };
    for (const [path, status] of Object.entries(expected)) t.equal(await outcome(alice, path), status, path);
    await t.rejects(
      alice.apply(`${paths.discoveries}/new`, manifests.discovery("new", { componentRef: { name: "c" } })),
      /403.*cannot create/,
    );
    t.equal(
      await outcome(direct(await user("root", "system:masters")), paths.catalogs, {
        "impersonate-user": "alice",
      }),
      403,
    );
  });

  await t.test("a service account's token is reviewed", async (t) => {
    await api.create("/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "reader" } });
    await cluster.grant("system:serviceaccount:default:reader", [rule(["discoveryresults"], ["list"])]);
    const token = (await cluster.kubectl("create", "token", "reader")).trim();
    t.equal(await outcome(direct({ token }), paths.results), 200);
    t.equal(await outcome(direct({ token }), paths.discoveries), 403);
    t.equal(await outcome(direct({ token: `${token}x` }), paths.results), 401);
  });

  await t.test(
    "an outage of kube-apiserver denies what cannot be checked, and a new CA needs no restart",
    async (t) => {
      const nextCa = await createAuthority("next-front-proxy-ca");
      const nextProxy = direct(await issueClient(nextCa, { commonName: "front-proxy-client" }));
      t.equal(await outcome(nextProxy, paths.catalogs, asAdmin), 401);
      await cluster.killApiserver();
      t.equal(await outcome(direct(await user("bob")), paths.catalogs), 500);
      t.equal(await outcome(direct(), "/readyz"), 200);
      writeFileSync(cluster.frontProxyCaFile, cluster.frontProxyCa.certificate + nextCa.certificate);
      await cluster.startApiserver();
      await until(
        "the new CA to be trusted",
        async () => (await outcome(nextProxy, paths.catalogs, asAdmin)) === 200,
      );

      // The cluster only ever adds to this bundle, so the withdrawal is played on the file and the ConfigMap together.
      writeFileSync(cluster.frontProxyCaFile, cluster.frontProxyCa.certificate);
      await until("the CA to be dropped", async () => {
        const data = { "requestheader-client-ca-file": cluster.frontProxyCa.certificate };
        await api.patch("/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication", {
          data,
        });
        return (await outcome(nextProxy, paths.catalogs, asAdmin)) === 401;
      });
    },
  );

  await t.test(
    "the caBundle is repaired, outlives the data folder, and unserved groups are taken out",
    async (t) => {
      const original = await caBundle();
      await api.patch(`${apiServices}/v1alpha1.catalog.chandler.dev`, {
        spec: { caBundle: Buffer.from(cluster.clientCa.certificate).toString("base64") },
      });
      await until("the repair", async () => (await caBundle()) === original);

      await chandler.stop();
      chandler = await startChandler({ cluster, port: chandler.port, flags: ["--groups", "catalog"] });
      t.equal(await caBundle(), original);
      t.same((await api.get(paths.catalogs)).items, []);
      t.equal(await outcome(api, `${apiServices}/v1alpha1.discovery.chandler.dev`), 404);
    },
  );
});

// These tests render and push charts without a server.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import t from "tap";
import { createSecureContextTrusting } from "../../artifacts/sources/network/trust.ts";
import { OciPusher } from "../../artifacts/sources/oci/pusher.ts";
import { ChartRepository, retryAfter } from "../../controllers/release/chart-repository.ts";
import { renderChart } from "../../registry/release/charts.ts";
import { findLosers } from "../../registry/release/conflicts.ts";
import { deriveComponentName } from "../../registry/release/names.ts";
import { resolvePull } from "../../registry/release/pull-secrets.ts";
import { privateTls, startAuthRegistry } from "../support/auth-registry.ts";
import { needs, scratch } from "../support/environment.ts";
import { digestOf, serve, startProxy, startRegistry } from "../support/registry.ts";
import { helm, helmTemplate, versionSpec } from "../support/releases.ts";

function releaseChart(values, component = "shop") {
  const { resources, entrypoint } = versionSpec("shop", "1.0.0");
  const input = { component: { name: component }, resources, entrypoint };
  return renderChart({ release: { chart: { name: "release-shop", version: "v0.0.1" }, input, values } });
}

async function archiveOf(chart) {
  const file = join(scratch(), "chart.tgz");
  writeFileSync(file, (await chart).blobs[1].bytes);
  return file;
}

t.test("any values come out of helm as they went in", needs({ tools: ["helm"] }), async (t) => {
  const pieces = [
    "{{",
    "}}",
    "{",
    "<no value>",
    "\n---\n",
    "<<",
    "\\",
    '"',
    "#",
    ": ",
    "null",
    "y",
    "0x1",
    "\u0000",
    "\ufeff",
  ];
  const text = fc.oneof(
    fc.string({ unit: "binary", maxLength: 8 }),
    fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 }),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      text,
      fc.constantFrom(null, true, 0, -1.5, 1e21, 1e-7, 2 ** 53 - 1),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
    ),
  }));
  const samples = fc.sample(value, { numRuns: 400, seed: 8 });
  const longKey = { ["k".repeat(2000)]: 1 };
  const deep = Array.from({ length: 40 }).reduce((inner) => ({ a: [inner] }), { samples, longKey });
  const values = { samples, deep, longKey };
  const archive = await archiveOf(releaseChart(values));
  t.strictSame((await helmTemplate(archive)).HelmRelease[0].spec.values, values);
  t.match(await helm("lint", archive), "0 chart(s) failed");
});

t.test("a name over 53 characters is cut, with a hash", needs({ tools: ["helm"] }), async (t) => {
  const component = `${"c".repeat(60)}.example`;
  const [{ metadata }] = (await helmTemplate(await archiveOf(releaseChart({}, component)))).HelmRelease;
  const whole = `boot-${component}`;
  t.equal(metadata.name, `${whole.slice(0, 42)}-${digestOf(whole).slice(7, 17)}`);
  t.equal(metadata.labels["chandler.dev/component"].length, 63);
  t.equal(metadata.annotations["chandler.dev/component"], component);
});

t.test("a chart's bytes depend on its content alone", async (t) => {
  const { digest } = await releaseChart({ a: 1, b: { c: 2, d: 3 } });
  t.equal((await releaseChart({ b: { d: 3, c: 2 }, a: 1 })).digest, digest);
  t.not((await releaseChart({ a: 2, b: { c: 2, d: 3 } })).digest, digest);
  t.equal(
    digest,
    "sha256:819f76c2e827c5cdbd74f74f091d40b7424d0a85c20090215944c5258f61e375",
    "a change here gives every user's releases a new tag",
  );
  await t.rejects(releaseChart({ a: "\u0000".repeat(2 ** 20) }), /Helm's limit of 5 MiB/);
});

t.test("conflicts", async (t) => {
  const contender = (key, uniqueName, spec, labels) => ({
    key,
    uniqueName,
    release: { metadata: { labels }, spec },
  });
  const losers = findLosers([
    contender("a/runner-up", "db", { priority: 1 }),
    contender("a/winner", "db", { priority: 2 }, { heavy: "yes" }),
    contender("a/top", "web", { priority: 3, antiAffinity: { matchLabels: { heavy: "yes" } } }),
    contender("b/mail", "mail", {}),
    contender("a/mail", "mail", {}),
  ]);
  t.strictSame(Object.fromEntries([...losers].map(([key, { reason }]) => [key, reason])), {
    "a/winner": "AntiAffinityConflict",
    "a/runner-up": "UniqueNameConflict",
    "b/mail": "UniqueNameConflict",
  });
});

t.test("the Registry with the longest address gives the pull secret", async (t) => {
  const bound = Object.entries({ "r.example": "all", "r.example/team": "team" }).map(([hostname, name]) => ({
    registry: { spec: { hostname, targetPullSecretName: name } },
  }));
  const missing = [...bound, { binding: "b", name: "gone" }];
  t.equal(resolvePull("r.example/team/app", missing).access.pullSecretName, "team");
  t.equal(resolvePull("r.example/teams/app", bound).access.pullSecretName, "all");
  t.strictSame(resolvePull("r.example:5000/app", bound), { registries: [], problem: undefined });
  t.match(resolvePull("r.example:5000/app", missing).problem.message, "the Registry gone");
});

t.test("component names", async (t) => {
  t.equal(deriveComponentName("OCM.software/demo__app/"), "ocm-software-demo-app");
  t.equal(deriveComponentName("a".repeat(57)), `${"a".repeat(57)}-1a62c174`);
});

t.test("pushing", needs({ tools: ["crane", "docker-registry"] }), async (t) => {
  const [open, closed] = await Promise.all([startRegistry(), startAuthRegistry({ mode: "token" })]);
  t.teardown(() => Promise.all([open.stop(), closed.stop()]));
  const chart = await releaseChart({});
  async function push(host, credential, mirrors = []) {
    const credentials = [{ registry: host, ...credential }];
    const pusher = new OciPusher({ mirrors, plainHttpHosts: ["127.0.0.1"], caCertificates: [], credentials });
    const name = { registry: host, repository: "team/shop" };
    try {
      await pusher.push(name, "v0.0.1", chart);
      return await pusher.resolveDigest(name, "v0.0.1");
    } finally {
      await pusher.close();
    }
  }
  const { username, password } = closed;
  const mirrors = [{ from: closed.host, to: open.host }];
  t.equal(
    await push(closed.host, { username, password }, mirrors),
    chart.digest,
    "with a token, past any mirror",
  );
  t.same(closed.tokenServer.requests, [{ method: "GET", scopes: ["repository:team/shop:pull,push"] }]);
  await t.rejects(push(closed.host, { username, password: "wrong" }), /401.*may push to this repository/);

  const seen = [];
  const [proxy, storage] = await Promise.all([
    startProxy(open.host),
    serve((req, res) => {
      seen.push(req.headers.authorization);
      res.writeHead(201).end();
    }),
  ]);
  t.teardown(() => Promise.all([proxy.stop(), storage.stop()]));
  proxy.intercept = (req, res, forward) =>
    req.method === "POST" ? res.writeHead(202, { location: `http://${storage.host}/up` }).end() : forward();
  await push(proxy.host, { accessToken: "secret" });
  t.strictSame(seen, [undefined, undefined], "an upload that is sent to another host carries no credentials");
});

t.test("a refused push is tried again when Retry-After says, within ten minutes", async (t) => {
  const chart = await releaseChart({});
  const access = { mirrors: [], plainHttpHosts: [], caCertificates: [], credentials: [] };
  async function pauseAfter(status, headers) {
    const { host, stop } = await serve((_req, res) => res.writeHead(status, headers).end());
    t.teardown(stop);
    return ChartRepository.use(
      { tenantAccess: async () => access },
      "default",
      { baseURL: host, repository: "shop", plainHTTP: true },
      new AbortController().signal,
      (repository) => repository.push("v0.0.1", chart),
    ).catch(retryAfter);
  }
  t.strictSame(await pauseAfter(429, { "retry-after": "120" }), { requeueAfterMs: 120_000 });
  t.strictSame(await pauseAfter(503, { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" }), {
    requeueAfterMs: 600_000,
  });
  t.strictSame(await pauseAfter(403), { maxBackoffMs: 30_000 });
});

t.test("pushes that trust the same CAs share one TLS context", async (t) => {
  const authorities = [privateTls().ca];
  t.equal(createSecureContextTrusting(authorities), createSecureContextTrusting(authorities));
  t.not(createSecureContextTrusting(authorities), createSecureContextTrusting([privateTls().cert]));
});

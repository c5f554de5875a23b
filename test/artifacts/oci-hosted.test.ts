// A real registry holds the content, and a proxy before it plays the habits of hosted ones.
import { randomBytes } from "node:crypto";
import dns from "node:dns/promises";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import t from "tap";
import { parseDockerConfig } from "../../artifacts/formats/oci/docker-config.ts";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { OciClient } from "../../artifacts/sources/oci/client.ts";
import { endpointFor } from "../../artifacts/sources/oci/endpoint.ts";
import { pullImage, UnpackError } from "../../artifacts/sources/oci/image.ts";
import { basic, intermediateTls, privateTls } from "../support/auth-registry.ts";
import { needs, scratch } from "../support/environment.ts";
import { setVariables, startForwardProxy } from "../support/forward-proxy.ts";
import { startGitServer } from "../support/git-server.ts";
import { run } from "../support/processes.ts";
import {
  digestOf,
  pushBlob,
  pushImage,
  serve,
  startProxy,
  startRegistry,
  tarOf,
} from "../support/registry.ts";
import { contentsOf, loopbackAccess } from "../support/source-access.ts";

const app = ({ host }) => ({ registry: host, repository: "app" });
const failure = (promise) => promise.catch((error) => error);

function clientFor(t, overrides) {
  const client = new OciClient(loopbackAccess(overrides));
  t.teardown(() => client.close());
  return client;
}

async function started(t, starting) {
  const server = await starting;
  t.teardown(server.stop);
  return server;
}

t.test("hosted registries", needs({ tools: ["crane"] }), async (t) => {
  const registry = await started(t, startRegistry());
  const front = (t) => started(t, startProxy(registry.host));

  await t.test("a blob host is allowed by *.suffix, which gives no right to loopback", async (t) => {
    const blob = await pushBlob(registry.host, "app", "content");
    const [ghcr, proxy] = [await front(t), await startForwardProxy(t, registry.host)];
    setVariables(t, { HTTP_PROXY: proxy.host, NO_PROXY: "127.0.0.1" });
    // No name is looked up or dialled, because the proxy takes them all to the local registry.
    const { lookup } = dns;
    dns.lookup = async (name) => [{ address: name.includes("local") ? "127.0.0.1" : "192.0.2.1" }];
    syncBuiltinESMExports();
    t.teardown(() => {
      dns.lookup = lookup;
      syncBuiltinESMExports();
    });
    const readFrom = (blobHost, ...more) => {
      ghcr.intercept = (req, res) => res.writeHead(307, { location: `http://${blobHost}${req.url}` }).end();
      const hosts = [ghcr.host, ...more];
      return clientFor(t, { restriction: { namedHosts: hosts, allowedHosts: hosts } }).blob(
        app(ghcr),
        blob,
        100,
      );
    };
    t.equal(String(await readFrom("pkg.eu.cdn.test", "*.cdn.test")), "content");
    await t.rejects(readFrom("pkg.cdn.test"), /pkg.cdn.test is not among the hosts/);
    for (const host of ["cdn.test", "pkgcdn.test", "pkg.cdn.test.other.test"])
      await t.rejects(readFrom(host, "*.cdn.test"), /is not among the hosts/, host);
    await t.rejects(readFrom("pkg.cdn.test", "*.cdn.test:5000"), /is not among the hosts/);
    await t.rejects(readFrom("local.cdn.test", "*.cdn.test"), /loopback or link-local/);
    await t.rejects(readFrom("*.local.test", "*.local.test"), /loopback or link-local/);
  });

  await t.test("a download resumes where it broke", async (t) => {
    const text = randomBytes(100_000).toString("hex");
    const [base, top] = [await tarOf({ base: "1" }), await tarOf({ top: text })];
    const digest = await pushImage(registry.host, "app", { layers: [{ bytes: base }, { bytes: top }] });
    const [flaky, layersFolder] = [await front(t), join(scratch(), "layers")];
    const from = (req) => Number(/\d+/.exec(req.headers.range ?? "0")[0]);
    const range = (start) => ({ "content-range": `bytes ${start}-${top.length - 1}/${top.length}` });
    const answers = {
      rest: (req, res) => res.writeHead(206, range(from(req))).end(top.subarray(from(req))),
      whole: (_, res) => res.end(top),
      wrongRange: (_, res) => res.writeHead(206, range(1)).end(top.subarray(1)),
      garbage: (req, res) =>
        res.writeHead(206, range(from(req))).end(Buffer.alloc(top.length - from(req), 1)),
      cut: (_, res) => res.write(top.subarray(0, 10_000), () => res.socket.end()),
      busy: (_, res) => res.writeHead(429, { "retry-after": "120" }).end(),
    };
    /** Returns the files or the error, and where each request for a layer began. */
    async function pull(...script) {
      const [asked, destination] = [[], join(scratch(), "out")];
      flaky.intercept = (req, res, forward) => {
        if (req.url.endsWith(digestOf(base))) asked.push("base");
        if (!req.url.endsWith(digestOf(top))) return forward();
        asked.push(from(req));
        return answers[script.shift()](req, res);
      };
      const pulling = pullImage(clientFor(t), { ...app(flaky), digest }, { destination, layersFolder });
      return [await failure(pulling.then(() => contentsOf(destination))), asked];
    }
    const files = { base: "1", top: text };
    t.same(await pull("cut", "rest"), [files, ["base", 0, 10_000]]);
    t.same(await pull("cut", "whole"), [files, ["base", 0, 10_000]], "from a server that ignores Range");
    t.same(await pull("cut", "wrongRange", "whole"), [files, ["base", 0, 10_000, 0]]);

    t.match(await pull("cut", "busy"), [{ waitMs: 120_000 }, ["base", 0, 10_000]]);
    t.same(
      await pull("rest"),
      [files, [10_000]],
      "a later pull keeps the verified layer, and the partial one",
    );
    t.notOk(existsSync(layersFolder));

    const [error] = await pull("cut", "garbage");
    t.match(error.message, /has the wrong digest/);
    t.notOk(error instanceof UnpackError, "damage in transit is no fault of the image");
    t.same(await pull("whole"), [files, [0]], "and its bytes are dropped");
  });

  await t.test("a bundle on a base image gives only its own folders", async (t) => {
    const pull = async (files, only) => {
      const base = { "etc/mtab": { symlink: "/proc/mounts" }, "etc/hosts": "x", "manifests.old/a": "x" };
      const digest = await pushImage(registry.host, "app", { layers: [{ files: base }, { files }] });
      const destination = join(scratch(), "out");
      await pullImage(clientFor(t), { ...app(registry), digest }, { destination, only });
      return contentsOf(destination);
    };
    const only = ["manifests", "metadata"];
    const files = { "manifests/a": "a", "metadata/b": { symlink: "../manifests/a" } };
    t.same(await pull(files, only), files);
    t.type(await failure(pull(files)), UnpackError, "the whole image cannot be unpacked");
    await t.rejects(
      pull({ "manifests/a": { symlink: "/etc/hosts" } }, only),
      /symlink "manifests\/a" leaves the folders manifests and metadata of the image/,
    );
  });
});

t.test("a Docker config's globs match label by label, as in the kubelet", async (t) => {
  const keys = ["*.example.com", "one.example.com", "*.example.com/team", "*.*.test:5000", "app*-eu.test"];
  const auths = Object.fromEntries(keys.map((key) => [key, { username: key }]));
  const access = loopbackAccess({ credentials: parseDockerConfig(JSON.stringify({ auths })) });
  const cases = {
    "two.example.com/a": "*.example.com",
    "two.example.com:443/a": "*.example.com",
    "one.example.com/a": "one.example.com",
    "one.example.com/team/a": "*.example.com/team",
    "a.b.test:5000/a": "*.*.test:5000",
    "app1-eu.test/a": "app*-eu.test",
    "example.com/a": undefined,
    "a.b.example.com/a": undefined,
    "two.example.com.test/a": undefined,
    "two.example.com:5000/a": undefined,
    "a.b.test/a": undefined,
    "app1-us.test/a": undefined,
  };
  for (const [image, key] of Object.entries(cases))
    t.equal(endpointFor(parseImageReference(image), access).credential?.username, key, image);
});

t.test("a 401 names the credential helper that was skipped", async (t) => {
  const registry = await started(
    t,
    serve(({ headers }, res) =>
      headers.authorization === basic("me", "pw")
        ? res.end('{"tags":["v1"]}')
        : res.writeHead(401, { "www-authenticate": "Basic" }).end(),
    ),
  );
  const tagsWith = (...configs) =>
    clientFor(t, {
      credentials: configs.flatMap((config) => parseDockerConfig(JSON.stringify(config))),
    }).tags(app(registry));
  const store = { auths: { [registry.host]: {} }, credsStore: "desktop" };
  await t.rejects(tagsWith(store), /401.*credential helper "desktop", which Chandler does not run/);
  await t.rejects(
    tagsWith({ ...store, credHelpers: { [registry.host]: "ecr-login" } }),
    /helper "ecr-login"/,
  );
  await t.rejects(tagsWith({ credHelpers: { "other.test": "ecr-login" } }), /supply credentials/);
  const login = { auths: { [registry.host.replace(/^\d+/, "*")]: { username: "me", password: "pw" } } };
  t.same(await tagsWith(store, login), ["v1"], "a skipped entry hides no login");
});

t.test("registries and Git trust the system's CAs", needs({ tools: ["git"] }), async (t) => {
  const { ca, key, cert } = intermediateTls();
  const registry = await started(
    t,
    serve((_, res) => res.end("{}"), { key, cert }),
  );
  const git = await started(t, startGitServer({ tls: { key, cert } }));
  const repository = await git.repository("catalog");
  await repository.commit({ a: "1" });
  const folder = join(scratch(), "certs");
  mkdirSync(folder);
  writeFileSync(join(folder, "site.pem"), ca);
  // A process reads the system's CAs once, so each case has its own.
  const connect = async (env, caCertificates = []) => {
    const script = `
      const { withClient } = await import(${JSON.stringify(import.meta.resolve("../../artifacts/sources/oci/client.js"))});
      const { resolveGitRef } = await import(${JSON.stringify(import.meta.resolve("../../artifacts/sources/git/repository.js"))});
      const [access, name, url] = JSON.parse(process.argv[1]);
      const ping = withClient(access, new AbortController().signal, (client) => client.ping(name));
      console.log((await Promise.allSettled([ping, resolveGitRef({ url }, access)])).map((one) => one.status).join());`;
    const input = JSON.stringify([
      loopbackAccess({ plainHttpHosts: [], caCertificates }),
      app(registry),
      repository.url,
    ]);
    return String(await run(process.execPath, ["--input-type=module", "-e", script, input], { env })).trim();
  };
  t.equal(await connect({}), "rejected,rejected");
  t.equal(await connect({ SSL_CERT_FILE: join(folder, "site.pem") }), "fulfilled,fulfilled");
  t.equal(
    await connect({ SSL_CERT_DIR: folder }, [privateTls().ca]),
    "fulfilled,fulfilled",
    "beside --registry-ca",
  );
});

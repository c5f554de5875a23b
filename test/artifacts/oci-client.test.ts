import t from "tap";
import { parseDockerConfig } from "../../artifacts/formats/oci/docker-config.ts";
import { NotFoundError, parseManifest } from "../../artifacts/formats/oci/manifest.ts";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { proxyFor } from "../../artifacts/sources/network/proxy.ts";
import { isLocalAddress, lookupRemoteOnly } from "../../artifacts/sources/network/restriction.ts";
import { parseChallenge } from "../../artifacts/sources/oci/challenge.ts";
import { OciClient } from "../../artifacts/sources/oci/client.ts";
import { endpointFor } from "../../artifacts/sources/oci/endpoint.ts";
import { parseRetryAfter } from "../../lib/text/retry-after.ts";
import { basic, privateTls, startAuthRegistry } from "../support/auth-registry.ts";
import { freePort, needs } from "../support/environment.ts";
import { setVariables, startForwardProxy } from "../support/forward-proxy.ts";
import { digestOf, pushBlob, pushImage, startProxy, startRegistry } from "../support/registry.ts";
import { loopbackAccess } from "../support/source-access.ts";

const image = { files: { a: "1" } };
const withAuthRegistry = needs({ tools: ["docker-registry"] });

function clientFor(t, overrides, signal) {
  const client = new OciClient(loopbackAccess(overrides), signal);
  t.teardown(() => client.close());
  return client;
}

async function started(t, starting) {
  const server = await starting;
  t.teardown(server.stop);
  return server;
}

const app = ({ host }, repository = "team/app") => ({ registry: host, repository });

t.test("image references", async (t) => {
  const digest = digestOf("");
  const cases = {
    nginx: { registry: "docker.io", repository: "library/nginx" },
    "team/app:1.0": { registry: "docker.io", repository: "team/app", tag: "1.0" },
    "index.docker.io/nginx:1": { registry: "docker.io", repository: "library/nginx", tag: "1" },
    " localhost/a\n": { registry: "localhost", repository: "a" },
    "Quay.IO:5000/a/b__c--d": { registry: "quay.io:5000", repository: "a/b__c--d" },
    [`[::1]:5000/a:V_1@${digest}`]: { registry: "[::1]:5000", repository: "a", tag: "V_1", digest },
    "http://registry/a:1": { registry: "registry", repository: "a", plainHttp: true, tag: "1" },
    "oci://ghcr.io/a": { registry: "ghcr.io", repository: "a" },
  };
  for (const [text, expected] of Object.entries(cases)) t.strictSame(parseImageReference(text), expected);
  const refused = {
    "": /the repository must/,
    "quay.io/App": /the repository must/,
    "quay.io/a/../b": /the repository must/,
    "quay.io/a:": /a tag is/,
    "quay.io/a:-1": /a tag is/,
    "quay.io:99999/a": /host\[:port\]/,
    "quay.io/a@sha256:abc": /not a supported digest/,
    "me:secret@quay.io/a": /^an image reference may not hold credentials; use a pull secret$/,
    ["a".repeat(1001)]: /at most 1000/,
  };
  for (const [text, message] of Object.entries(refused))
    t.throws(() => parseImageReference(text), { message });
});

t.test("malformed manifests are named", async (t) => {
  const parse = (text) => () => parseManifest(Buffer.from(text));
  t.throws(parse("<html>"), /not valid JSON/);
  t.throws(parse("[]"), /not a JSON object/);
  t.throws(parse('{"schemaVersion":1}'), /schema 1/);
  t.throws(parse('{"layers":{}}'), /layers must be a list/);
  t.throws(parse('{"layers":[{"digest":"a","size":-1}]}'), /layers\[0\] needs a digest and a size/);
  t.strictSame(parse('\uFEFF{"layers":null,"annotations":{"a":"b","c":1}}')(), { annotations: { a: "b" } });
});

t.test("Docker configs", async (t) => {
  const auths = {
    "https://index.docker.io/v1/": { auth: btoa("me:pass:word\n") },
    "http://Quay.io:5000/team/": { username: "robot", password: "pw" },
    "azure.example": { auth: btoa("0000:"), identitytoken: "refresh" },
    "token.example/v2": { registrytoken: "access" },
    "helper.example": {},
  };
  const expected = [
    { registry: "docker.io", username: "me", password: "pass:word" },
    { registry: "quay.io:5000", pathPrefix: "team", username: "robot", password: "pw" },
    { registry: "azure.example", username: "0000", refreshToken: "refresh" },
    { registry: "token.example", accessToken: "access" },
  ];
  t.strictSame(parseDockerConfig(JSON.stringify({ auths, credsStore: "desktop" })), [
    ...expected,
    { registry: "helper.example", helper: "desktop" },
  ]);
  t.strictSame(
    parseDockerConfig(`\uFEFF${JSON.stringify(auths, null, 2).replaceAll("\n", "\r\n")}`),
    expected,
    "legacy, from Windows",
  );
  t.strictSame(parseDockerConfig('{"credsStore":"desktop"}'), []);
  t.throws(() => parseDockerConfig('{"auths": secret}'), {
    message: /^the Docker config is not valid JSON$/,
  });
  t.throws(
    () => parseDockerConfig('{"auths":{"a.io":{"auth":"secret"}}}'),
    /"auth" for a.io must be the base64/,
  );
});

t.test("mirrors and credentials go by the longest prefix of whole segments", async (t) => {
  const access = loopbackAccess({
    plainHttpHosts: ["plain.example:5000"],
    mirrors: [
      { from: "quay.io", to: "mirror.example/quay" },
      { from: "quay.io/team/", to: "http://team.example" },
      { from: "index.docker.io/library/redis", to: "mirror.example/cache" },
    ],
    credentials: [
      { registry: "quay.io", username: "quay" },
      { registry: "mirror.example:443", username: "mirror" },
      { registry: "mirror.example", pathPrefix: "quay/private", username: "private" },
      { registry: "docker.io", username: "hub" },
    ],
  });
  const cases = {
    "quay.io/team/app": "http://team.example/app as nobody",
    "quay.io/teams/app": "https://mirror.example/quay/teams/app as mirror",
    "quay.io/private/app": "https://mirror.example/quay/private/app as private",
    "quay.io/privateer": "https://mirror.example/quay/privateer as mirror",
    "quay.io.example/app": "https://quay.io.example/app as nobody",
    "quay.io:5000/app": "https://quay.io:5000/app as nobody",
    redis: "https://mirror.example/cache as mirror",
    nginx: "https://registry-1.docker.io/library/nginx as hub",
    "plain.example:5000/app": "http://plain.example:5000/app as nobody",
    "plain.example:5001/app": "https://plain.example:5001/app as nobody",
  };
  for (const [text, expected] of Object.entries(cases)) {
    const { origin, repository, credential } = endpointFor(parseImageReference(text), access);
    t.equal(`${origin.href}${repository} as ${credential?.username ?? "nobody"}`, expected);
  }
  t.throws(
    () => endpointFor({ registry: "quay.io", repository: "../admin" }, access),
    /not a valid repository/,
  );
});

t.test("challenges and Retry-After", async (t) => {
  t.strictSame(
    parseChallenge(
      'Basic realm="Bearer", BEARER Realm="https://a/t?x=1,2",service=s, scope="repository:a:pull,push"',
    ),
    {
      scheme: "bearer",
      realm: "https://a/t?x=1,2",
      service: "s",
      scope: "repository:a:pull,push",
    },
  );
  t.strictSame(
    ["Basic", "Negotiate", undefined].map((header) => parseChallenge(header)),
    [{ scheme: "basic" }, undefined, undefined],
  );
  const headers = ["7", new Date(65_000).toUTCString(), new Date(0).toUTCString(), "soon", undefined];
  t.strictSame(
    headers.map((header) => parseRetryAfter(header, 60_000)),
    [7000, 5000, 0, 0, 0],
  );
});

t.test("NO_PROXY takes domains, ports and address ranges", async (t) => {
  const environment = {
    https_proxy: "proxy.example:3128",
    NO_PROXY: ".corp.example, Inner.example:5000,10.0.0.0/8,fd00::/8,::1,1.2.3.4/99",
  };
  const direct = ["corp.example", "a.corp.example", "inner.example:5000", "10.1.2.3", "[fd00::1]", "[::1]"];
  const proxied = ["notcorp.example", "inner.example", "11.0.0.1", "1.2.3.4"];
  t.strictSame(
    [...direct, ...proxied].map((host) => proxyFor(new URL(`https://${host}`), environment)),
    [...direct.map(() => undefined), ...proxied.map(() => "http://proxy.example:3128")],
  );
  t.equal(proxyFor(new URL("http://a.example"), environment), undefined);
  t.equal(proxyFor(new URL("https://a.example"), { ...environment, NO_PROXY: "*" }), undefined);
});

t.test("loopback and link-local addresses are known in every spelling", async (t) => {
  const local = [
    "127.0.0.1",
    "127.9.9.9",
    "0.0.0.0",
    "169.254.1.1",
    "::",
    "::1",
    "::ffff:127.0.0.1",
    "::ffff:a9fe:101",
    "::ffff:0:0",
    "fe80::1%eth0",
    "febf::1",
    "64:ff9b::7f00:1",
  ];
  const remote = [
    "10.0.0.1",
    "128.0.0.1",
    "169.255.0.1",
    "192.0.2.1",
    "::ffff:192.0.2.1",
    "2001:db8::1",
    "fd00::1",
  ];
  t.strictSame([...local, ...remote].filter(isLocalAddress), local);
  for (const all of [true, false]) {
    const errorFor = (name) => new Promise((resolve) => lookupRemoteOnly(name, { all }, resolve));
    t.match(await errorFor("localhost"), { message: /loopback or link-local/ });
    t.equal(await errorFor("192.0.2.1"), null);
  }
});

t.test("an open registry", needs({ tools: ["crane"] }), async (t) => {
  const registry = await started(t, startRegistry());
  const digest = await pushImage(registry.host, "team/app:v1", image);
  const blob = await pushBlob(registry.host, "team/app", "content");
  const front = (t, options = {}) => started(t, startProxy(registry.host, options));
  const redirectTo = (origin) => (req, res) => res.writeHead(307, { location: origin + req.url }).end();

  t.test("gives digests, manifests, blobs and tags over pooled connections", async (t) => {
    const proxy = await front(t);
    let connections = 0;
    proxy.server.on("connection", () => connections++);
    const client = clientFor(t);
    t.equal(await client.resolveDigest(app(proxy), "v1"), digest);
    t.strictSame(proxy.requests, [{ method: "HEAD", url: "/v2/team/app/manifests/v1" }]);
    await client.ping(app(proxy));
    t.equal((await client.manifest(app(proxy), "v1")).digest, digest);
    t.equal(String(await client.blob(app(proxy), blob, 7)), "content");
    t.strictSame(await client.tags(app(proxy)), ["v1"]);
    for (let poll = 0; poll < 10; poll++) await client.resolveDigest(app(proxy), "v1");
    t.ok(connections <= 2, `${connections} connections`);
    t.type(await client.manifest(app(proxy), "v2").catch((error) => error), NotFoundError);
    await t.rejects(client.resolveDigest(app(proxy), "v2"), {
      message: `team/app:v2 was not found on ${proxy.host}`,
    });
    await t.rejects(client.blob(app(proxy), blob, 6), /larger than the limit of 6 bytes/);
    await t.rejects(client.manifest(app(proxy), "../../x"), /not a valid tag/);
    await t.rejects(client.blob(app(proxy), { ...blob, digest: "sha256:../x" }, 7), /not a supported digest/);
  });

  t.test("is not trusted about digests or sizes", async (t) => {
    const proxy = await front(t);
    const client = clientFor(t);
    proxy.intercept = (_req, _res, forward) => forward((body) => `${body} `);
    await t.rejects(client.manifest(app(proxy), digest), /has the wrong digest/);
    await t.rejects(client.manifest(app(proxy), "v1"), /has the wrong digest/);
    proxy.intercept = (_req, res) => res.end(Buffer.alloc(5 << 20));
    await t.rejects(client.manifest(app(proxy), "v1"), /larger than the limit of 4 MiB/);
    proxy.intercept = (_req, res) => res.end("content");
    t.equal(
      String(await client.blob(app(proxy), { ...blob, digest: digestOf("content", "sha512") }, 7)),
      "content",
    );
    await t.rejects(
      client.blob(app(proxy), { ...blob, digest: digestOf("other", "sha512") }, 7),
      /wrong digest/,
    );
    proxy.intercept = (req, res, forward) => (req.method === "HEAD" ? res.end() : forward());
    t.equal(
      await client.resolveDigest(app(proxy), "v1"),
      digest,
      "a HEAD without a digest falls back to GET",
    );
    proxy.intercept = (_req, res) => res.writeHead(404).end("<html>");
    await t.rejects(client.ping(app(proxy)), /is not an OCI registry/);
  });

  t.test("may page its tags, but not for ever", async (t) => {
    const proxy = await front(t);
    const page = (tags, next) => ({ tags, link: next && `</first>; rel="prev", <${next}>; rel="next"` });
    const pages = {
      "": page(["a", "b"], "/v2/team/app/tags/list?last=b"),
      "last=b": page(null, "http://inner.example.test/v2/team/app/tags/list?last=c"),
      "last=c": page(["d"]),
    };
    proxy.intercept = (req, res) => {
      const { tags, link = "" } = pages[req.url.split("?")[1] ?? ""];
      res.writeHead(200, { link }).end(JSON.stringify({ tags }));
    };
    t.strictSame(await clientFor(t).tags(app(proxy)), ["a", "b", "d"]);
    pages["last=c"] = page(["d"], "?last=b");
    await t.rejects(clientFor(t).tags(app(proxy)), /does not end/);
  });

  t.test("is retried a bounded number of times, and no sooner than it asks", async (t) => {
    const proxy = await front(t);
    const client = clientFor(t);
    let busyUntil;
    proxy.intercept = (_req, res, forward) => {
      if (proxy.requests.length === 1) return res.destroy();
      busyUntil ??= Date.now() + 1900;
      return Date.now() < busyUntil ? res.writeHead(429, { "retry-after": "2" }).end() : forward();
    };
    t.equal(await client.resolveDigest(app(proxy), "v1"), digest);
    t.equal(proxy.requests.splice(0).length, 3);
    proxy.intercept = (_req, res) => res.writeHead(503).end();
    await t.rejects(
      client.tags(app(proxy)),
      /answered 503 Service Unavailable for the tag list of team\/app$/,
    );
    t.equal(proxy.requests.splice(0).length, 4);
    proxy.intercept = (_req, res) =>
      res.writeHead(429, { "retry-after": "3600" }).end('{"errors":[{"code":"TOOMANYREQUESTS"}]}');
    await t.rejects(client.tags(app(proxy)), /\(TOOMANYREQUESTS\).*asks to wait 3600 seconds/);
    t.equal(proxy.requests.length, 1);
  });

  t.test("an abort ends a request at any stage", async (t) => {
    const proxy = await front(t);
    const stages = {
      "before the answer": (_res, abort) => abort(),
      "within the body": (res, abort) => res.write("con", () => setImmediate(() => abort())),
      "before a retry": (res, abort) =>
        res.writeHead(503, { "retry-after": "30" }).end(() => setImmediate(() => abort())),
    };
    for (const [stage, answer] of Object.entries(stages)) {
      const stop = new AbortController();
      proxy.intercept = (_req, res) => answer(res, () => stop.abort(new Error(stage)));
      await t.rejects(clientFor(t, {}, stop.signal).blob(app(proxy), blob, 7), { message: stage });
    }
    await t.rejects(clientFor(t, {}, AbortSignal.abort(new Error("too late"))).ping(app(proxy)), /too late/);
    t.equal(proxy.requests.length, 3);
  });

  t.test("connection errors name the host and the remedy", async (t) => {
    const closed = { host: `127.0.0.1:${await freePort()}` };
    await t.rejects(clientFor(t).ping(app(closed)), {
      message: `cannot read from ${closed.host}: connection refused`,
    });
    const strict = clientFor(t, { plainHttpHosts: [] });
    await t.rejects(strict.ping(app(registry)), /name it with --plain-http/);
    await t.rejects(strict.ping(app(await front(t, { tls: privateTls() }))), /with --registry-ca/);
    t.equal(await strict.resolveDigest({ ...app(registry), plainHttp: true }, "v1"), digest);
  });

  t.test("redirects carry no credentials to another host", async (t) => {
    const [proxy, storage] = [await front(t), await front(t)];
    const client = clientFor(t, { credentials: [{ registry: proxy.host, username: "me", password: "pw" }] });
    const offered = [];
    proxy.intercept = (req, res) => {
      if (req.headers.authorization !== basic("me", "pw"))
        res.writeHead(401, { "www-authenticate": "Basic" }).end();
      else if (req.url.startsWith("/v2")) redirectTo("/moved")(req, res);
      else redirectTo(`http://${storage.host}`)({ url: req.url.replace("/moved", "") }, res);
    };
    storage.intercept = (req, res, forward) => {
      offered.push(req.headers.authorization);
      if (req.url.includes("blobs")) forward();
      else res.writeHead(401, { "www-authenticate": `Bearer realm="http://${storage.host}/token"` }).end();
    };
    t.equal(String(await client.blob(app(proxy), blob, 7)), "content");
    await t.rejects(client.tags(app(proxy)), /answered 401/);
    t.strictSame(offered, [undefined, undefined]);
    proxy.intercept = redirectTo("");
    await t.rejects(client.tags(app(proxy)), /redirects more than 10 times/);
  });

  t.test("a refresh token is not posted on to another host", async (t) => {
    const [proxy, other] = [await front(t), await front(t)];
    proxy.intercept = (req, res) => {
      if (req.url === "/token") redirectTo(`http://${other.host}`)(req, res);
      else res.writeHead(401, { "www-authenticate": `Bearer realm="http://${proxy.host}/token"` }).end();
    };
    const client = clientFor(t, { credentials: [{ registry: proxy.host, refreshToken: "secret" }] });
    await t.rejects(client.tags(app(proxy)), /redirects a login/);
    t.strictSame(other.requests, []);
  });

  t.test("redirects and token realms obey the TLS rule and the restriction", async (t) => {
    const [secure, inner] = [await front(t, { tls: privateTls() }), await front(t)];
    const resolve = (overrides) =>
      clientFor(t, {
        caCertificates: [privateTls().ca],
        plainHttpHosts: [inner.host],
        ...overrides,
      }).resolveDigest(app(secure), "v1");
    const both = [secure.host, inner.host];
    const toRealm = (_req, res) =>
      res.writeHead(401, { "www-authenticate": `Bearer realm="http://${inner.host}/token"` }).end();
    for (secure.intercept of [toRealm, redirectTo(`http://${inner.host}`)]) {
      await t.rejects(resolve({ plainHttpHosts: [] }), /from HTTPS to plain HTTP/);
      await t.rejects(resolve({ restriction: { namedHosts: [secure.host] } }), {
        message: `${inner.host} is a loopback`,
      });
      await t.rejects(resolve({ restriction: { namedHosts: both, allowedHosts: [secure.host] } }), {
        message: `${inner.host} is not among`,
      });
    }
    const port = inner.host.split(":")[1];
    for (const name of ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:127.0.0.1]"]) {
      const client = clientFor(t, { restriction: { namedHosts: [secure.host] } });
      await t.rejects(
        client.ping({ registry: `${name}:${port}`, repository: "a", plainHttp: true }),
        /is a loopback/,
        name,
      );
    }
    t.strictSame(inner.requests, []);
    t.equal(await resolve({ restriction: { namedHosts: both, allowedHosts: both } }), digest);
  });

  t.test("is reached through a mirror or a proxy", async (t) => {
    const mirrors = [{ from: "images.example.test/org", to: `${registry.host}/team` }];
    t.equal(
      await clientFor(t, { mirrors }).resolveDigest(parseImageReference("images.example.test/org/app"), "v1"),
      digest,
    );

    const plain = await startForwardProxy(t, registry.host);
    const tunnel = await startForwardProxy(t, (await front(t, { tls: privateTls() })).host);
    setVariables(t, {
      HTTP_PROXY: `http://${plain.host}`,
      HTTPS_PROXY: tunnel.host,
      NO_PROXY: registry.host,
    });
    const client = clientFor(t, { caCertificates: [privateTls().ca] });
    const remote = app({ host: "images.example.test" });
    for (const name of [remote, { ...remote, plainHttp: true }, app(registry)])
      t.equal(await client.resolveDigest(name, "v1"), digest);
    await t.rejects(clientFor(t, { restriction: { namedHosts: [] } }).ping(app(plain)), /is a loopback/);
    t.strictSame(tunnel.requests, [{ method: "CONNECT", url: "images.example.test:443" }]);
    t.strictSame(plain.requests, [
      { method: "HEAD", url: "http://images.example.test/v2/team/app/manifests/v1" },
    ]);
    await t.rejects(client.ping(app({ host: "other.test" })), /other.test through the proxy .*altnames/);
  });
});

for (const mode of ["password", "token"]) {
  t.test(`login by ${mode}, over TLS with a private CA`, withAuthRegistry, async (t) => {
    const registry = await started(t, startAuthRegistry({ mode, tls: true }));
    const digest = await pushImage(registry.host, "team/app:v1", image);
    const clientWith = (credentials) =>
      clientFor(t, { plainHttpHosts: [], caCertificates: [registry.ca], credentials });
    const [credential] = parseDockerConfig(registry.dockerConfig);
    const client = clientWith([credential]);
    const { manifest } = await client.manifest(app(registry), digest);
    t.equal(JSON.parse(await client.blob(app(registry), manifest.config, 1000)).os, "linux");
    t.strictSame(await client.tags(app(registry)), ["v1"]);
    t.type(await client.manifest(app(registry), "v2").catch((error) => error), NotFoundError);

    // This runs after a success, so that a login leaking through the shared cache would show.
    await clientWith([]).ping(app(registry));
    await t.rejects(
      clientWith([]).resolveDigest(app(registry), "v1"),
      /401 Unauthorized.*supply credentials/,
    );
    await t.rejects(
      clientWith([{ ...credential, password: "wrong" }]).tags(app(registry)),
      /401 Unauthorized.*check that the credentials/,
    );
  });

  t.test(`with login by ${mode}, a later poll costs one request`, withAuthRegistry, async (t) => {
    const registry = await started(t, startAuthRegistry({ mode }));
    const digest = await pushImage(registry.host, "team/app:v1", image);
    const proxy = await started(t, startProxy(registry.host));
    const credentials = [{ registry: proxy.host, username: registry.username, password: registry.password }];
    const requestsOfPoll = async (restriction) => {
      t.equal(await clientFor(t, { credentials, restriction }).resolveDigest(app(proxy), "v1"), digest);
      return proxy.requests.splice(0).length + (registry.tokenServer?.requests.splice(0).length ?? 0);
    };
    const withLogin = mode === "token" ? 3 : 2;
    t.equal(await requestsOfPoll(), withLogin);
    t.equal(await requestsOfPoll(), 1);
    t.equal(
      await requestsOfPoll({ namedHosts: ["127.0.0.1"] }),
      withLogin,
      "a restricted client logs in for itself",
    );
  });
}

t.test("tokens", withAuthRegistry, async (t) => {
  const registry = await started(t, startAuthRegistry({ mode: "token" }));
  const { host, username, password, refreshToken, tokenServer } = registry;
  const names = ["team/app", "team/other", "team/expiring", "public/app"];
  for (const name of names) await pushImage(host, `${name}:v1`, image);
  const clientWith = (credential) => clientFor(t, { credentials: [{ registry: host, ...credential }] });
  const asked = () =>
    tokenServer.requests
      .splice(0)
      .map(({ method, scopes }) => `${method} ${scopes.join(" ")}`)
      .sort();

  const client = clientWith({ username, password });
  await Promise.all(Array.from({ length: 20 }, (_, index) => client.tags(app(registry, names[index % 2]))));
  t.strictSame(
    asked(),
    ["GET repository:team/app:pull", "GET repository:team/other:pull"],
    "one for each scope",
  );

  t.strictSame(await client.repositoriesBelow(app(registry, "team")), ["app", "expiring", "other"]);
  t.match(asked(), ["GET registry:catalog:*"], "the list of repositories has a scope of its own");

  tokenServer.lifetimes.push(-600);
  t.strictSame(await client.tags(app(registry, "team/expiring")), ["v1"]);
  t.equal(asked().length, 2, "one that expires before its stated time is replaced");

  t.strictSame(await clientWith({ refreshToken }).tags(app(registry)), ["v1"]);
  t.strictSame(asked(), ["POST repository:team/app:pull"]);
  t.strictSame(await clientWith({ accessToken: registry.accessToken("team/app") }).tags(app(registry)), [
    "v1",
  ]);
  t.strictSame(asked(), []);
  t.strictSame(await clientFor(t).tags(app(registry, "public/app")), ["v1"]);
  t.strictSame(asked(), ["GET repository:public/app:pull"]);
});

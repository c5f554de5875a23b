// A real registry holds the content, and a proxy before it plays the habits of hosted ones.
import t from "tap";
import { buildArtifact } from "../../artifacts/formats/oci/artifact.ts";
import { NotFoundError } from "../../artifacts/formats/oci/manifest.ts";
import { DeleteRefusedError, OciPusher } from "../../artifacts/sources/oci/pusher.ts";
import { privateTls, startAuthRegistry } from "../support/auth-registry.ts";
import { needs } from "../support/environment.ts";
import { setVariables, startForwardProxy } from "../support/forward-proxy.ts";
import { serve, startProxy, startRegistry } from "../support/registry.ts";
import { loopbackAccess } from "../support/source-access.ts";

const blob = (text) => ({ mediaType: "application/octet-stream", bytes: Buffer.from(text) });
const artifact = (text) => buildArtifact(blob("{}"), [blob(text)]);
const at = ({ host }, repository) => ({ registry: host, repository });
const failure = (promise) => promise.catch((error) => error);

async function started(t, starting) {
  const server = await starting;
  t.teardown(server.stop);
  return server;
}

function pusherFor(t, overrides, signal) {
  const pusher = new OciPusher(loopbackAccess(overrides), signal);
  t.teardown(() => pusher.close());
  return pusher;
}

t.test("pushing", needs({ tools: ["crane"] }), async (t) => {
  const registry = await started(t, startRegistry());
  const front = (t, options) => started(t, startProxy(registry.host, options));

  await t.test("asks for the scope that a challenge names, as Azure needs for tags", async (t) => {
    const asked = [];
    const tokenServer = await started(
      t,
      serve((req, res) => {
        asked.push(new URL(req.url, "http://token").searchParams.getAll("scope").join(" "));
        res.end(JSON.stringify({ token: asked.at(-1) }));
      }),
    );
    const azure = await front(t);
    azure.intercept = (req, res, forward) => {
      const action = req.url.includes("/tags/") ? "metadata_read" : req.method === "HEAD" ? "pull" : "push";
      if (req.headers.authorization?.includes(action)) return forward();
      const challenge = `Bearer realm="http://${tokenServer.host}",scope="repository:azure:${action}"`;
      res.writeHead(401, { "www-authenticate": challenge }).end();
    };
    const [pusher, name] = [pusherFor(t), at(azure, "azure")];
    await pusherFor(t).push(at(registry, "azure"), "v1", artifact("1"));
    const [, tags] = await Promise.all([pusher.resolveDigest(name, "v1"), pusher.tags(name)]);
    t.same(tags, ["v1"], "even beside a request that needs another scope");
    await pusher.push(name, "v2", artifact("2"));
    t.same(await pusher.tags(name), ["v1", "v2"]);
    t.same([...new Set(asked)].sort(), [
      "repository:azure:pull,push",
      "repository:azure:pull,push repository:azure:metadata_read",
    ]);
  });

  await t.test("takes Artifactory's 403 for a missing tag only if the tag list agrees", async (t) => {
    const artifactory = await front(t);
    const forbid = (pattern) => {
      artifactory.intercept = (req, res, forward) =>
        req.method !== "PUT" && pattern.test(req.url) ? res.writeHead(403).end() : forward();
    };
    const [pusher, name] = [pusherFor(t), at(artifactory, "virtual")];
    forbid(/manifests/);
    t.type(await failure(pusher.resolveDigest(name, "v1")), NotFoundError, "in a new repository");
    await pusher.push(name, "v1", artifact("1"));
    t.type(await failure(pusher.resolveDigest(name, "v2")), NotFoundError);
    t.match(await failure(pusher.resolveDigest(name, "v1")), { status: 403 }, "a listed tag is not absent");
    forbid(/manifests|tags/);
    const error = await failure(pusher.resolveDigest(name, "v2"));
    t.notOk(error instanceof NotFoundError);
    t.match(error.message, /403 Forbidden.*tag list is refused too.*every member of a virtual repository/);
  });

  await t.test("sends blobs unasked, and takes a refusal only of one that the registry lacks", async (t) => {
    const proxy = await front(t);
    const [pusher, name] = [pusherFor(t), at(proxy, "write-once")];
    await pusher.push(name, "v1", artifact("written once"));
    t.same(
      proxy.requests.map(({ method }) => method),
      ["POST", "PUT", "POST", "PUT", "PUT"],
    );
    proxy.intercept = (req, res, forward) =>
      req.method === "PUT" && req.url.includes("/uploads/") ? res.writeHead(403).end() : forward();
    await pusher.push(name, "v2", artifact("written once"));
    t.match(await failure(pusher.push(name, "v3", artifact("never written"))), { status: 403 });
    t.same(await pusher.tags(name), ["v1", "v2"]);
  });

  await t.test("refuses a name that is too deep for Docker Hub, without blaming the login", async (t) => {
    const proxy = await startForwardProxy(t, registry.host);
    setVariables(t, { HTTP_PROXY: proxy.host, HTTPS_PROXY: proxy.host, NO_PROXY: "", no_proxy: "" });
    const pusher = pusherFor(t, { plainHttpHosts: ["docker.io"] });
    for (const host of ["docker.io", "registry-1.docker.io"])
      await t.rejects(
        pusher.push(at({ host }, "me/team/app"), "v1", artifact("1")),
        /Docker Hub allows only two path segments, so it cannot hold me\/team\/app/,
      );
    t.same(proxy.requests, []);
    await pusher.push(at({ host: "docker.io" }, "me/app"), "v1", artifact("1"));
    t.same(await pusher.tags(at({ host: "docker.io" }, "me/app")), ["v1"]);
  });

  await t.test("keeps HTTPS when a registry behind a TLS proxy names itself with http://", async (t) => {
    const { ca, key, cert } = privateTls();
    const proxy = await front(t, { tls: { key, cert } });
    let uploadHost = proxy.host;
    proxy.intercept = (req, res, forward) =>
      req.method === "POST"
        ? res.writeHead(202, { location: `http://${uploadHost}${req.url}7` }).end()
        : forward();
    const pusher = pusherFor(t, { plainHttpHosts: [], caCertificates: [ca] });
    await pusher.push(at(proxy, "proxied"), "v1", artifact("behind TLS"));
    t.ok(proxy.requests.some(({ method, url }) => method === "PUT" && url.includes("/uploads/7")));
    uploadHost = registry.host;
    await t.rejects(pusher.push(at(proxy, "proxied"), "v2", artifact("elsewhere")), /HTTPS to plain HTTP/);
  });

  await t.test("an abort ends the upload in flight, and publishes nothing", async (t) => {
    const [proxy, term] = [await front(t), new AbortController()];
    const closed = [];
    proxy.intercept = (req, _, forward) => {
      if (req.method !== "PUT") return forward();
      closed.push(new Promise((resolve) => req.socket.on("close", resolve)));
      term.abort(new Error("the lead is lost"));
    };
    await t.rejects(
      pusherFor(t, {}, term.signal).push(at(proxy, "cut"), "v1", artifact("cut")),
      /lead is lost/,
    );
    t.equal((await Promise.all(closed)).length, 1, "the connection is closed");
    t.notOk(proxy.requests.some(({ url }) => url.includes("/manifests/")));
  });
});

t.test("deleting", needs({ tools: ["docker-registry"] }), async (t) => {
  const [kept, dropped] = [artifact("kept"), artifact("dropped")];
  async function filled(options) {
    const registry = await started(t, startAuthRegistry(options));
    const { host, username, password } = registry;
    const pusher = pusherFor(t, { credentials: [{ registry: host, username, password }] });
    const name = at(registry, "public/app");
    await pusher.push(name, "kept", kept);
    await pusher.push(name, "dropped", dropped);
    return { pusher, name };
  }

  const { pusher, name } = await filled({ mode: "token", canDelete: true });
  t.type(
    await failure(pusherFor(t).deleteManifest(name, dropped.digest)),
    DeleteRefusedError,
    "without the right",
  );
  await pusher.deleteManifest(name, dropped.digest);
  await t.resolves(pusher.deleteManifest(name, dropped.digest), "what is gone counts as deleted");
  t.same(await pusher.tags(name), ["kept"]);

  const locked = await filled({ mode: "password" });
  const refusal = await failure(locked.pusher.deleteManifest(locked.name, dropped.digest));
  t.type(refusal, DeleteRefusedError);
  t.match(refusal.message, /answered 405 for a delete from public\/app/);

  const busy = await started(
    t,
    serve((_, res) => res.writeHead(503, { "retry-after": "90" }).end()),
  );
  t.match(await failure(pusherFor(t).deleteManifest(at(busy, "app"), dropped.digest)), { waitMs: 90_000 });
});

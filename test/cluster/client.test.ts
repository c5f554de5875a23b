// A local server stands in for the cluster, to inject the faults that a real one cannot be made to show.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { OciClient } from "../../artifacts/sources/oci/client.ts";
import { ClusterClient } from "../../cluster/client.ts";
import { Informer } from "../../cluster/informer.ts";
import { backoffMs } from "../../cluster/retry.ts";
import { WebhookClient } from "../../cluster/webhook-client.ts";
import { intermediateTls, privateTls } from "../support/auth-registry.ts";
import { commandsFor } from "../support/commands.ts";
import { scratch, until } from "../support/environment.ts";
import { serve } from "../support/registry.ts";
import { loopbackAccess } from "../support/source-access.ts";

const failure = (promise) => promise.catch((error) => error);

async function clientOf(t, handler) {
  const { host, stop } = await serve(handler);
  const client = new ClusterClient({ cluster: { server: `http://${host}` }, user: {} });
  t.teardown(stop);
  t.teardown(() => client.close());
  return client;
}

t.test("every client takes an intermediate CA alone as its anchor, and no other CA", async (t) => {
  const { ca, key, cert } = intermediateTls();
  const { host, stop } = await serve((_, response) => response.end('{"items":[]}'), { key, cert });
  t.teardown(stop);
  const server = `https://${host}`;
  const clusterOf = (pem) => ({ server, "certificate-authority-data": btoa(pem) });
  const using = (client, work) => work(client).finally(() => client.close());
  const clients = {
    cluster: (pem) =>
      using(new ClusterClient({ cluster: clusterOf(pem), user: {} }), (client) => client.request("GET", "/")),
    webhook: (pem) =>
      using(new WebhookClient(), (client) =>
        client.post({ url: server, caBundle: btoa(pem) }, {}, 10, new AbortController().signal),
      ),
    source: (pem) =>
      using(new OciClient(loopbackAccess({ plainHttpHosts: [], caCertificates: [pem] })), (client) =>
        client.ping({ registry: host, repository: "" }),
      ),
    async command(pem) {
      const file = join(scratch(), "kubeconfig");
      const contexts = [{ name: "a", context: { cluster: "a" } }];
      const clusters = [{ name: "a", cluster: clusterOf(pem) }];
      writeFileSync(file, JSON.stringify({ "current-context": "a", contexts, clusters }));
      const { code, stderr } = await commandsFor(file).attempt("uninstall", "--dry-run");
      if (code !== 0) throw new Error(stderr);
    },
  };
  for (const [name, connect] of Object.entries(clients)) {
    await t.resolves(connect(ca), name);
    await t.rejects(connect(privateTls().ca), /certificate/, `${name}, with another CA`);
  }
});

t.test("Retry-After is obeyed, and a long one is left in the error", async (t) => {
  const [replies, times] = [[], []];
  const client = await clientOf(t, (_, response) => {
    times.push(performance.now());
    const [code, seconds] = replies.shift() ?? [200];
    response.writeHead(code, seconds && { "retry-after": seconds });
    response.end('{"message":"busy","details":{"causes":[{"field":"spec.a"}]}}');
  });
  replies.push([429, "1"], [503, "1"]);
  await client.request("POST", "/", { body: {} });
  t.same([times.length, times[1] - times[0] > 950, times[2] - times[1] > 950], [3, true, true]);

  replies.push([429, "20"], [503], [422, "1"], [429, "5"]);
  const error = await failure(client.request("GET", "/"));
  t.match(error, { code: 429, retryAfterMs: 20_000 });
  t.equal(backoffMs(1, error), 20_000, "informers and other retries wait that long");
  t.match(await failure(client.request("GET", "/")), { code: 503, retryAfterMs: 0 });
  t.match(await failure(client.request("GET", "/")), {
    code: 422,
    retryAfterMs: 0,
    causes: [{ field: "spec.a" }],
  });
  t.match(
    await failure(client.request("GET", "/", { signal: AbortSignal.timeout(200) })),
    { code: 0 },
    "an abort ends the pause",
  );
});

t.test("a stalled watch is given up after 45 seconds, and resumed on a new connection", async (t) => {
  const [watches, errors, deadlines] = [[], [], []];
  const dead = new Set();
  const client = await clientOf(t, ({ url, socket }, response) => {
    if (!url.includes("watch=")) {
      dead.add(socket);
      return response.end('{"metadata":{"resourceVersion":"7"},"items":[]}');
    }
    watches.push(url);
    if (dead.has(socket)) response.flushHeaders();
    else response.write('{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"8"}}}\n');
  });
  const { setTimeout } = globalThis;
  t.capture(globalThis, "setTimeout", (callback, ms, ...rest) => {
    if (ms === 45_000) deadlines.push(callback);
    return setTimeout(callback, ms, ...rest);
  });
  await Promise.all([1, 2, 3].map(() => client.request("GET", "/idle")));
  const informer = new Informer(client, { path: "/things", onError: ({ message }) => errors.push(message) });
  t.teardown(() => informer.stop());
  await informer.start();
  await until("the first watch", () => watches.length === 1);
  deadlines[0]();
  await until("the event", () => informer.objects.has("a"));
  t.same(errors, ["the watch of /things has stalled"]);
  t.match(watches, [/resourceVersion=7&timeoutSeconds=30/, /resourceVersion=7&/]);
});

t.test("losing the lead ends the writes in flight, and leaves reads alone", async (t) => {
  const pending = new Map();
  const term = new AbortController();
  const unguarded = await clientOf(t, ({ method }, response) => pending.set(method, response));
  const client = unguarded.guardedBy(() => term.signal.throwIfAborted(), term.signal);
  t.teardown(() => client.close());
  const [write, read] = [failure(client.apply("/a", {})), client.request("GET", "/a")];
  await until("both requests", () => pending.size === 2);
  term.abort(new Error("the lead is lost"));
  t.match((await write).message, /the lead is lost/);
  await until("the cluster to see the write cancelled", () => pending.get("PATCH").destroyed);
  pending.get("GET").end("{}");
  t.same(await read, {});
});

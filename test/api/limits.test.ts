// Each limit has a Status refusal, and odd text stays text.
import t from "tap";
import { APPLY_PATCH, JSON_PATCH, MERGE_PATCH } from "../support/api.ts";
import { paths } from "../support/chandler.ts";
import { until } from "../support/environment.ts";
import { repository, startPlain } from "../support/plain-server.ts";
import { protocols } from "../support/protocols.ts";

const path = paths.repositories;
const free = "/spec/repositorySpec/free";
const nested = (depth) => JSON.parse(`${"[".repeat(depth)}${"]".repeat(depth)}`);
const keys = (count, value) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, value]));
const yaml = (name, extra) => `apiVersion: discovery.chandler.dev/v1alpha1
kind: Repository
metadata:
  name: ${name}
spec:
  interval: 1m
  repositorySpec:
    type: OCIRegistry
    baseUrl: registry.example
    free: ${extra}
`;

const { api } = await startPlain(t);
const post = (body, type) => api.request("POST", path, { body, type });
const patch = (name, body, type) =>
  api.request("PATCH", `${path}/${name}?fieldManager=other`, { body, type });
const refusal = (code, message) => ({ status: code, body: { kind: "Status", code, message } });

t.test("size", async (t) => {
  t.equal((await post(repository("large", {}, "x".repeat(3 * 2 ** 20 - 1024)))).status, 201);
  const growth = { metadata: { annotations: { a: "x".repeat(2048) } } };
  t.match(await patch("large", growth, MERGE_PATCH), refusal(413, /the object, .* limit of 3145728 bytes/));
  t.match(
    await post(repository("larger", {}, "x".repeat(3 * 2 ** 20))),
    refusal(413, /limit of 3145728 bytes/),
  );
});

t.test("number of values", async (t) => {
  const tooMany = refusal(413, /more than 100000 values/);
  t.match(await post(repository("many", { labels: keys(100_001, "") })), tooMany);
  t.match(await patch("many", repository("many", {}, Array(100_001).fill(0)), APPLY_PATCH), tooMany);
  t.equal((await post(repository("full", { finalizers: ["a.dev/b"] }, Array(99_991).fill(0)))).status, 201);
  t.match(await patch("full", { metadata: { labels: { a: "b" } } }, MERGE_PATCH), tooMany);
  await api.delete(`${path}/full`);
  await api.patch(`${path}/full`, { metadata: { finalizers: null } });
  t.equal((await api.request("GET", `${path}/full`)).status, 404, "an object at the limit can be deleted");
});

t.test("nesting", async (t) => {
  const tooDeep = refusal(400, /nested more than \d+ levels/);
  t.equal((await post(repository("deep", {}, nested(97)))).status, 201);
  t.match(await post(repository("deeper", {}, nested(98))), tooDeep);
  t.match(await post("[".repeat(2 ** 20)), tooDeep);
  for (const text of [JSON.stringify(nested(98)), "[".repeat(2 ** 16)])
    t.match(await post(yaml("deeper", text), "application/yaml"), tooDeep);
  t.match(await patch("deep", [{ op: "copy", from: free, path: `${free}/0` }], JSON_PATCH), tooDeep);
});

t.test(
  "an object as deep as may be, whose managedFields are deeper, can be read and written back",
  async (t) => {
    const members = JSON.parse(`${'{"a":'.repeat(97)}1${"}".repeat(97)}`);
    const created = await api.create(path, repository("members", {}, members));
    t.equal((await patch("members", { metadata: { labels: { a: "b" } } }, MERGE_PATCH)).status, 200);
    const body = await api.get(`${path}/members`);
    t.strictSame(body.spec, created.spec);
    t.equal((await api.request("PUT", `${path}/members`, { body })).status, 200);
  },
);

t.test("YAML aliases", async (t) => {
  const { body } = await post(yaml("alias", "[&a [1], *a]"), "application/yaml");
  t.strictSame(body.spec.repositorySpec.free, [[1], [1]]);
  const levels = Array.from(
    { length: 12 },
    (_, level) => `&a${level + 1} [${Array(9).fill(`*a${level}`).join(", ")}]`,
  );
  t.match(
    await post(yaml("bomb", `[&a0 x, ${levels.join(", ")}]`), "application/yaml"),
    refusal(400, /alias/),
  );
});

t.test("JSON patch operations and copies", async (t) => {
  await api.create(path, repository("patched", {}, ["x".repeat(1024)]));
  const tests = (count) => Array(count).fill({ op: "test", path: "/kind", value: "Repository" });
  t.equal((await patch("patched", tests(10_000), JSON_PATCH)).status, 200);
  t.match(await patch("patched", tests(10_001), JSON_PATCH), refusal(413, /10000, got 10001/));
  const doublings = Array(40).fill({ op: "copy", from: free, path: `${free}/-` });
  t.match(await patch("patched", doublings, JSON_PATCH), refusal(413, /what the patch copies/));
});

t.test("a refusal of many conflicts below a long key stays small", async (t) => {
  const below = (value) => repository("wide", {}, { ["k".repeat(2 ** 19)]: keys(2000, value) });
  await api.create(path, below(1));
  const { status, body, bytes } = await patch("wide", below(2), APPLY_PATCH);
  t.strictSame([status, body.details.causes.length], [409, 200]);
  t.ok(bytes.length < 2 ** 18);
});

t.test("keys that JavaScript gives a meaning are plain keys", async (t) => {
  const text = '{"__proto__":{"polluted":1},"constructor":{"prototype":{"polluted":2}},"toString":3}';
  const freeOf = ({ body }) => JSON.stringify(body.spec.repositorySpec.free);
  const object = (name) => repository(name, {}, JSON.parse(text));
  for (const name of ["merged", "added"]) await api.create(path, repository(name, {}, {}));
  const additions = Object.entries(JSON.parse(text)).map(([key, value]) => ({
    op: "add",
    path: `${free}/${key}`,
    value,
  }));
  t.equal(freeOf(await post(object("json"))), text);
  t.equal(freeOf(await post(yaml("yaml", text), "application/yaml")), text);
  t.equal(freeOf(await patch("applied", object("applied"), APPLY_PATCH)), text);
  t.equal(freeOf(await patch("merged", object("merged"), MERGE_PATCH)), text);
  t.equal(freeOf(await patch("added", additions, JSON_PATCH)), text);
  t.equal(freeOf(await patch("applied", repository("applied", {}, { a: 1 }), APPLY_PATCH)), '{"a":1}');
  t.equal(
    (await patch("json", [{ op: "add", path: "/__proto__/polluted", value: 1 }], JSON_PATCH)).status,
    422,
  );
  t.equal({}.polluted, undefined);
});

t.test("YAML reads the same as editors on Windows save it", async (t) => {
  const saved = (name) => `\uFEFF---\n${yaml(name, "|\n      é\n      b")}---\n`.replaceAll("\n", "\r\n");
  for (const encoding of ["utf8", "utf16le"]) {
    const { body } = await patch(encoding, Buffer.from(saved(encoding), encoding), APPLY_PATCH);
    t.equal(body.spec.repositorySpec.free, "é\nb\n", encoding);
  }
});

t.test("a warning keeps odd characters as text, and many warnings stay small", async (t) => {
  const odd = await post({ ...repository("odd"), 'a"\r\nx-injected: é': 1 });
  const warning = Buffer.from(odd.headers.warning, "latin1").toString();
  t.equal(warning, String.raw`299 - "unknown field \"a\\\"\\r\\nx-injected: é\""`);
  const many = await post({
    ...repository("noisy"),
    ...Object.fromEntries(Object.keys(keys(500)).map((key) => [key + '"'.repeat(60), 1])),
  });
  t.equal(many.status, 201);
  t.ok(many.headers.warning.length < 12_000);
});

for (const [protocol, connect] of protocols) {
  t.test(`requests in flight over ${protocol}`, async (t) => {
    const { api, kubeconfig } = await startPlain(t, {
      limits: { reads: 1, writes: 1, watches: 1, waitMs: 50 },
    });
    const client = connect(kubeconfig);
    t.teardown(client.close);
    const write = () => api.request("POST", `${path}?dryRun=All`, { body: repository("a") });
    const read = () => api.request("GET", `${path}?labelSelector=none`);
    const watch = () => api.request("HEAD", `${path}?watch=true`);
    const answers = (probe, status) =>
      until(`${status} from ${probe.name}`, async () => {
        const reply = await probe();
        return reply.status === status && reply;
      });

    // These objects are more than the socket buffers hold, so that an unread list stays in flight.
    for (let index = 0; index < 6; index++)
      await api.create(path, repository(`r${index}`, {}, "x".repeat(3e6)));
    const unread = [await client.open(path), await client.open(`${paths.discoveries}?watch=true`)];
    // The server asks for the body once it has seen the request.
    const upload = client.begin("POST", path, {
      "content-type": "application/json",
      "content-length": 9,
      expect: "100-continue",
    });
    await new Promise((resolve) => upload.outgoing.once("continue", resolve));
    for (const probe of [read, watch, write])
      t.equal((await answers(probe, 429)).headers["retry-after"], "1");
    t.equal((await write()).body.reason, "TooManyRequests");
    for (const url of [
      "/livez",
      "/readyz",
      "/healthz",
      "/apis",
      "/apis/discovery.chandler.dev/v1alpha1",
      "/openapi/v3",
    ])
      t.equal((await api.request("GET", url)).status, 200, url);

    upload.outgoing.destroy();
    for (const { abort } of unread) abort();
    for (let round = 0; round < 10; round++) {
      for (const [method, url] of [
        ["GET", path],
        ["GET", `${path}?watch=true`],
        ["POST", path],
      ])
        client.begin(method, url).outgoing.destroy();
      for (const url of [path, `${path}/none`, `${path}?watch=true`])
        (await client.open(url, "HEAD")).body.resume();
    }
    const freed = [await answers(read, 200), await answers(watch, 200), await answers(write, 201)];
    t.strictSame(
      freed.map(({ status }) => status),
      [200, 200, 201],
      "aborted requests give their places back",
    );
  });
}

t.test("a long value in a refusal is cut between characters", async (t) => {
  for (const start of ["", "a"]) {
    const { body } = await post(repository("cut", { labels: { a: start + "😀".repeat(200) } }));
    t.match(body.details.causes[0].message, /^Invalid value: "a?(😀)+…: /u);
  }
});

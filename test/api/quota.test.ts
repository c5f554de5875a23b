// A namespace and the store refuse growth past their limits, and never a read or a deletion.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { setMemoryLimit } from "../../lib/memory/limit.ts";
import { storedKind } from "../../registry/generic/kind.ts";
import { Registry } from "../../registry/generic/registry.ts";
import { freeObject, optional } from "../../registry/generic/schema/fields.ts";
import { StorageFullError } from "../../storage/log.ts";
import { APPLY_PATCH, MERGE_PATCH } from "../support/api.ts";
import { startWithKinds, testNames, testObject, testPath } from "../support/api-kinds.ts";
import { until } from "../support/environment.ts";
import { scrape } from "../support/observation.ts";

const things = storedKind({
  ...testNames("Thing", "things"),
  properties: { spec: optional(freeObject("Anything.")), status: optional(freeObject("Anything.")) },
  columns: [],
  content: ({ status }) => [status?.digest],
  warnings: ({ spec }, old, reader) =>
    spec?.twin && reader.get(things, "default", spec.twin) ? [`${old ? "still" : "now"} a twin ✓`] : [],
});
const path = testPath("things");
const thing = (name, size, metadata) => testObject(things, { name, ...metadata }, { text: "x".repeat(size) });
const held = { finalizers: ["test.dev/a", "test.dev/b"] };
const start = (t, registry) => startWithKinds(t, [things], { registry });
const post = (api, body, at = path) => api.request("POST", at, { body });
const patch = (api, suffix, body) => api.request("PATCH", `${path}/${suffix}`, { body, type: MERGE_PATCH });

t.test("a namespace is refused past its quota, and no other is", async (t) => {
  const { api } = await start(t, { namespaceQuota: 25_000 });
  const replies = await Promise.all([1, 2, 3, 4, 5].map((index) => post(api, thing(`t${index}`, 10_000))));
  t.strictSame(
    replies.map(({ status }) => status).sort((a, b) => a - b),
    [201, 201, 403, 403, 403],
  );
  const [{ metadata }] = (await api.get(path)).items;
  const refusal = {
    status: 403,
    body: {
      reason: "Forbidden",
      message: /is forbidden: exceeded --namespace-quota: .* limited: 25000 bytes/,
    },
  };
  t.match(await post(api, thing("more", 10_000), `${path}?dryRun=All`), refusal);
  t.match(await patch(api, metadata.name, thing(metadata.name, 20_000)), refusal);
  t.match(await patch(api, `${metadata.name}/status`, { status: { text: "x".repeat(10_000) } }), refusal);
  const applied = { body: thing("more", 10_000), type: APPLY_PATCH };
  t.match(await api.request("PATCH", `${path}/more?fieldManager=a`, applied), refusal);
  t.equal((await post(api, thing(metadata.name, 10_000))).status, 409);
  t.equal((await post(api, thing("more", 10_000), testPath("things", "other"))).status, 201);
  const share = (await scrape(api))("chandler_namespace_quota_used_ratio", { namespace: "default" });
  t.ok(share > 0.8 && share < 0.9, `${share} of the quota is used`);
  await api.delete(`${path}/${metadata.name}`);
  t.equal((await post(api, thing("more", 10_000))).status, 201, "a deletion makes room");
});

t.test("after a refusal, large bodies of that size are refused unread until room is freed", async (t) => {
  const { api } = await start(t, { namespaceQuota: 150_000 });
  await api.create(path, thing("a", 100_000));
  t.match((await post(api, thing("b", 100_000))).body, { code: 403, message: /requested: \d+ bytes/ });
  t.match((await post(api, "{".repeat(100_000))).body, { code: 403, message: /has just been refused/ });
  t.equal((await post(api, thing("smaller", 40_000))).status, 201);
  await api.delete(`${path}/a`);
  t.equal((await post(api, thing("b", 100_000))).status, 201);
});

t.test("over a lowered quota, objects are served, shrunk, reconciled and deleted", async (t) => {
  const before = await start(t, {});
  for (const name of ["a", "b"]) await before.api.create(path, thing(name, 10_000, held));
  const { api, registry } = await start(t, { log: before.storage.log, namespaceQuota: 1000 });
  t.equal((await api.get(path)).items.length, 2);
  t.equal((await patch(api, "a", { metadata: { labels: { a: "b" } } })).status, 403);
  t.equal((await patch(api, "a", { spec: { text: "x".repeat(5000) } })).status, 200);
  await registry.modifyStatus(things, registry.get(things, "default", "a"), () => ({ said: "by Chandler" }));

  t.equal((await api.delete(`${path}/a`, { propagationPolicy: "Foreground" })).status.said, "by Chandler");
  t.equal((await patch(api, "a", thing("a", 20_000))).status, 403, "a deleted object cannot grow");
  t.equal((await patch(api, "a/status", { status: { phase: "CleaningUp" } })).status, 200);
  t.equal((await patch(api, "a", { metadata: { finalizers: ["test.dev/a"] } })).status, 200);
  await api.delete(path);
  for (const name of ["a", "b"]) await api.patch(`${path}/${name}`, { metadata: { finalizers: null } });
  t.strictSame((await api.get(path)).items, []);
});

t.test("content counts once in a namespace, and what is held always fits", async (t) => {
  const { api, registry, storage } = await start(t, { namespaceQuota: 100_000 });
  const store = (text) =>
    storage.content.stage(async ({ folder, commit }) => {
      const digest = `sha256:${createHash("sha256").update(text).digest("hex")}`;
      writeFileSync(join(folder, "file"), text);
      await commit(join(folder, "file"), digest);
      return digest;
    });
  const [one, two] = [await store("1".repeat(60_000)), await store("2".repeat(60_000))];
  const [a, b] = [await api.create(path, thing("a", 0)), await api.create(path, thing("b", 0))];
  const publish = async (object, digest) => {
    await registry.quota.checkContent(things, object, digest);
    await registry.modifyStatus(things, object, () => ({ digest }));
  };
  const outcomes = await Promise.allSettled([publish(a, one), publish(b, two)]);
  t.match(outcomes, [
    { status: "fulfilled" },
    { reason: { reason: "QuotaExceeded", message: /--namespace-quota/ } },
  ]);
  t.equal((await post(api, thing("c", 50_000))).status, 403, "content leaves less room for objects");
  t.ok((await registry.quota.contentRoom(things, a)) > 98_000, "an object may replace its own content");
  t.equal(await registry.quota.contentRoom(things, b), 60_000, "another may share it");
  await publish(b, one);
  t.equal((await post(api, thing("c", 30_000))).status, 201);

  const { quota } = await Registry.open({
    ...storage,
    groups: registry.groups,
    version: "test",
    namespaceQuota: 1,
  });
  await t.resolves(quota.checkContent(things, a, one), "a restart under a lower quota keeps the content");
  for (const name of ["a", "b"]) await api.delete(`${path}/${name}`);
  t.equal((await post(api, thing("d", 60_000))).status, 201);
});

t.test("the store's cap follows the memory limit, and one namespace gets a quarter of it", async (t) => {
  setMemoryLimit(2 ** 21);
  t.teardown(() => setMemoryLimit());
  const { api } = await start(t, {});
  const fill = async (namespace, spec) => {
    for (let count = 0; ; count++) {
      const reply = await post(
        api,
        testObject(things, { name: `t${count}` }, spec),
        testPath("things", namespace),
      );
      if (reply.status !== 201) return { count, ...reply };
    }
  };
  const dense = await fill("dense", { list: Array.from({ length: 200 }, () => ({})) });
  t.match(dense, { status: 403, body: { message: /bytes of memory, limited: 131072/ } });
  t.ok(dense.count < 12, "small objects of many values count by the memory that they take");
  const outcomes = [];
  for (const namespace of ["a", "b", "c", "d"])
    outcomes.push(await fill(namespace, { text: "x".repeat(2000) }));
  t.strictSame(
    outcomes.map(({ status }) => status),
    [403, 403, 403, 507],
  );
  t.match(outcomes[3].body, {
    reason: "InsufficientStorage",
    message: /524288 bytes that --memory-limit \(2Mi\)/,
  });
  const metric = await scrape(api);
  t.ok(
    metric("chandler_limit_used", { limit: "objects" }) >
      0.98 * metric("chandler_limit", { limit: "objects" }),
  );
  await api.delete(testPath("things", "a"));
  t.equal((await fill("e", {})).status, 403, "deletions make room");
});

t.test("on a full disk, only what a deletion needs is written", async (t) => {
  const { api, storage } = await start(t, {});
  const owner = { apiVersion: "v1", kind: "ConfigMap", name: "a", uid: "a" };
  await api.create(path, thing("a", 0, { ...held, ownerReferences: [owner] }));
  const put = storage.log.put.bind(storage.log);
  storage.log.put = async (key, value, revision, options) => {
    if (!options?.isDeletion) throw new StorageFullError("the disk is full");
    return put(key, value, revision, options);
  };
  const refusal = { status: 507, body: { reason: "InsufficientStorage", message: "the disk is full" } };
  t.match(await post(api, thing("b", 0)), refusal);
  t.match(await patch(api, "a", thing("a", 1)), refusal);
  await api.patch(`${path}/a`, { metadata: { ownerReferences: null } });
  await api.delete(`${path}/a`);
  await api.patch(`${path}/a/status`, { status: { phase: "CleaningUp" } });
  for (const finalizers of [["test.dev/a"], null]) await api.patch(`${path}/a`, { metadata: { finalizers } });
  t.strictSame((await api.get(path)).items, []);
});

t.test("admission runs after the quota, and its annotations and the kind's warnings get out", async (t) => {
  const admitted = [];
  const validate = async ({ object, options: { caller } }) => {
    admitted.push(object.metadata.name);
    for (const value of ["first", "second"]) caller.annotate("policy/key", value);
  };
  const { api, registry, lines } = await start(t, {
    namespaceQuota: 5000,
    admit: { mutate: async () => {}, validate },
  });
  await post(api, thing("large", 6000));
  await registry.create(things, thing("a", 0, { namespace: "default" }));
  const warningOf = ({ headers }) => Buffer.from(headers.warning, "latin1").toString();
  t.equal(
    warningOf(await post(api, testObject(things, { name: "b" }, { twin: "a" }))),
    '299 - "now a twin ✓"',
  );
  t.equal(warningOf(await patch(api, "b", {})), '299 - "still a twin ✓"');
  t.strictSame(admitted, ["a", "b", "b"]);
  t.strictSame(
    lines.filter(({ msg }) => msg === "audit").map(({ annotations }) => annotations?.["policy/key"]),
    [undefined, "first", "first", "first"],
  );
});

t.test("a large write that hangs holds up only the large writes of its namespace", async (t) => {
  const admitted = [];
  let proceed;
  const validate = async ({ object: { metadata } }) => {
    admitted.push(metadata.name);
    if (metadata.name === "slow") await new Promise((resolve) => (proceed = resolve));
  };
  const { api, registry } = await start(t, { admit: { mutate: async () => {}, validate } });
  const slow = post(api, thing("slow", 40_000));
  await until("the first write to be admitted", () => proceed);
  const next = registry.create(things, thing("next", 40_000, { namespace: "default" }));
  await api.create(path, thing("small", 10));
  await api.create(testPath("things", "other"), thing("elsewhere", 40_000));
  proceed();
  await Promise.all([slow, next]);
  t.strictSame(admitted, ["slow", "small", "elsewhere", "next"]);
});

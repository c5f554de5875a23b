import { gunzipSync } from "node:zlib";
import t from "tap";
import { age } from "../../registry/generic/reads/table.ts";
import { MERGE_PATCH, TABLE } from "../support/api.ts";
import { paths } from "../support/chandler.ts";
import { until } from "../support/environment.ts";
import { discovery, METADATA, namesOf, repository, startPlain } from "../support/plain-server.ts";

const path = paths.repositories;

t.test("a resourceVersion picks the state that is read", async (t) => {
  const { api } = await startPlain(t);
  const empty = await api.get(path);
  const first = (await api.create(path, repository("a"))).metadata.resourceVersion;
  const second = (await api.create(path, repository("b"))).metadata.resourceVersion;
  t.ok(BigInt(empty.metadata.resourceVersion) < BigInt(first) && BigInt(first) < BigInt(second));
  for (const [query, names, version] of [
    ["", ["a", "b"], second],
    ["resourceVersion=0", ["a", "b"], second],
    [`resourceVersion=${first}`, ["a", "b"], second],
    [`resourceVersion=${first}&limit=9&resourceVersionMatch=NotOlderThan`, ["a", "b"], second],
    [`resourceVersion=${first}&limit=9`, ["a"], first],
    [`resourceVersion=${first}&resourceVersionMatch=Exact`, ["a"], first],
  ]) {
    const list = await api.get(`${path}?${query}`);
    t.strictSame([namesOf(list), list.metadata.resourceVersion], [names, version], query);
  }
  for (const url of [path, `${path}/a`]) {
    t.match(await api.request("GET", `${url}?resourceVersion=${BigInt(second) + 1n}`), {
      status: 504,
      headers: { "retry-after": "1" },
      body: { reason: "Timeout", details: { causes: [{ reason: "ResourceVersionTooLarge" }] } },
    });
  }
});

for (const [resourceType, listPath] of [
  ["stored kind", paths.discoveries],
  ["view", paths.results],
]) {
  t.test(`the pages of a ${resourceType} show one state, whatever is written between them`, async (t) => {
    const { api } = await startPlain(t);
    for (const name of ["a", "c", "e", "g", "i"]) await api.create(paths.discoveries, discovery(name));
    const whole = await api.get(listPath);
    const pages = [await api.get(`${listPath}?limit=2`)];
    await api.create(paths.discoveries, discovery("d"));
    await api.delete(`${paths.discoveries}/g`);
    await api.patch(`${paths.discoveries}/e`, { metadata: { labels: { changed: "yes" } } });
    while (pages.at(-1).metadata.continue)
      pages.push(await api.get(`${listPath}?limit=2&continue=${pages.at(-1).metadata.continue}`));
    t.strictSame(
      pages.flatMap((page) => page.items),
      whole.items,
    );
    t.strictSame(
      pages.map(({ metadata }) => [metadata.resourceVersion, metadata.remainingItemCount]),
      [3, 1, undefined].map((remaining) => [whole.metadata.resourceVersion, remaining]),
    );
  });
}

t.test("after compaction an old position gets 410, and paging can go on in the newest state", async (t) => {
  const { api } = await startPlain(t, { retention: { ageMs: 0, bytes: 0 }, housekeepingMs: 20 });
  for (const name of ["a", "b"]) await api.create(path, repository(name));
  const { metadata } = await api.get(`${path}?limit=1`);
  await api.create(path, repository("c"));
  const expired = await until("compaction", async () => {
    const { status, body } = await api.request("GET", `${path}?limit=1&continue=${metadata.continue}`);
    return status === 410 && body;
  });
  t.equal(expired.reason, "Expired");
  t.strictSame(namesOf(await api.get(`${path}?continue=${expired.metadata.continue}`)), ["b", "c"]);
  const from = `${path}?resourceVersion=${metadata.resourceVersion}`;
  t.equal((await api.request("GET", `${from}&resourceVersionMatch=Exact`)).status, 410);
  const watch = await api.watch(from);
  await watch.ended;
  t.match(watch, { status: 200, events: [{ type: "ERROR", object: { code: 410, reason: "Expired" } }] });
});

t.test("a list of all namespaces is in the order of Kubernetes' keys", async (t) => {
  const { api } = await startPlain(t);
  for (const [namespace, name] of [
    ["b", "a"],
    ["a", "z"],
    ["a", "b"],
  ])
    await api.create(path.replace("default", namespace), repository(name));
  const { items } = await api.get(path.replace("/namespaces/default", ""));
  t.strictSame(
    items.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
    ["a/b", "a/z", "b/a"],
  );
});

t.test("objects come as a Table, or as metadata alone", async (t) => {
  const { api } = await startPlain(t);
  const object = await api.create(paths.discoveries, discovery("a"));
  const partial = { apiVersion: "meta.k8s.io/v1", kind: "PartialObjectMetadata", metadata: object.metadata };
  const table = (query = "") => api.get(paths.discoveries + query, { accept: TABLE });

  const { kind, columnDefinitions, rows } = await table();
  t.equal(kind, "Table");
  t.strictSame(
    columnDefinitions.map(({ name }) => name),
    ["Name", "Component", "Ready", "Status", "Age"],
  );
  t.equal(columnDefinitions[0].format, "name");
  t.strictSame(rows[0].cells.slice(0, 4), ["a", "a", null, null]);
  t.match(rows[0].cells[4], /^\d+s$/);
  t.strictSame(rows[0].object, partial);
  t.strictSame((await table("/a?includeObject=Object")).rows[0].object, object);
  t.equal((await table("?includeObject=None")).rows[0].object, null);
  await t.rejects(table("?includeObject=Some"), /400/);

  const accept = `${METADATA.replace("application/json", "application/vnd.kubernetes.protobuf")},${METADATA}`;
  t.strictSame(await api.get(`${paths.discoveries}/a`, { accept }), partial);
  const patch = { body: {}, type: MERGE_PATCH, headers: { accept } };
  t.strictSame((await api.request("PATCH", `${paths.discoveries}/a`, patch)).body, partial);
  const list = await api.get(paths.discoveries, { accept: METADATA.replace("Metadata", "MetadataList") });
  t.strictSame([list.kind, list.items], ["PartialObjectMetadataList", [partial]]);
  t.strictSame(Object.keys(await api.get(`${paths.results}/a`, { accept })), Object.keys(partial));
});

t.test("ages read as kubectl's do", async (t) => {
  const [m, h, d] = [60, 3600, 86_400];
  const ages = [
    [0, "0s"],
    [119, "119s"],
    [2 * m, "2m"],
    [599, "9m59s"],
    [179 * m + 5, "179m"],
    [3 * h + m, "3h1m"],
    [47 * h + m, "47h"],
    [2 * d + h, "2d1h"],
    [729 * d, "729d"],
    [731 * d, "2y1d"],
    [9 * 365 * d + d, "9y"],
  ];
  t.strictSame(
    ages.map(([seconds]) => [seconds, age(seconds * 1000)]),
    ages,
  );
});

t.test("a long list is streamed, and compressed for a client that accepts that", async (t) => {
  const { api } = await startPlain(t);
  const names = Array.from({ length: 8 }, (_, index) => `r${index}`);
  for (const name of names) await api.create(path, repository(name, {}, "é".repeat(50_000)));
  const read = (url, encoding) => api.request("GET", url, { headers: { "accept-encoding": encoding } });
  const [plain, zipped] = [await read(path, "gzip;q=0"), await read(path, "br, gzip")];
  t.strictSame(namesOf(plain.body), names);
  t.equal(plain.headers["transfer-encoding"], "chunked");
  t.equal(zipped.headers["content-encoding"], "gzip");
  t.ok(gunzipSync(zipped.bytes).equals(plain.bytes));
  t.equal((await read(`${path}?labelSelector=none`, "gzip")).headers["content-encoding"], undefined);
});

t.test("a verb on a URL that does not take it gets 405, as on a built-in kind", async (t) => {
  const { api } = await startPlain(t);
  for (const [method, url] of [
    ["PUT", path],
    ["PATCH", path],
    ["POST", `${path}/a`],
    ["POST", paths.results],
    ["DELETE", `${paths.results}/a`],
  ])
    t.equal(
      (await api.request(method, url, { body: {} })).body.reason,
      "MethodNotAllowed",
      `${method} ${url}`,
    );
});

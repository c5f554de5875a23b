// One user's load takes neither the seats nor the memory of another.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:http2";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import t from "tap";
import { FairShare } from "../../apiserver/fair-share.ts";
import { setMemoryLimit } from "../../lib/memory/limit.ts";
import { queryKind, storedKind, viewKind } from "../../registry/generic/kind.ts";
import { slicePieces } from "../../registry/generic/pieces.ts";
import { freeObject, optional } from "../../registry/generic/schema/fields.ts";
import { TABLE } from "../support/api.ts";
import { startWithKinds, testNames, testObject, testPath } from "../support/api-kinds.ts";
import { until } from "../support/environment.ts";
import { scrape } from "../support/observation.ts";

const mebibyte = 2 ** 20;
const properties = { spec: optional(freeObject("Anything.")) };
const things = storedKind({ ...testNames("Thing", "things"), properties, columns: [] });

/** Each running question waits here until the test answers it. */
const running = [];
const questions = queryKind({
  ...testNames("Question", "questions"),
  properties,
  requires: () => [],
  answer: (_, { user }) => new Promise((resolve) => running.push({ user, finish: () => resolve("{}") })),
});

/** An echo of this size is more than the socket buffers of both ends hold. */
const echoBytes = 16 * mebibyte;
const filler = Buffer.alloc(echoBytes, "x");
const loads = [];
const echoes = viewKind({
  ...testNames("Echo", "echoes"),
  properties,
  columns: [{ name: "Size", description: "The size.", value: ({ spec }) => spec.size }],
  detailTable: () => ({ columns: [], rows: [[], []] }),
  source: things,
  rows: ({ metadata: { name }, spec }) => [
    {
      name,
      brief: () => `{"spec":{"size":${spec.size}}}`,
      body() {
        loads.push(name);
        if (spec.isBroken) throw new Error("broken");
        return ['{"spec":{"text":"', filler.subarray(0, spec.size), '"}}'];
      },
    },
  ],
});

const start = (t, limits) => startWithKinds(t, [things, questions, echoes], { limits });
const thing = (name, spec) => testObject(things, { name }, spec);
const limitIs = (api, metric, limit, value) =>
  until(`${metric} of ${limit} to be ${value}`, async () => (await scrape(api))(metric, { limit }) === value);

t.test("a flood of queries waits in its own queue, and others are served at once", async (t) => {
  const { as, api } = await start(t, {});
  const ask = (user, namespace) =>
    as(user).request("POST", testPath("questions", namespace), { body: testObject(questions, {}) });
  const flood = Array.from({ length: 40 }, () => ask("greedy"));
  await limitIs(api, "chandler_limit_waiting", "queries", 32);
  t.equal(running.length, 8, "one user has half of the 16 seats");
  t.equal((await as("greedy").request("POST", testPath("things"), { body: thing("a") })).status, 201);

  flood.push(...Array.from({ length: 10 }, (_, index) => ask("greedy", `more-${index}`)));
  await limitIs(api, "chandler_limit_waiting", "queries", 38);
  t.equal(running.length, 12, "more namespaces get it no more than three quarters");
  const modest = ask("modest");
  (await until("the other user's query", () => running.find(({ user }) => user === "modest"))).finish();
  t.equal((await modest).status, 201);

  const timer = setInterval(() => running.splice(0).forEach(({ finish }) => finish()), 5);
  t.teardown(() => clearInterval(timer));
  t.strictSame([...new Set((await Promise.all(flood)).map(({ status }) => status))], [201]);
  await limitIs(api, "chandler_limit_used", "queries", 0);
});

t.test(
  "a client that leaves keeps its seat while its work runs, and gives up its place in the queue",
  async (t) => {
    const { api, url, ca } = await start(t, { queries: 2 });
    const begin = () =>
      request(url + testPath("questions"), {
        method: "POST",
        ca,
        headers: { authorization: "Bearer leaver" },
      })
        .on("error", () => {})
        .end(JSON.stringify(testObject(questions, {})));
    const clients = [begin(), begin()];
    await limitIs(api, "chandler_limit_waiting", "queries", 1);
    for (const client of clients) client.destroy();
    await limitIs(api, "chandler_limit_waiting", "queries", 0);
    t.equal((await scrape(api))("chandler_limit_used", { limit: "queries" }), 1);
    running.pop().finish();
    await limitIs(api, "chandler_limit_used", "queries", 0);
    t.equal(running.length, 0, "the query that waited never ran");
  },
);

t.test("unfinished uploads hold one user's share of the memory for bodies", async (t) => {
  const { as, api, url, ca } = await start(t, { requests: 4 * mebibyte, waitMs: 100 });
  const headers = { authorization: "Bearer slow", "content-length": 2 * mebibyte };
  const upload = request(url + testPath("things"), { method: "POST", ca, headers }).on("error", () => {});
  upload.flushHeaders();
  await limitIs(api, "chandler_limit_used", "requests", 2 * mebibyte);
  const post = (user, name, size) =>
    as(user).request("POST", testPath("things"), { body: thing(name, { text: "x".repeat(size) }) });
  t.match(await post("slow", "large", 100_000), {
    status: 429,
    headers: { "retry-after": "1" },
    body: { message: /4194304 bytes that --memory-limit \(\d+.i\) allows for requests/ },
  });
  t.equal((await post("slow", "small", 10)).status, 201);
  t.equal((await post("other", "large", mebibyte)).status, 201);
  t.ok((await scrape(api))("chandler_limit_refusals_total", { limit: "requests" }) >= 1);
  upload.destroy();
  await limitIs(api, "chandler_limit_used", "requests", 0);
});

t.test("a list loads each object at its client's pace", async (t) => {
  const { api } = await start(t, {});
  const names = ["a", "b", "c", "d"];
  for (const name of names) await api.create(testPath("things"), thing(name, { size: echoBytes }));
  loads.length = 0;
  const { rows } = await api.get(testPath("echoes"), { accept: TABLE });
  t.strictSame([rows.at(-1).cells, loads], [["d", echoBytes], []], "a Table loads no body");

  const unread = await api.open("GET", testPath("echoes"));
  t.ok((await scrape(api))("chandler_limit_used", { limit: "replies" }) < 2 * echoBytes);
  t.strictSame(loads, ["a"]);
  const { items } = JSON.parse(await text(unread));
  t.strictSame(
    items.map(({ metadata, spec }) => [metadata.name, spec.text.length]),
    names.map((name) => [name, echoBytes]),
  );
});

t.test("an object that is too large to parse gets its ordinary row, in place of its details", async (t) => {
  setMemoryLimit(256 * mebibyte);
  t.teardown(() => setMemoryLimit());
  const { api } = await start(t, {});
  await api.create(testPath("things"), thing("a", { size: echoBytes }));
  const { rows } = await api.get(`${testPath("echoes")}/a?includeObject=Object`, { accept: TABLE });
  t.strictSame(
    [rows.length, rows[0].cells, rows[0].object.spec.text.length],
    [1, ["a", echoBytes], echoBytes],
  );
});

t.test("a client may leave in the middle of a compressed list", async (t) => {
  const { api, url, ca } = await start(t, {});
  for (const name of ["a", "b", "c", "d", "e", "f"])
    await api.create(testPath("things"), thing(name, { text: randomBytes(mebibyte).toString("base64") }));
  const headers = { authorization: "Bearer leaver", "accept-encoding": "gzip" };
  const session = connect(url, { ca }).on("error", () => {});
  t.teardown(() => session.destroy());
  for (const outgoing of [
    request(url + testPath("things"), { ca, headers }).end(),
    session.request({ ":path": testPath("things"), ...headers }),
  ])
    outgoing.on("error", () => {}).on("response", () => outgoing.destroy());
  await until(
    "both lists to end",
    async () => (await scrape(api))("apiserver_request_total", { verb: "LIST", resource: "things" }) === 2,
  );
  for (const limit of ["replies", "reads"]) await t.resolves(limitIs(api, "chandler_limit_used", limit, 0));
});

t.test("a failure gets its Status while a list is small, and later cuts the list short", async (t) => {
  const { api } = await start(t, {});
  await api.create(testPath("things"), thing("a", { size: 10 }));
  await api.create(testPath("things"), thing("b", { isBroken: true }));
  t.match(await api.request("GET", testPath("echoes")), { status: 500, body: { kind: "Status" } });
  await api.patch(`${testPath("things")}/a`, { spec: { size: mebibyte } });
  await t.rejects(api.request("GET", testPath("echoes")), { code: "ECONNRESET" });
});

t.test("watchers that stop reading hold a bounded share, and give way to their user's others", async (t) => {
  const { as, api } = await start(t, { replies: 5 * echoBytes });
  await api.create(testPath("things"), thing("a", { size: echoBytes }));
  const watchPath = `${testPath("echoes")}?watch=true`;
  const stalled = await Promise.all([1, 2, 3].map(() => as("sleepy").open("GET", watchPath)));
  await limitIs(api, "chandler_limit_waiting", "replies", 1);
  const held = (await scrape(api))("chandler_limit_used", { limit: "replies" });
  t.equal(Math.floor(held / echoBytes), 2, "one user holds at most half");
  t.equal((await as("other").get(`${testPath("echoes")}/a`)).spec.text.length, echoBytes);

  const named = await as("sleepy").watch(`${testPath("echoes")}?fieldSelector=metadata.name%3Da`, {
    accept: TABLE,
  });
  const { object } = await named.until(({ type }) => type === "ADDED");
  t.strictSame([object.columnDefinitions.length, object.rows.length], [1, 2]);
  const awake = await as("sleepy").watch(testPath("echoes"));
  t.equal((await awake.until(({ type }) => type === "ADDED")).object.spec.text.length, echoBytes);
  await t.rejects(
    Promise.any(stalled.map((response) => once(response.resume(), "error"))).then(([error]) =>
      Promise.reject(error),
    ),
    { code: "ECONNRESET" },
  );
  for (const response of stalled) response.destroy();
  await limitIs(api, "chandler_limit_used", "replies", 0);
});

t.test("a share is never overdrawn, and everyone who waits gets a turn", async (t) => {
  const asking = fc.tuple(
    fc.constantFrom("a", "b", "c"),
    fc.constantFrom("x", "y"),
    fc.integer({ min: 1, max: 14 }),
  );
  const { signal } = new AbortController();
  for (const asks of fc.sample(fc.array(asking, { minLength: 5, maxLength: 9 }), { seed: 1, numRuns: 50 })) {
    const share = new FairShare(10);
    let peak = 0;
    await Promise.all(
      asks.map(async ([user, namespace, amount]) => {
        const release = await share.take({ user, namespace }, amount, signal, 60_000);
        peak = Math.max(peak, share.used);
        await new Promise(setImmediate);
        release();
      }),
    );
    t.strictSame([peak <= 10, share.used, share.waiting()], [true, 0, 0]);
  }
});

t.test("a freed seat goes to the user who holds least", async (t) => {
  const share = new FairShare(4);
  const flow = (user) => ({ user, namespace: user });
  const [, first] = ["a", "b", "c", "d"].map((user) => share.tryTake(flow(user), 1));
  const controller = new AbortController();
  const waits = [{ user: "a", namespace: "other" }, flow("e")].map(async (waiter) =>
    (await share.take(waiter, 1, controller.signal, 60_000)) ? waiter.user : "nobody",
  );
  first();
  controller.abort();
  t.strictSame(await Promise.all(waits), ["nobody", "e"]);
});

t.test("slices never cut a character", async (t) => {
  const pieces = ["a😀😀", Buffer.from("é😀"), "", "😀b"];
  for (const length of [1, 2, 3, 5, 100]) {
    const bytes = [...slicePieces(pieces, length)].flat().map((piece) => Buffer.from(piece));
    t.equal(Buffer.concat(bytes).toString(), "a😀😀é😀😀b");
  }
});

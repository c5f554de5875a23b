// Under 512Mi a thread keeps 4 MiB of descriptors parsed, an answer may have 32 MiB, and a heap 128 MiB.
import { readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { applyCatalog, catalogFolders, folderSource } from "../support/catalogs.ts";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient, parentOf } from "../support/discovery.ts";
import { descriptor, writeArchive } from "../support/ocm.ts";

const folders = catalogFolders();
const flags = ["--memory-limit", "512Mi", "--source-root", folders.root];
let server = await startChandler({ flags });
t.teardown(() => server.stop());

const range = (length) => Array.from({ length }, (_, index) => index);
const limitName = "--memory-limit (512Mi)";
const names = { discoveryFields: { name: "component.name" } };

/** Makes a Repository in the namespace, whose component example.org/root has `count` parts with these labels. */
async function publish(namespace, count, labelsAt) {
  const parts = range(count).map((index) =>
    descriptor({
      name: `example.org/part-${index}`,
      version: "1.0.0",
      labels: labelsAt(index),
      resources: [{ name: "image" }],
    }),
  );
  await writeArchive(join(folders.root, namespace), [...parts, parentOf("example.org/root", "1.0.0", parts)]);
  const client = discoveryClient(server.api, namespace);
  await client.addRepository("registry", { type: "CTF", filePath: namespace });
  return client;
}

const padded = (index) => ({ parity: index % 2 ? "odd" : "even", note: `é${index}`.padEnd(2 ** 20, "x") });

t.test("Components share a graph that no thread keeps parsed, and its answers are exact", async (t) => {
  const client = await publish("large", 10, padded);
  const resolved = await Promise.all(
    range(12).map((index) => client.resolve(`copy-${index}`, "example.org/root")),
  );
  t.equal(new Set(resolved.map(({ status }) => status.graph.digest)).size, 1);
  t.same(
    await client.selected("copy-11", { referenceSelector: { matchLabels: { parity: "odd" } } }),
    [1, 3, 5, 7, 9].map((index) => `example.org/part-${index}:1.0.0`),
  );
  const { results } = await client.ask("copy-0", {
    extract: { byResources: { note: "component.labels[1].value" } },
  });
  t.ok(results.length === 10 && results.every(({ note }, index) => note === padded(index).note));

  const copies = Object.fromEntries(range(4).map((index) => [`copy${index}`, "component.labels"]));
  t.match((await client.ask("copy-0", { discoveryFields: copies })).error, {
    reason: "PayloadTooLarge",
    message: limitName,
  });
});

t.test(
  "a question that needs the whole of a bloated graph is refused, and others are answered",
  async (t) => {
    // Each part is 1 MiB of JSON, and over 20 MiB once it is parsed.
    const client = await publish("bloated", 9, () => ({ padding: Array(350_000).fill({}) }));
    await client.resolve("root", "example.org/root");
    t.match((await client.ask("root", { extract: { expression: "[{'count': size(components)}]" } })).error, {
      reason: "MemoryLimitExceeded",
      message: limitName,
    });
    t.equal((await client.ask("root", names)).total, 10);
  },
);

t.test("one namespace's costly questions leave a thread to another's", async (t) => {
  const costly = (salt, size) => ({
    componentSelector: {
      expression: `lists.range(${size}).all(a, lists.range(${size}).all(b, a + b + ${salt} >= 0))`,
    },
    ...names,
  });
  const [greedy, modest] = await Promise.all(
    ["greedy", "modest"].map((name) => publish(name, 20, () => ({}))),
  );
  for (const client of [greedy, modest]) await client.resolve("root", "example.org/root");
  const finished = [];
  const flood = range(6).map((salt) =>
    greedy.ask("root", costly(salt, 150)).then(() => finished.push("greedy")),
  );
  await Promise.race(flood);
  t.equal((await modest.ask("root", costly(0, 50))).total, 21);
  t.ok(finished.length < 4, `it waited for ${finished.length - 1} of the five that were queued`);
  await Promise.all(flood);
});

t.test("a catalog file that cannot fit is refused unread", async (t) => {
  folders.write("huge/catalog.json", "");
  truncateSync(join(folders.root, "huge/catalog.json"), 400 * 2 ** 20);
  t.match(
    conditionOf(await applyCatalog(server.api, "huge", { source: folderSource("huge") }, "False"), "Ready"),
    {
      reason: "MemoryLimitExceeded",
      message: `the file catalog.json needs more memory than ${limitName}`,
    },
  );
});

t.test("each share reports how full it is", async (t) => {
  const { body } = await server.api.request("GET", "/metrics");
  const read = (metric, name) =>
    Number(new RegExp(`^${metric}{limit="${name}"} (.*)`, "m").exec(body)?.[1]) / 2 ** 20;
  t.same(
    ["memory", "workers", "answers", "catalogs"].map((name) => read("chandler_limit", name)),
    [512, 128, 32, 64],
  );
  t.ok(read("chandler_limit_used", "answers") > 10, "the answer of 10 MiB is counted");
});

t.test("all of this stayed below the limit", { skip: process.platform !== "linux" }, async (t) => {
  const [, peak] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.process.child.pid}/status`, "utf8"));
  t.ok(peak / 1024 < 512, `the peak was ${Math.round(peak / 1024)} MiB`);
});

t.test(
  "under a smaller quota, stored graphs stay and a new one is refused until there is room",
  async (t) => {
    await server.stop("SIGKILL");
    server = await startChandler({ flags: [...flags, "--namespace-quota", "4Mi"], dataDir: server.dataDir });
    const large = discoveryClient(server.api, "large");
    await large.change("copy-0", { interval: "2h" });
    t.equal((await large.ask("copy-0", names)).total, 11);

    const client = await publish("small", 5, padded);
    await client.addComponent("root", "example.org/root");
    t.match(await client.failure(client.component("root"), "QuotaExceeded"), {
      message: "--namespace-quota",
    });
    await server.api.delete(client.component("root"));
    for (const index of range(3)) await client.resolve(`part-${index}`, `example.org/part-${index}`);
    await client.addComponent("part-3", "example.org/part-3");
    await client.failure(client.component("part-3"), "QuotaExceeded");
    await server.api.delete(client.component("part-0"));
    t.ok((await server.api.ready(client.component("part-3"))).status.graph);
  },
);

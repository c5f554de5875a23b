// Many Discoveries, large results and costly expressions must cost the registry, the log and others little.
import t from "tap";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient, parentOf, pushAll, registrySpec, versionsOnly } from "../support/discovery.ts";
import { needs, until } from "../support/environment.ts";
import { descriptor, pushComponent } from "../support/ocm.ts";
import { pushManifest, startProxy, startRegistry } from "../support/registry.ts";

const range = (length) => Array.from({ length }, (_, index) => index);
const contentOf = ({ metadata, ...content }) => ({ name: metadata.name, ...content });
const namesOf = (events) => events.map(({ object }) => object.metadata.name);

t.test("at scale", needs({ tools: ["crane"] }), async (t) => {
  const { host, stop: stopRegistry } = await startRegistry();
  const proxy = await startProxy(host);
  const { api, stop } = await startChandler({ flags: ["--plain-http", proxy.host] });
  t.teardown(() => Promise.all([stop(), proxy.stop(), stopRegistry()]));

  async function clientIn(namespace) {
    const client = discoveryClient(api, namespace);
    await client.addRepository("registry", registrySpec(proxy.host));
    await api.ready(client.repository("registry"));
    return client;
  }
  /** Returns the requests that reach the registry during `action`, sorted, with blobs' digests left out. */
  async function requestsOf(action) {
    proxy.requests.length = 0;
    await action();
    return proxy.requests
      .map(({ url }) =>
        url.replace("/v2/component-descriptors/example.org/", "").replace(/\/sha256:.*|\?.*/, ""),
      )
      .sort((a, b) => a.localeCompare(b));
  }
  const descriptorRequests = (name, version) => [
    `${name}/blobs`,
    `${name}/blobs`,
    `${name}/manifests/${version}`,
  ];

  await t.test("200 Discoveries on one Component", async (t) => {
    const children = range(21).map((index) => parentOf(`example.org/part-${index}`, "1.0.0"));
    /** Discovery number N selects the resource `image-M`, where M is N modulo 10. */
    const rootOf = (version, childCount, moved = []) =>
      parentOf("example.org/fleet", version, children.slice(0, childCount), {
        resources: range(10).map((index) => ({
          name: `image-${index}`,
          imageReference: `${moved.includes(index) ? "mirror" : "registry"}.example/image-${index}:1`,
        })),
      });
    const nameOf = (index) => `d-${String(index).padStart(3, "0")}`;
    const addDiscoveries = (client, count) =>
      Promise.all(
        range(count).map((index) =>
          client.addDiscovery(nameOf(index), "fleet", {
            resourceSelector: { matchIdentity: { name: `image-${index % 10}` } },
            discoveryFields: { [`image${index}`]: "resource.access.imageReference" },
          }),
        ),
      );
    await pushAll(host, [...children, rootOf("1.0.0", 20)]);
    const [single, client] = [await clientIn("single"), await clientIn("many")];
    const [discoveries, results] = [`${client.base}/discoveries`, `${client.base}/discoveryresults`];

    await t.test("make no more requests than one, and reading makes none", async (t) => {
      const costOf = (client, count) =>
        requestsOf(async () => {
          await addDiscoveries(client, count);
          await client.resolve("fleet", "example.org/fleet");
          for (const index of range(count)) await api.ready(client.discovery(nameOf(index)));
          await api.get(`${client.base}/discoveryresults`);
        });
      const ofOne = await costOf(single, 1);
      t.equal(ofOne.length, 1 + 21 * 3, "the tags, then a manifest, a config and a layer for each version");
      t.strictSame(await costOf(client, 200), ofOne);

      const ofReads = await requestsOf(async () => {
        const watch = await api.watch(results);
        await until("every first event", () => watch.events.length === 200);
        watch.close();
        t.strictSame((await api.get(client.result("d-013"))).results, [
          { image13: "registry.example/image-3:1" },
        ]);
        t.equal((await api.get(`${client.result("d-014")}/results?limit=1`)).total, 1);
        t.equal((await client.ask("fleet", {})).total, 21);
      });
      t.strictSame(ofReads, []);
    });

    await client.resolve("other", "example.org/part-0");
    await client.addDiscovery("other", "other");
    await api.ready(client.discovery("other"));
    const stored = await api.get(discoveries);

    /** Returns the events since `resourceVersion`. A marker made afterwards shows that there are no more. */
    async function eventsSince(resourceVersion) {
      const watch = await api.watch(`${results}?resourceVersion=${resourceVersion}`);
      const { metadata } = await client.addDiscovery(undefined, "none", {}, { generateName: "marker-" });
      await watch.until(({ object }) => object.metadata?.name === metadata.name);
      watch.close();
      await api.delete(client.discovery(metadata.name));
      return watch.events.filter(({ object }) => !object.metadata.name.startsWith("marker-"));
    }
    async function publish(root) {
      const before = (await api.get(client.component("fleet"))).status.graph.digest;
      await pushComponent(host, root);
      await api.refresh(client.component("fleet"));
      await api.until(client.component("fleet"), ({ status }) => status.graph.digest !== before);
    }

    await t.test("hear of a change only where their result changed", async (t) => {
      const before = await api.get(results);
      await publish(rootOf("1.0.0", 20, [3]));
      const events = await eventsSince(before.metadata.resourceVersion);
      t.strictSame(
        events.map(({ type, object }) => [type, object.metadata.name, Object.values(object.results[0])]),
        range(20).map((tens) => ["MODIFIED", nameOf(tens * 10 + 3), ["mirror.example/image-3:1"]]),
      );
    });

    await t.test("all hear of a new root, which fetches only itself and its new child", async (t) => {
      const before = await api.get(results);
      const live = await api.watch(`${results}?resourceVersion=${before.metadata.resourceVersion}`);
      t.strictSame(await requestsOf(() => publish(rootOf("1.1.0", 21))), [
        ...descriptorRequests("fleet", "1.1.0"),
        "fleet/tags/list",
        ...descriptorRequests("part-20", "1.0.0"),
      ]);
      await until("part of the burst", () => live.events.length >= 77);
      live.close();
      const beforeCut = live.events.slice(0, 77);
      const events = [...beforeCut, ...(await eventsSince(beforeCut.at(-1).object.metadata.resourceVersion))];
      t.strictSame(namesOf(events), range(200).map(nameOf), "a watch that is cut misses and repeats nothing");
      const { items } = await api.get(`${results}?fieldSelector=metadata.name!=other`);
      t.strictSame(
        events.map(({ object }) => contentOf(object)),
        items.map(contentOf),
      );
      t.same([...new Set(items.map(({ component }) => component.version))], ["1.1.0"]);
    });

    t.strictSame((await api.get(discoveries)).items, stored.items, "no Discovery was written");
  });

  await t.test("the newest of 1,000 tags takes one manifest", async (t) => {
    const client = await clientIn("tags");
    for (const minor of range(999))
      await pushManifest(host, `component-descriptors/example.org/busy:1.${minor}.0`, { manifests: [] });
    await pushComponent(host, parentOf("example.org/busy", "1.999.0"));
    const requests = await requestsOf(() => client.resolve("busy", "example.org/busy"));
    t.strictSame(
      requests.filter((request) => request !== "busy/tags/list"),
      descriptorRequests("busy", "1.999.0"),
    );
  });

  await t.test("a 20 MB result is served, paged and watched", async (t) => {
    const client = await clientIn("large");
    const noteOf = (part, index) => `${part}-${index}-é😀`.padEnd(10_000, "x");
    const parts = range(5).map((part) =>
      descriptor({
        name: `example.org/large-${part}`,
        version: "1.0.0",
        resources: range(500).map((index) => ({ name: `r${index}`, labels: { note: noteOf(part, index) } })),
      }),
    );
    const rowsOf = (...parts) =>
      parts.flatMap((part) => range(500).map((index) => ({ note: noteOf(part, index) })));
    const isExactly = (rows, expected) => JSON.stringify(rows) === JSON.stringify(expected);
    await pushAll(host, [...parts, parentOf("example.org/large", "1.0.0", parts.slice(1))]);
    await client.resolve("large", "example.org/large");
    await client.addDiscovery("notes", "large", {
      extract: { byResources: { note: "resource.labels[0].value" } },
    });

    const { bytes, body } = await api.request("GET", client.result("notes"));
    t.ok(bytes.length > 20_000_000, `${bytes.length} bytes`);
    t.ok(isExactly(body.results, rowsOf(1, 2, 3, 4)), "served whole");

    const pageAfter = (token = "") =>
      api.get(`${client.result("notes")}/results?limit=300&continue=${token}`);
    const pages = [await pageAfter()];
    const watch = await api.watch(
      `${client.base}/discoveryresults?resourceVersion=${body.metadata.resourceVersion}`,
    );
    t.teardown(watch.close);
    await pushComponent(host, parentOf("example.org/large", "2.0.0", parts));
    await api.refresh(client.component("large"));
    const { object } = await watch.until(({ type }) => type === "MODIFIED");
    t.ok(isExactly(object.results, rowsOf(0, 1, 2, 3, 4)), "watched");

    while (pages.at(-1).metadata.continue) pages.push(await pageAfter(pages.at(-1).metadata.continue));
    t.strictSame(
      pages.map(({ kind, component, total, metadata }) => [
        kind,
        component.version,
        total,
        metadata.remainingItemCount,
      ]),
      [1700, 1400, 1100, 800, 500, 200, undefined].map((left) => [
        "DiscoveryResultPage",
        "1.0.0",
        2000,
        left,
      ]),
    );
    t.ok(
      isExactly(
        pages.flatMap(({ results }) => results),
        rowsOf(1, 2, 3, 4),
      ),
      "paged from the first answer",
    );
    t.equal((await pageAfter()).total, 2500);

    await t.test("an answer past the size limit is an error, however it is projected", async (t) => {
      const repeated = (source) => Object.fromEntries(range(64).map((index) => [`copy${index}`, source]));
      for (const question of [
        { discoveryFields: repeated("component.resources") },
        { extract: { byComponents: repeated("component") } },
      ])
        t.match(await client.ask("large", question), {
          error: { reason: "PayloadTooLarge", message: "larger than 134217728 bytes" },
          results: undefined,
        });
    });
  });

  await t.test("runaway expressions end as errors, and hold up nobody", async (t) => {
    const client = await clientIn("runaway");
    const resources = range(100).map((index) => ({ name: `r${index}` }));
    await pushComponent(host, descriptor({ name: "example.org/wide", version: "1.0.0", resources }));
    await client.resolve("wide", "example.org/wide");
    await client.addDiscovery("cheap", "wide", versionsOnly);
    // Each evaluation stays below its own limit, so that a runaway spends the whole of an answer's budget.
    const runaway = (index) => ({
      resourceSelector: {
        expression: `lists.range(150).all(a, lists.range(150).all(b, a + b + ${index} >= 0))`,
      },
    });
    for (const index of range(2)) await client.addDiscovery(`runaway-${index}`, "wide", runaway(index));

    const finished = [];
    const noted = (name, answer) => answer.finally(() => finished.push(name));
    const runaways = [
      ...range(2).map((index) => api.get(client.result(`runaway-${index}`))),
      ...range(2).map((index) => client.ask("wide", runaway(2 + index))),
    ].map((answer) => noted("runaway", answer));
    t.equal((await noted("result", api.get(client.result("cheap")))).total, 1);
    for (const index of range(5)) {
      const question = {
        resourceSelector: { expression: `identity.name == "r${index}"` },
        discoveryFields: { name: "resource.name" },
      };
      t.strictSame((await noted("query", client.ask("wide", question))).results, [{ name: `r${index}` }]);
    }
    await noted("write", client.addDiscovery("another", "wide"));
    const copies = Object.fromEntries(range(4).map((index) => [`copy${index}`, "component.resources"]));
    const large = await client.ask("wide", { discoveryFields: { ...copies, name: "resource.name" } });
    t.ok(JSON.stringify(large).length > 5_000_000);
    t.ok(
      finished.filter((name) => name === "runaway").length < 3,
      "a large answer does not queue behind them",
    );
    for (const answer of await Promise.all(runaways))
      t.match(answer, {
        error: {
          reason: "TooCostly",
          message: "spec.resourceSelector.expression: the expressions cost more than 20000000",
        },
        results: undefined,
      });
    t.strictSame(finished, ["result", ...Array(5).fill("query"), "write", ...Array(4).fill("runaway")]);

    const { items } = await api.get(`${client.base}/discoveryresults`);
    t.strictSame(
      items.map(({ total, error }) => total ?? error.reason),
      [1, 1, "TooCostly", "TooCostly"],
    );
    const endless = "lists.range(1000).all(a, lists.range(1000).all(b, lists.range(1000).all(c, true)))";
    t.match((await client.ask("wide", { componentSelector: { expression: endless } })).error, {
      reason: "TooCostly",
      message: "the expression costs more than 1000000 units",
    });
  });
});

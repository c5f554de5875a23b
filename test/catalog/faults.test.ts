// Whatever goes wrong in a load or on the disk, readers get the last good content, or 503.
import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import t from "tap";
import tar from "tar-stream";
import { CATALOG, conditionOf } from "../support/api.ts";
import {
  applyCatalog,
  catalogLabels,
  catalogPath,
  imageSource,
  namesIn,
  packageOf,
  pushCatalog,
  queriesPath,
  statesOf,
  streamOf,
  untilFailed,
  viewPath,
} from "../support/catalogs.ts";
import { manifests, paths, startChandler, startInProcess } from "../support/chandler.ts";
import { needs, until } from "../support/environment.ts";
import { digestOf, OCI_LAYER, pushImage, startProxy, startRegistry, tarOf } from "../support/registry.ts";

const filesIn = ({ dataDir }) =>
  readdirSync(join(dataDir, "content"), { recursive: true })
    .filter((path) => path.includes("/"))
    .sort();
const filesOf = ({ status }) =>
  ["", ".index"].map((suffix) => status.contentDigest.replace(":", "/") + suffix);
const untilOnly = (server, ...catalogs) =>
  until("no stray files", () => filesIn(server).join() === catalogs.flatMap(filesOf).sort().join());

/** The layer holds 5 GiB of zeros in 5 MB, since a gzip stream may have any number of members. */
function bomb() {
  const pack = tar.pack();
  pack.entry({ name: "configs/zeros", size: 5 * 2 ** 30 });
  const mebibyte = gzipSync(Buffer.alloc(2 ** 20));
  return new Promise((resolve) =>
    pack.once("data", (header) =>
      resolve(Buffer.concat([gzipSync(header), ...Array(5 * 1024 + 1).fill(mebibyte)])),
    ),
  );
}

t.test("faults", needs({ tools: ["crane"] }), async (t) => {
  const registry = await startRegistry();
  const proxy = await startProxy(registry.host);
  t.teardown(() => Promise.all([proxy.stop(), registry.stop()]));
  const specOf = (tag) => ({ source: imageSource(`${proxy.host}/catalog:${tag}`) });
  const good = packageOf("good", ["1.0.0", "1.1.0"]);
  await pushCatalog(registry.host, "catalog:good", good);
  await pushCatalog(registry.host, "catalog:other", packageOf("other", ["1.0.0"]));
  const next = { "configs/catalog.json": streamOf(packageOf("next", ["2.0.0"])) };
  const layer = gzipSync(await tarOf(next));
  const push = (tag, content) =>
    pushImage(registry.host, `catalog:${tag}`, { ...content, mediaType: OCI_LAYER, labels: catalogLabels });
  await push("next", { bytes: layer });
  const onLayer = (answer) => (req, res, forward) =>
    req.url.endsWith(digestOf(layer)) ? answer(res, forward) : forward();
  t.afterEach(() => {
    proxy.intercept = undefined;
  });

  await t.test("a bad image leaves the last good content, and no stray files", async (t) => {
    const server = await startInProcess({ plainHttp: [proxy.host] });
    t.teardown(server.stop);
    const { api } = server;
    const before = await applyCatalog(api, "c", specOf("good"));
    const stream = await api.get(`${catalogPath("c")}/all`);
    const forged = Buffer.from(layer).fill(7, 4, 8);
    const cases = {
      "a layer that was pushed truncated": [{ bytes: layer.subarray(0, 100) }, /truncated/],
      "a layer that is cut in transit": [
        { bytes: layer },
        /100|truncated/,
        onLayer((_, forward) => forward((body) => body.subarray(0, 100))),
      ],
      "a wrong digest": [{ bytes: layer }, /digest/, onLayer((_, forward) => forward(() => forged))],
      "a path that leaves": [{ files: { ...next, "configs/../../../../x": "{}" } }, /leaves the archive/],
      "a symlink that leaves": [
        { files: { ...next, "configs/x": { symlink: "../../../../kubeconfig" } } },
        /symlink "configs\/x" leaves/,
      ],
      "an archive that inflates past the limit": [{ bytes: await bomb() }, /limit of 4 GiB/],
    };
    for (const [index, [name, [content, message, intercept]]] of Object.entries(cases).entries()) {
      await push(`bad${index}`, content);
      // A fault stays in place, or a retry of the case before this one would succeed.
      if (intercept) proxy.intercept = intercept;
      const catalog = await applyCatalog(api, "c", specOf(`bad${index}`), "False");
      t.match(conditionOf(catalog, "Progressing"), { status: "True", reason: "Retrying", message }, name);
      t.has(statesOf(catalog), { Serving: "True/Available" });
      t.same(catalog.status.resolvedSource, before.status.resolvedSource);
      t.equal(await api.get(`${catalogPath("c")}/all`), stream);
      t.same(await namesIn(api, "packages"), ["c:good"]);
      await untilOnly(server, before);
    }
  });

  await t.test("a load waits as the registry asks, resumes, and pulls a broken image once", async (t) => {
    const server = await startInProcess({ plainHttp: [proxy.host] });
    t.teardown(server.stop);
    const { api } = server;
    const failsWith = (message) =>
      api.until(catalogPath("c"), (catalog) => message.test(conditionOf(catalog, "Ready")?.message));
    const polls = () => proxy.requests.filter(({ method }) => method === "HEAD").length;
    const ranges = [];
    proxy.intercept = (req, res, forward) => {
      if (!req.url.endsWith(digestOf(layer))) return forward();
      ranges.push(req.headers.range);
      if (ranges.length === 1) res.write(layer.subarray(0, 100), () => res.socket.end());
      else if (ranges.length === 2) res.writeHead(429, { "retry-after": "120" }).end();
      else
        res.writeHead(206, { "content-range": `bytes 100-${layer.length - 1}/*` }).end(layer.subarray(100));
    };
    await api.create(paths.catalogs, manifests.catalog("c", specOf("next")));
    await failsWith(/asks to wait 120 seconds/);

    // Another catalog's retries show that the ordinary backoff has passed several times.
    const broken = layer.subarray(0, 90);
    await push("broken", { bytes: broken });
    proxy.requests.length = 0;
    await api.create(paths.catalogs, manifests.catalog("broken", specOf("broken")));
    await until("several retries", () => polls() >= 4);
    t.equal(conditionOf(await api.get(catalogPath("broken")), "Ready").reason, "InvalidContent");
    t.equal(proxy.requests.filter(({ url }) => url.endsWith(digestOf(broken))).length, 1);
    t.equal(ranges.length, 2, "the first catalog still waits");

    await api.patch(catalogPath("c"), { metadata: { annotations: { "chandler.dev/refresh": "now" } } });
    await untilOnly(server, await api.ready(catalogPath("c")));
    t.same(ranges, [undefined, "bytes=100-", "bytes=100-"]);
  });

  await t.test("a slow load shows its progress, and SIGKILL in it loses nothing", async (t) => {
    let server = await startChandler({ flags: ["--plain-http", proxy.host] });
    t.teardown(() => server.stop());
    const before = await applyCatalog(server.api, "c", specOf("good"));
    proxy.intercept = onLayer(async (res) => {
      res.writeHead(200, { "content-length": layer.length });
      for (const byte of layer.subarray(0, Math.ceil(layer.length / 2)))
        res.write(await delay(20, Buffer.of(byte)));
    });
    const watch = await server.api.watch(
      `${paths.catalogs}?resourceVersion=${before.metadata.resourceVersion}`,
    );
    const startedAt = performance.now();
    await server.api.apply(catalogPath("c"), manifests.catalog("c", specOf("next")));
    const { object: loading } = await watch.until(({ object }) =>
      /pulled 50%/.test(conditionOf(object, "Progressing").message),
    );
    t.ok(
      watch.events.length <= 2 + (performance.now() - startedAt) / 2000,
      "fifty steps, but one write in two seconds",
    );
    t.has(statesOf(loading), {
      Serving: "True/Available",
      Progressing: "True/Loading",
      Reconciling: "True/Progressing",
    });
    t.ok(
      filesIn(server).some((path) => path.startsWith("staging/")),
      "the load has files on disk",
    );

    proxy.intercept = (_, res) => res.writeHead(404).end();
    server = await server.restart("SIGKILL");
    t.same(await namesIn(server.api, "bundles"), ["c:good:good.v1.0.0", "c:good:good.v1.1.0"]);
    t.same(filesIn(server), filesOf(before));
    proxy.intercept = undefined;
    await server.api.ready(catalogPath("c"));
    t.same(await namesIn(server.api, "packages"), ["c:next"]);
  });

  await t.test("damaged content heals", async (t) => {
    let server = await startInProcess({ plainHttp: [proxy.host] }, { housekeepingMs: 50 });
    t.teardown(() => server.stop());
    const catalog = await applyCatalog(server.api, "c", specOf("good"));
    const other = await applyCatalog(server.api, "other", specOf("other"));
    const [content, index] = filesOf(catalog).map((path) => join(server.dataDir, "content", path));
    const stream = readFileSync(content, "utf8");
    const everything = ["c:good", "other:other"];
    const untilHealed = async () => {
      await until("the content", async () => (await server.api.get(`${catalogPath("c")}/all`)) === stream);
      await server.api.ready(catalogPath("c"));
    };
    const statusesOfReads = async () => {
      const reads = [
        `${catalogPath("c")}/all`,
        `${catalogPath("c")}/metas?name=good`,
        viewPath("bundles", "spec.catalog=c"),
        `${CATALOG}/catalogpackages/c:good`,
      ];
      const answers = reads.map((path) => server.api.request("GET", path));
      answers.push(server.api.request("POST", queriesPath, { body: manifests.catalogQuery("q", {}) }));
      return (await Promise.all(answers)).map(({ status }) => status);
    };

    await t.test("with 503 meanwhile, and no word of deletion to watchers", async (t) => {
      const { resourceVersion } = (await server.api.get(viewPath("packages"))).metadata;
      const [ofAll, ofLost, ofOther] = await Promise.all(
        ["", "spec.catalog=c", "spec.catalog=other"].map((selector) =>
          server.api.watch(`${viewPath("packages", selector)}&resourceVersion=${resourceVersion}`),
        ),
      );
      const held = [];
      proxy.intercept = (_req, _res, forward) => held.push(forward);
      writeFileSync(content, stream.replace("1.1.0", "6.6.6"));
      await until("the reload to start", () => held.length > 0);
      t.same(await statusesOfReads(), [503, 503, 503, 503, 503]);
      t.equal(
        (await server.api.request("GET", viewPath("packages"))).status,
        503,
        "a list of all is never partial",
      );
      t.same(await namesIn(server.api, "packages", "spec.catalog=other"), ["other:other"]);
      for (const watch of [ofAll, ofLost])
        t.match(await watch.until(() => true), { type: "ERROR", object: { code: 410 } });
      proxy.intercept = undefined;
      for (const forward of held) forward();
      await untilHealed();
      t.same(await namesIn(server.api, "packages"), everything);
      t.same(ofOther.events, []);
      ofOther.close();
    });

    await t.test("and while its source is down too, the others list without it", async (t) => {
      proxy.intercept = (_, res) => res.writeHead(404).end();
      rmSync(content);
      t.has(statesOf(await untilFailed(server.api, "c", /404|not found|no such/i)), {
        Serving: "False/ContentLost",
      });
      t.same(await statusesOfReads(), [503, 503, 503, 503, 503]);
      const list = await server.api.get(viewPath("packages"));
      t.same(
        list.items.map(({ metadata }) => metadata.name),
        ["other:other"],
      );
      const watch = await server.api.watch(
        `${viewPath("packages")}&resourceVersion=${list.metadata.resourceVersion}`,
      );
      proxy.intercept = undefined;
      t.match(await watch.until(() => true), { type: "ADDED", object: { metadata: { name: "c:good" } } });
      watch.close();
      await untilHealed();
    });

    const damages = {
      "a deleted index": () => rmSync(index),
      "a corrupted index": () => writeFileSync(index, readFileSync(index, "utf8").replaceAll("good", "evil")),
      "truncated content": () => truncateSync(content, 50),
      "a deleted content folder": () => rmSync(join(server.dataDir, "content"), { recursive: true }),
    };
    for (const [name, damage] of Object.entries(damages)) {
      await t.test(`after ${name}, found at a start`, async (t) => {
        await server.stop();
        damage();
        server = await startInProcess({ dataDir: server.dataDir, plainHttp: [proxy.host] });
        const answer = await until("an answer other than 503", async () => {
          const reply = await server.api.request("GET", viewPath("packages"));
          return reply.status !== 503 && reply;
        });
        t.same(
          answer.body.items.map(({ metadata }) => metadata.name),
          everything,
        );
        await untilHealed();
        await untilOnly(server, catalog, other);
      });
    }
  });

  await t.test("content goes once nothing needs it", async (t) => {
    const retention = { ageMs: 3_600_000, bytes: 2 ** 26 };
    let server = await startInProcess({ plainHttp: [proxy.host] }, { housekeepingMs: 20, retention });
    t.teardown(() => server.stop());
    const old = await applyCatalog(server.api, "c", specOf("good"));
    const current = await applyCatalog(server.api, "c", specOf("next"));
    writeFileSync(join(server.dataDir, "content/sha256/stray"), "");
    await untilOnly(server, old, current);
    t.pass("history keeps the old content, and nothing keeps the stray file");

    await server.stop();
    server = await startInProcess(
      { dataDir: server.dataDir, plainHttp: [proxy.host] },
      { housekeepingMs: 20, retention: { ...retention, ageMs: 1 } },
    );
    await untilOnly(server, current);
    await applyCatalog(server.api, "twin", specOf("next"));
    await server.api.delete(catalogPath("c"));
    writeFileSync(join(server.dataDir, "content/sha256/stray"), "");
    await untilOnly(server, current);
    t.same(
      await namesIn(server.api, "packages"),
      ["twin:next"],
      "shared content outlives one of its catalogs",
    );
    await server.api.delete(catalogPath("twin"));
    await untilOnly(server);
  });
});

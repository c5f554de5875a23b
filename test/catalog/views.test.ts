import t from "tap";
import { Registry } from "../../registry/generic/registry.ts";
import { openDataFolder } from "../../storage/data-folder.ts";
import { CATALOG, TABLE } from "../support/api.ts";
import {
  applyCatalog,
  catalogFolders,
  catalogPath,
  folderSource,
  namesIn,
  packageOf,
  viewPath,
} from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";

const folders = catalogFolders();
let server = await startInProcess({ sourceRoot: folders.root });
t.teardown(() => server.stop());

let versionCount = 0;
function serve(name, documents) {
  const path = String(versionCount++);
  folders.write(`${path}/catalog.json`, documents);
  return applyCatalog(server.api, name, { source: folderSource(path) });
}
const summaryOf = (events) =>
  events.map(({ type, object }) => `${type} ${object.metadata.name ?? object.code}`);

t.test("the same package in several catalogs gives several objects, each stable", async (t) => {
  const versions = { a: "1.0.0", "a-b": "2.0.0", "a.b": "3.0.0" };
  for (const [name, version] of Object.entries(versions))
    await serve(name, [...packageOf("p", [version]), ...packageOf("p-q", [version])]);
  const { items } = await server.api.get(viewPath("packages", "spec.package=p"));
  t.same(
    items.map(({ metadata, spec }) => [metadata.name, spec.latestVersion]),
    [
      ["a-b:p", "2.0.0"],
      ["a.b:p", "3.0.0"],
      ["a:p", "1.0.0"],
    ],
  );
  const catalog = await server.api.get(catalogPath("a"));
  t.equal(new Set([...items, catalog].map(({ metadata }) => metadata.uid)).size, 4, "no uid is shared");
  const getAll = () =>
    Promise.all(items.map(({ metadata }) => server.api.get(`${CATALOG}/catalogpackages/${metadata.name}`)));
  t.strictSame(await getAll(), items);
  server = await server.restart();
  const identities = (objects) => objects.map(({ metadata, spec }) => [metadata.uid, spec]);
  t.strictSame(identities(await getAll()), identities(items), "also after a restart");
  t.same(await namesIn(server.api, "bundles", "spec.catalog=a,spec.package=p"), ["a:p:p.v1.0.0"]);
});

t.test("pages come from one snapshot while the catalogs change", async (t) => {
  const expected = await server.api.get(viewPath("bundles"));
  const changes = [
    () => serve("a", packageOf("other", ["1.0.0"])),
    () => server.api.delete(catalogPath("a.b")),
    () => serve("a0", packageOf("p", ["1.0.0"])),
  ];
  const pages = [await server.api.get(`${viewPath("bundles")}&limit=1`)];
  while (pages.at(-1).metadata.continue) {
    await changes.shift()?.();
    pages.push(
      await server.api.get(`${viewPath("bundles")}&limit=1&continue=${pages.at(-1).metadata.continue}`),
    );
  }
  t.strictSame(
    pages.flatMap(({ items }) => items),
    expected.items,
  );
  t.same(
    pages.map(({ metadata }) => metadata.remainingItemCount ?? 0),
    [5, 4, 3, 2, 1, 0],
  );
  t.same(await namesIn(server.api, "packages"), ["a-b:p", "a-b:p-q", "a0:p", "a:other"]);
});

t.test("any package name gives a name that can be fetched and selected", async (t) => {
  const names = {
    "x/y": "x~2Fy",
    "x:y": "x~3Ay",
    "x~3Ay": "x~7E3Ay",
    "é 1%": "~C3~A9~201~25",
    constructor: "constructor",
    ["__proto__"]: "__proto__",
  };
  await serve(
    "odd",
    Object.keys(names).flatMap((name) => packageOf(name, ["1.0.0+7"])),
  );
  for (const [name, escaped] of Object.entries(names)) {
    const bundle = `odd:${escaped}:${escaped}.v1.0.0+7`;
    t.same(await namesIn(server.api, "bundles", `spec.package=${name}`), [bundle]);
    t.has((await server.api.get(`${CATALOG}/catalogbundles/${bundle}`)).spec, {
      package: name,
      release: "7",
    });
  }
  for (const name of ["odd", "odd:", "odd:x", "none:x~2Fy"])
    t.equal((await server.api.request("GET", `${CATALOG}/catalogpackages/${name}`)).status, 404, name);
});

t.test("names that are the same in UTF-8 give one object", async (t) => {
  await serve("halves", [...packageOf("p\ud800", ["1.0.0"]), ...packageOf("p\ud801", ["1.0.0"])]);
  t.same(await namesIn(server.api, "packages", "spec.catalog=halves"), ["halves:p~EF~BF~BD"]);
});

t.test("a running watch hears of what changed, and of nothing else", async (t) => {
  const untouched = packageOf("still", ["1.0.0"]);
  await serve("live", [...untouched, ...packageOf("p", ["1.0.0", "1.1.0"])]);
  const path = viewPath("bundles", "spec.catalog=live");
  const watch = await server.api.watch(
    `${path}&resourceVersion=${(await server.api.get(path)).metadata.resourceVersion}`,
  );
  t.teardown(watch.close);
  await serve("a0", packageOf("p", ["5.0.0"]));
  await serve("live", [...packageOf("p", ["1.1.0", "1.2.0"]), ...untouched]);
  await server.api.delete(catalogPath("live"));
  await watch.until(({ type, object }) => type === "DELETED" && object.spec.package === "still");
  t.same(summaryOf(watch.events), [
    "DELETED live:p:p.v1.0.0",
    "MODIFIED live:p:p.v1.1.0",
    "ADDED live:p:p.v1.2.0",
    "DELETED live:p:p.v1.1.0",
    "DELETED live:p:p.v1.2.0",
    "DELETED live:still:still.v1.0.0",
  ]);
});

t.test("a catalog's text cannot steer the terminal", async (t) => {
  const displayName = "safe\u001b[2J\u009b1m\u202eevil\r\nrow";
  await serve("hostile", packageOf("p", ["1.0.0"], { csv: { displayName } }));
  const table = await server.api.get(`${CATALOG}/catalogpackages/hostile:p`, { accept: TABLE });
  t.equal(table.rows[0].cells[1], "safe [2J 1m evil row");
  t.equal((await server.api.get(`${CATALOG}/catalogpackages/hostile:p`)).spec.displayName, displayName);
});

t.test("a position that cannot be replayed gets 410", async (t) => {
  const watchFrom = async (resourceVersion) => {
    const watch = await server.api.watch(
      `${viewPath("packages")}&resourceVersion=${resourceVersion}&timeoutSeconds=1`,
    );
    await watch.ended;
    return summaryOf(watch.events);
  };
  const { metadata } = await server.api.get(`${viewPath("packages")}&limit=1`);
  t.same(await watchFrom(metadata.resourceVersion), []);
  for (const neverIssued of ["1", "7000001", BigInt(metadata.resourceVersion) + 10n ** 12n])
    t.same(await watchFrom(neverIssued), ["ERROR 410"], `${neverIssued}`);

  await server.stop();
  const { log } = await openDataFolder(server.dataDir);
  await Registry.open({ log, groups: [], version: "another build" });
  await log.close();
  server = await startInProcess({ dataDir: server.dataDir, sourceRoot: folders.root });
  t.same(await watchFrom(metadata.resourceVersion), ["ERROR 410"], "a position of another build");
  const page = await server.api.request("GET", `${viewPath("packages")}&continue=${metadata.continue}`);
  t.equal(page.status, 410, "and its continue token");
});

import { gunzipSync } from "node:zlib";
import t from "tap";
import {
  applyCatalog,
  ask,
  catalogFolders,
  catalogPath,
  folderSource,
  packageOf,
  queriesPath,
  viewPath,
} from "../support/catalogs.ts";
import { manifests, startInProcess } from "../support/chandler.ts";

const folders = catalogFolders();
const { api, kubectl, stop } = await startInProcess({ sourceRoot: folders.root });
t.teardown(stop);

const provides = (version) => [{ type: "olm.gvk", value: { group: "db.example", version, kind: "Cluster" } }];
const modes = (own) => [
  { type: "OwnNamespace", supported: own },
  { type: "AllNamespaces", supported: true },
];
folders.write("main/catalog.json", [
  ...packageOf("db", ["1.2.0", "1.10.0", "1.10.0+2", "2.0.0-rc.1"], {
    csv: { installModes: modes(true) },
    properties: provides("v1"),
  }),
  {
    schema: "olm.channel",
    package: "db",
    name: "Fast",
    entries: [{ name: "db.v2.0.0-rc.1", skips: ["db.v1.10.0"], skipRange: ">=1.0.0 <1.3.0" }],
  },
  {
    schema: "olm.deprecations",
    package: "db",
    entries: [{ reference: { schema: "olm.bundle", name: "db.v1.2.0" }, message: "old" }],
  },
  ...packageOf("backup", ["1.1.0"], { csv: { keywords: ["DB", "storage"], installModes: modes(false) } }),
  ...packageOf("admin", ["0.1.0"], { description: "A console.\n\nIt suits any db and its storage." }).map(
    (document) =>
      document.image ? { ...document, relatedImages: [{ image: "registry.example/admin:1" }] } : document,
  ),
]);
folders.write("vendor/catalog.json", packageOf("db", ["1.5.0"], { properties: provides("v2") }));
await applyCatalog(api, "main", { source: folderSource("main") });
await applyCatalog(api, "vendor", { source: folderSource("vendor"), priority: 10 });

const short = ({ bundles }) => bundles.map(({ catalog, bundle }) => `${catalog}:${bundle}`);
const [vendor, admin, backup] = ["vendor:db.v1.5.0", "main:admin.v0.1.0", "main:backup.v1.1.0"];
const db = ["2.0.0-rc.1", "1.10.0+2", "1.10.0", "1.2.0"].map((version) => `main:db.v${version}`);
const [candidate, rebuild, second, first] = db;

t.test("each field narrows the answer, which is in order", async (t) => {
  const cluster = { group: "db.example", kind: "Cluster" };
  const cases = [
    [undefined, [admin, backup, vendor, ...db]],
    [{ catalogSelector: { matchLabels: { "olm.operatorframework.io/metadata.name": "vendor" } } }, [vendor]],
    [{ catalogSelector: { matchExpressions: [{ key: "tier", operator: "Exists" }] } }, []],
    [{ package: "db" }, [vendor, ...db]],
    [{ package: "constructor" }, []],
    [{ search: "Db", latest: true }, [vendor, candidate, backup, admin]],
    [{ search: " storage  db " }, [backup, admin]],
    [{ search: "db.*" }, []],
    [{ providesAPI: cluster }, [vendor, ...db]],
    [{ providesAPI: { ...cluster, version: "v2" } }, [vendor]],
    [{ providesAPI: { ...cluster, group: "other.example" } }, []],
    [{ installMode: "OwnNamespace" }, db],
    [{ installMode: "AllNamespaces" }, [backup, ...db]],
    [{ channels: ["Fast", "none"] }, [candidate]],
    [{ version: ">=1.5, <3" }, [vendor, rebuild, second]],
    [{ upgradeFrom: { name: "db.v1.2.0" } }, [candidate, second]],
    [{ upgradeFrom: { name: "db.v1.2.0" }, channels: ["stable"] }, [second]],
    [{ upgradeFrom: { name: "db.v1.10.0" } }, [candidate, rebuild]],
    [{ upgradeFrom: { name: "db.v1.0.5", version: "1.0.5" } }, [candidate]],
    [{ upgradeFrom: { name: "backup.v1.1.0" } }, []],
    [{ expression: "bundle.deprecation.message == 'old'" }, [first]],
    [
      { expression: "bundle.catalog == 'main' && !has(bundle.release)", version: "1.x", latest: true },
      [backup, second],
    ],
  ];
  for (const [spec, expected] of cases) {
    const answer = await ask(api, spec);
    t.same([short(answer), answer.total], [expected, expected.length], JSON.stringify(spec));
  }
  const { items } = await api.get(viewPath("bundles", "spec.version=1.2.0"));
  t.strictSame(
    (await ask(api, { version: "1.2.0" })).bundles,
    [items[0].spec],
    "a match is a CatalogBundle's spec",
  );
});

t.test("fields trims each bundle, and changes nothing else", async (t) => {
  const question = { expression: "bundle.catalog == 'main'", package: "db", limit: 3 };
  const whole = await ask(api, question);
  const trimmed = await ask(api, { ...question, fields: ["version", "release", "version"] });
  t.strictSame(trimmed.bundles, [
    { version: "2.0.0-rc.1" },
    { version: "1.10.0+2", release: "2" },
    { version: "1.10.0" },
  ]);
  t.equal(trimmed.total, 4);
  t.strictSame(
    (await ask(api, { ...question, fields: ["catalog", "deprecation"], continue: trimmed.continue })).bundles,
    [{ catalog: "main", deprecation: { message: "old" } }],
  );
  t.strictSame((await ask(api, { ...question, fields: [] })).bundles, whole.bundles);
  t.strictSame((await ask(api, { package: "admin", fields: ["relatedImages", "catalog"] })).bundles, [
    { relatedImages: [{ image: "registry.example/admin:1" }], catalog: "main" },
  ]);
});

t.test("a bad question is refused with its field", async (t) => {
  for (const [spec, field] of [
    [{ version: "soon" }, "version"],
    [{ expression: "bundle.version ==" }, "expression"],
    [{ expression: "bundle.version" }, "expression"],
    [{ installMode: "Any" }, "installMode"],
    [{ upgradeFrom: { name: "db.v1", version: "1" } }, "upgradeFrom.version"],
    [{ providesAPI: { group: "db.example" } }, "providesAPI.kind"],
    [{ limit: -1 }, "limit"],
    [{ fields: ["bundle", "line"] }, "fields[1]"],
  ]) {
    const { status, body } = await api.request("POST", queriesPath, {
      body: manifests.catalogQuery("q", spec),
    });
    t.same(
      [status, body.details?.causes.map((cause) => cause.field.replace(/^spec\./, ""))],
      [422, [field]],
      JSON.stringify(spec),
    );
  }
});

t.test("a catalog that has not loaded is left out, with a warning", async (t) => {
  await applyCatalog(api, "broken", { source: folderSource("missing") }, "False");
  const { headers, body } = await api.request("POST", queriesPath, { body: manifests.catalogQuery("q", {}) });
  t.equal(body.status.total, 7);
  t.match(headers.warning, "the catalog broken has no content yet");
});

t.test("pages come from one snapshot, and belong to one question", async (t) => {
  const page = await ask(api, { package: "db", limit: 3 });
  t.same([short(page), page.total], [[vendor, candidate, rebuild], 5]);
  await api.delete(catalogPath("vendor"));
  const rest = await ask(api, { package: "db", limit: 3, continue: page.continue });
  t.same([short(rest), rest.total, rest.continue], [[second, first], 5, undefined]);
  await t.rejects(ask(api, { package: "admin", continue: page.continue }), /400: .*another question/);
  await t.rejects(ask(api, { continue: "nonsense" }), /400/);
});

t.test("a large answer arrives whole: plain, compressed and over HTTP/2", async (t) => {
  // The catalog has many small bundles, one larger than a write, and text that looks like the index's own.
  const counts = [0, 9000, ...Array.from({ length: 300 }, (_, index) => index % 40)];
  const imagesOf = (count) =>
    Array.from({ length: count }, (_, index) => ({
      name: `größe-${index}`,
      image: `registry.example/part:${index}`,
    }));
  const group = ',"relatedImages":';
  const [declaration, channel, ...bundles] = packageOf(
    "wide",
    counts.map((_, index) => `1.0.${index}`),
    { properties: [{ type: "olm.gvk", value: { group, version: "v1", kind: "Wide" } }] },
  );
  folders.write("wide/catalog.json", [
    declaration,
    channel,
    ...bundles.map((bundle, index) => ({ ...bundle, relatedImages: imagesOf(counts[index]) })),
  ]);
  await applyCatalog(api, "wide", { source: folderSource("wide") });
  t.teardown(() => api.delete(catalogPath("wide")));

  const body = manifests.catalogQuery("wide", { providesAPI: { group, kind: "Wide" } });
  const { status } = await api.create(queriesPath, body);
  t.same(
    status.bundles.map(({ relatedImages = [] }) => relatedImages),
    counts.map(imagesOf).reverse(),
  );
  const compressed = await api.request("POST", queriesPath, { body, headers: { "accept-encoding": "gzip" } });
  t.same(JSON.parse(gunzipSync(compressed.bytes)).status, status);
  const printed = await kubectl("create", "--disable-compression", "-o", "json", "-f", "-", {
    input: JSON.stringify(body),
  });
  t.same(JSON.parse(printed).status, status);
});

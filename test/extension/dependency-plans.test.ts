// These tests need no cluster: they cover which dependencies a plan chooses.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { applyCatalog, catalogFolders, catalogPath, folderSource, packageOf } from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";
import { dataFolder, needs, scratch } from "../support/environment.ts";
import { extensionTools, publishPackage, requires, specOf } from "../support/extensions.ts";
import { run } from "../support/processes.ts";

const folders = catalogFolders();
const { api, stop } = await startInProcess({ sourceRoot: folders.root });
t.teardown(stop);
let count = 0;

async function serve(documents) {
  folders.write(`${++count}/catalog.json`, documents);
  await applyCatalog(api, "main", { source: folderSource(String(count)) });
}

async function offer(packages) {
  const documents = Object.entries(packages).map(([name, versions]) =>
    publishPackage(undefined, name, versions),
  );
  await serve((await Promise.all(documents)).flat());
}

const plan = (name, more, catalog) =>
  extensionTools(api).plan(name, specOf(name, catalog, { dependencies: { policy: "Install" }, ...more }));
const namesIn = ({ installs, blockers }) => installs?.map(({ name }) => name) ?? blockers[0].message;
const version = (...properties) => ({ crd: null, properties });
const constraint = (value) => ({ type: "olm.constraint", value });
const hasProperty = (type) => ({ cel: { rule: `properties.exists(p, p.type == "${type}")` } });
const disks = { group: "example.com", version: "v1", kind: "Disk" };

t.test("a CEL rule is met by installing a bundle for which it holds", async (t) => {
  const [certified, shared] = ["certified", "shared"].map((type) => ({ type, value: true }));
  await offer({
    app: { "1.0.0": version(certified, constraint(hasProperty("certified"))) },
    picky: {
      "1.0.0": version(requires("db"), constraint({ not: { constraints: [hasProperty("shared")] } })),
    },
    vague: { "1.0.0": version(constraint(hasProperty("shared"))) },
    lonely: { "1.0.0": version(constraint(hasProperty("absent"))) },
    faulty: { "1.0.0": version(constraint({ cel: { rule: "(" } })) },
    endless: {
      "1.0.0": version(
        { type: "olm.gvk", value: disks },
        ...Array(300).fill({ type: "olm.gvk.required", value: disks }),
      ),
    },
    db: { "1.0.0": version(), "2.0.0": version(certified, shared), "3.0.0": version(shared) },
    cache: { "1.0.0": version(shared) },
  });
  t.match((await plan("app")).installs, [{ name: "db.v2.0.0", requiredBy: ["app"] }]);
  t.strictSame(namesIn(await plan("picky")), ["db.v1.0.0"]);
  t.match(namesIn(await plan("vague")), /each of the packages cache, db provides/);
  t.match(namesIn(await plan("endless")), /a bundle may have 256/);
  t.match(namesIn(await plan("lonely")), /no catalog offers a bundle for which .*"absent"/);
  t.match(namesIn(await plan("faulty")), /no catalog offers a bundle for which \(/);
});

t.test("a dependency that cannot be installed is passed over, or named", async (t) => {
  const invalid = (...properties) => ({
    ...version(...properties),
    csv: { apiservicedefinitions: { owned: [{ group: "metrics.example", version: "v1" }] } },
  });
  const provides = { type: "olm.gvk", value: disks };
  const watching = (type) => ({ ...version(), csv: { installModes: [{ type, supported: true }] } });
  await offer({
    app: { "1.0.0": version(requires("db"), { type: "olm.gvk.required", value: disks }) },
    strict: { "1.0.0": version(requires("db", ">=2.0.0")) },
    db: { "1.0.0": version(), "2.0.0": invalid() },
    "broken-disk": { "1.0.0": invalid(provides) },
    "needy-disk": { "1.0.0": version(provides, constraint(hasProperty("absent"))) },
    disk: { "1.0.0": version(provides) },
    watcher: { "1.0.0": version(requires("narrow")) },
    narrow: { "1.0.0": watching("OwnNamespace"), "2.0.0": watching("SingleNamespace") },
  });
  const answer = await plan("app");
  t.strictSame(namesIn(answer), ["db.v1.0.0", "disk.v1.0.0"]);
  t.match(
    answer.warnings.join("\n"),
    /passed over, because db.v2.0.0 cannot be installed: it owns API services/,
  );
  t.match(
    namesIn(await plan("strict")),
    /strict needs the package db >=2.0.0; db.v2.0.0 cannot be installed: it owns API/,
  );
  t.strictSame(
    namesIn(await plan("strict", { resolveOnly: true })),
    ["db.v2.0.0"],
    "resolveOnly pulls nothing",
  );
  t.strictSame(namesIn(await plan("watcher")), ["narrow.v1.0.0"]);
  t.match(
    namesIn(await plan("watcher", { namespace: undefined })),
    /narrow.v2.0.0 cannot watch all namespaces/,
  );
});

t.test("a dependency that cannot be read blocks, and leads to no older version", async (t) => {
  const db = await publishPackage(undefined, "db", { "1.0.0": version(), "2.0.0": version() });
  db.at(-1).properties.length = 1;
  await serve([...db, ...(await publishPackage(undefined, "app", { "1.0.0": version(requires("db")) }))]);
  t.match(await plan("app"), {
    installs: [{ name: "db.v2.0.0" }],
    blockers: [{ reason: "BundleUnavailable", message: /^the dependency db.v2.0.0 cannot be read/ }],
  });
});

t.test("a dependency may come from another catalog, within the dependent's selector", async (t) => {
  await offer({ app: { "1.0.0": version(requires("db")) } });
  for (const [name, number] of [
    ["older", "1.0.0"],
    ["recent", "2.0.0"],
  ]) {
    folders.write(`${name}/catalog.json`, await publishPackage(undefined, "db", { [number]: version() }));
    await applyCatalog(api, name, { source: folderSource(name) });
    t.teardown(() => api.delete(catalogPath(name)));
  }
  const key = "olm.operatorframework.io/metadata.name";
  const chosenWith = async (selector) => (await plan("app", {}, { selector })).installs;
  t.match(await chosenWith({ matchLabels: { [key]: "main" } }), [{ catalog: "recent", version: "2.0.0" }]);
  t.match(await chosenWith({ matchExpressions: [{ key, operator: "NotIn", values: ["recent"] }] }), [
    { catalog: "older" },
  ]);
});

/** Reads what a bundle provides and requires, as opm does. */
function readProperties(folder) {
  const read = (...path) => readFileSync(join(folder, ...path), "utf8");
  const texts = readdirSync(join(folder, "manifests")).map((file) => read("manifests", file));
  const { spec } = texts
    .filter((text) => /^kind: .?ClusterServiceVersion/m.test(text))
    .flatMap((text) => parseYamlDocuments(text))
    .find((one) => one?.kind === "ClusterServiceVersion");
  const apis = (list, type) =>
    [spec.customresourcedefinitions?.[list], spec.apiservicedefinitions?.[list]].flatMap(
      (all) =>
        all?.map(({ name, group = name.replace(/^.*?\./, ""), version, kind }) => ({
          type,
          value: { group, version, kind },
        })) ?? [],
    );
  const [declared] = existsSync(join(folder, "metadata/dependencies.yaml"))
    ? parseYamlDocuments(read("metadata/dependencies.yaml"))
    : [];
  return [
    ...apis("owned", "olm.gvk"),
    ...apis("required", "olm.gvk.required"),
    ...(declared?.dependencies ?? []).map(({ type, value }) =>
      type === "olm.package"
        ? requires(value.packageName, value.version)
        : { type: `${type}.required`, value },
    ),
  ];
}

t.test(
  "each real package that has dependencies is solved, or explained",
  needs({ data: true }),
  async (t) => {
    const root = scratch();
    await run("tar", ["-xf", join(dataFolder, "olm/upgrade-pairs.tar.xz"), "-C", root]);
    const documents = readdirSync(root).flatMap((name) => {
      const versions = readdirSync(join(root, name));
      const own = packageOf(name, versions);
      for (const [index, one] of versions.entries())
        own[index + 2].properties.push(...readProperties(join(root, name, one)));
      return own;
    });
    await serve(documents);

    const bundles = documents.filter(({ schema }) => schema === "olm.bundle");
    const valuesOf = ({ properties }, wanted) =>
      properties.filter(({ type }) => type === wanted).map(({ value }) => value);
    const apisOf = (bundle, type) =>
      valuesOf(bundle, type).map(({ group, version, kind }) => `the API ${kind} in ${group}/${version}`);
    // No range needs judging, since no package that the sample requires by name is in it.
    const offersOf = (bundle) => [`the package ${bundle.package}`, ...apisOf(bundle, "olm.gvk")];
    const offered = new Set(bundles.flatMap(offersOf));
    const outcomes = {};
    for (const bundle of bundles) {
      const packages = valuesOf(bundle, "olm.package.required").map(
        ({ packageName }) => `the package ${packageName}`,
      );
      const required = [...packages, ...apisOf(bundle, "olm.gvk.required")];
      if (required.length === 0) continue;
      const [{ version }] = valuesOf(bundle, "olm.package");
      const { installs = [], blockers } = await plan(bundle.package, { resolveOnly: true }, { version });
      const missing = required.filter((one) => !offered.has(one));
      const chosen = [bundle, ...bundles.filter(({ name }) => installs.some((one) => one.name === name))];
      if (missing.length > 0)
        t.ok(
          missing.some((one) => blockers[0].message.includes(`no catalog offers ${one}`)),
          blockers[0].message,
        );
      else
        t.strictSame(
          [blockers, required.filter((one) => !chosen.flatMap(offersOf).includes(one))],
          [[], []],
          bundle.name,
        );
      outcomes[bundle.package] =
        missing.length > 0 ? "no provider" : installs.map((one) => one.package).join();
    }
    t.equal(Object.keys(outcomes).length, 7, JSON.stringify(outcomes));
  },
);

// These tests compare plans with what OLM v1's own resolver and renderer answer.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import t from "tap";
import { applyCatalog, catalogPath, documentsIn, folderSource, packageOf } from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";
import { dataFolder, needs } from "../support/environment.ts";
import { extensionTools, inline, objectsOf, specOf } from "../support/extensions.ts";
import { pushImage, startRegistry } from "../support/registry.ts";

const olm = join(dataFolder, "olm");
const casesIn = (prefix) =>
  readdirSync(join(olm, "expected"))
    .filter((file) => file.startsWith(prefix))
    .map((file) => [
      file.slice(prefix.length, -".jsonl".length),
      documentsIn(readFileSync(join(olm, "expected", file), "utf8")),
    ]);

/** Strips Chandler's labels and annotations, and the empty values that Go adds or omits. */
function normalize(value) {
  if (typeof value !== "object" || value === null) return value || undefined;
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => normalize(item) ?? "") : undefined;
  const entries = Object.entries(value)
    .map(([key, member]) => [key, key.startsWith("chandler.dev/") ? undefined : normalize(member)])
    .filter(([, member]) => member !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

const byIdentity = (objects) =>
  Object.fromEntries(
    objects.map(({ status: _status, ...object }) => {
      const cut =
        object.kind === "CustomResourceDefinition" ? { spec: { conversion: object.spec?.conversion } } : {};
      // A plan never shows a Secret's data.
      const hidden = object.kind === "Secret" ? { data: undefined, stringData: undefined } : {};
      return [
        `${object.kind} ${object.metadata.namespace} ${object.metadata.name}`,
        normalize({ ...object, ...cut, ...hidden }),
      ];
    }),
  );

t.test("upstream's answers", needs({ tools: ["crane"], data: true }), async (t) => {
  const registry = await startRegistry();
  const { api, stop } = await startInProcess({
    sourceRoot: join(olm, "catalogs"),
    plainHttp: [registry.host],
    registryMirror: [{ from: "registry.example", to: registry.host }],
    webhookCerts: "cert-manager",
  });
  t.teardown(() => Promise.all([stop(), registry.stop()]));
  const { plan, publish } = extensionTools(api);

  await t.test("resolution", async (t) => {
    const differing = [];
    let count = 0;
    for (const [name, cases] of casesIn("resolution-")) {
      await applyCatalog(api, name, { source: folderSource(name) });
      for (const { catalog, installed, bundle } of cases) {
        const answer = await plan(
          "case",
          specOf(catalog.packageName, catalog, { installed, resolveOnly: true }),
        );
        if ((answer.bundle?.name ?? null) !== bundle) differing.push({ catalog, installed, bundle, answer });
        count++;
      }
      await api.delete(catalogPath(name));
    }
    t.strictSame(differing, []);
    t.equal(count, 1277);
  });

  await t.test("rendering", async (t) => {
    let count = 0;
    for (const [, cases] of casesIn("render-")) {
      const [name, version] = cases[0].bundle.split("/");
      await pushImage(registry.host, `${name}:${version}`, { folder: join(olm, "bundles", name, version) });
      const documents = packageOf(name, [version]);
      documents.at(-1).image = `registry.example/${name}:${version}`;
      await publish(registry.host, "bundles", documents);
      for (const { bundle, namespace, config, objects } of cases) {
        const answer = await plan(name, specOf(name, {}, { namespace, ...(config && inline(config)) }));
        const label = `${bundle} with ${JSON.stringify(config).slice(0, 40)}`;
        count++;
        if (!objects) {
          t.match(answer.blockers, [{ reason: "InvalidConfiguration", message: /watchNamespace/ }], label);
          continue;
        }
        const [ours, theirs] = [byIdentity(objectsOf(answer)), byIdentity(objects)];
        const keys = Object.keys({ ...ours, ...theirs }).filter(
          (key) => !isDeepStrictEqual(ours[key], theirs[key]),
        );
        t.strictSame(
          keys.map((key) => ours[key]),
          keys.map((key) => theirs[key]),
          label,
        );
      }
    }
    t.equal(count, 48);
  });
});

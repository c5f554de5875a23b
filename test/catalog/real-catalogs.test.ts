import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { loadAll } from "js-yaml";
import t from "tap";
import {
  applyCatalog,
  ask,
  catalogLabels,
  catalogPath,
  documentsIn,
  imageSource,
  namesIn,
} from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";
import { dataFolder, needs } from "../support/environment.ts";
import { digestOf, pushImage, startRegistry } from "../support/registry.ts";

const catalogs = ["community", "community-embedded", "gatekeeper", "securesign"];
const folderOf = (name) => join(dataFolder, "olm/catalogs", name);

/** Reads without Chandler's parsers. The JSON is pretty-printed, so only a document ends in column one. */
function documentsOf(name) {
  const files = readdirSync(folderOf(name), { recursive: true }).map((path) => join(folderOf(name), path));
  return files
    .filter((file) => statSync(file).isFile())
    .flatMap((file) => {
      const text = readFileSync(file, "utf8");
      return file.endsWith(".json") ? JSON.parse(`[${text.replace(/^\}\s*\{/gm, "},{")}]`) : loadAll(text);
    })
    .filter(Boolean);
}

const keyOf = (document) => `${document.schema} ${document.package} ${document.name}`;

t.test("real catalogs", needs({ tools: ["crane"], data: true }), async (t) => {
  const registry = await startRegistry();
  const { api, stop } = await startInProcess({ plainHttp: [registry.host] });
  t.teardown(() => Promise.all([stop(), registry.stop()]));

  for (const name of catalogs) {
    await t.test(`${name} is served unchanged in meaning`, async (t) => {
      const layer = { folder: folderOf(name), at: "/configs", labels: catalogLabels };
      await pushImage(registry.host, `${name}:latest`, layer);
      const { status } = await applyCatalog(api, name, {
        source: imageSource(`${registry.host}/${name}:latest`),
      });
      const stream = await api.get(`${catalogPath(name)}/all`);
      const [served, written] = [documentsIn(stream), documentsOf(name)];
      const servedByKey = new Map(served.map((document) => [keyOf(document), document]));
      t.equal(served.length, written.length);
      t.same(
        written
          .filter((document) => !isDeepStrictEqual(servedByKey.get(keyOf(document)), document))
          .map(keyOf),
        [],
      );
      t.equal(status.contentDigest, digestOf(stream));
      for (const view of ["packages", "channels", "bundles"]) {
        const count = written.filter(({ schema }) => `${schema}s` === `olm.${view}`).length;
        t.same(
          [status.summary[view], (await namesIn(api, view, `spec.catalog=${name}`)).length],
          [count, count],
          view,
        );
      }
    });
  }

  /** OLM takes the newest match that is not deprecated, and counts the installed bundle among the upgrades. */
  async function resolve(
    name,
    { catalog: { packageName, channels, version, upgradeConstraintPolicy }, installed },
  ) {
    const catalogSelector = { matchLabels: { "olm.operatorframework.io/metadata.name": name } };
    const question = { catalogSelector, package: packageName, channels, version };
    let { bundles } = await ask(api, question);
    if (installed && upgradeConstraintPolicy !== "SelfCertified") {
      const upgrades = (await ask(api, { ...question, upgradeFrom: installed })).bundles.map(
        ({ bundle }) => bundle,
      );
      bundles = bundles.filter(
        (spec) => upgrades.includes(spec.bundle) || spec.version === installed.version,
      );
    }
    return (bundles.find(({ deprecation }) => !deprecation) ?? bundles[0])?.bundle ?? null;
  }

  await t.test("queries agree with OLM's resolver", async (t) => {
    const mismatches = [];
    let count = 0;
    for (const name of ["community", "gatekeeper", "securesign"]) {
      for (const row of documentsIn(
        readFileSync(join(dataFolder, `olm/expected/resolution-${name}.jsonl`), "utf8"),
      )) {
        const actual = await resolve(name, row);
        if (actual !== row.bundle) mismatches.push({ ...row, actual });
        count++;
      }
    }
    t.same({ count, mismatches }, { count: 1277, mismatches: [] });
  });
});

// These helpers build, serve and read small file-based catalogs.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CATALOG, conditionOf } from "./api.ts";
import { manifests, paths } from "./chandler.ts";
import { scratch } from "./environment.ts";
import { pushImage } from "./registry.ts";

export const catalogLabels = { "operators.operatorframework.io.index.configs.v1": "/configs" };

export const catalogPath = (name) => `${paths.catalogs}/${name}`;
export const imageSource = (ref, more) => ({ type: "Image", image: { ref, ...more } });
export const folderSource = (path) => ({ type: "Directory", directory: { path } });

/** Builds a package whose one channel leads through `versions`. `csv` describes each bundle. */
export function packageOf(name, versions, { csv = {}, properties = [], ...declared } = {}) {
  const bundles = versions.map((version) => `${name}.v${version}`);
  return [
    { schema: "olm.package", name, defaultChannel: "stable", ...declared },
    {
      schema: "olm.channel",
      package: name,
      name: "stable",
      entries: bundles.map((bundle, index) => ({ name: bundle, replaces: bundles[index - 1] })),
    },
    ...versions.map((version, index) => ({
      schema: "olm.bundle",
      package: name,
      name: bundles[index],
      image: `registry.example/bundle:${index}`,
      properties: [
        { type: "olm.package", value: { packageName: name, version } },
        { type: "olm.csv.metadata", value: csv },
        ...properties,
      ],
    })),
  ];
}

export const streamOf = (documents) => documents.map((document) => `${JSON.stringify(document)}\n`).join("");
export const documentsIn = (stream) =>
  stream
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export const pushCatalog = (host, name, documents) =>
  pushImage(host, name, { files: { "configs/catalog.json": streamOf(documents) }, labels: catalogLabels });

/** Makes a folder for --source-root. `write` replaces a file in one step, so no load sees half of it. */
export function catalogFolders(root = scratch()) {
  function write(path, content) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, "next"), Array.isArray(content) ? streamOf(content) : content);
    renameSync(join(root, "next"), join(root, path));
  }
  return { root, write };
}

/** Creates or changes a catalog, and returns it once Ready has the status `ready`. */
export async function applyCatalog(api, name, spec, ready = "True") {
  await api.apply(catalogPath(name), manifests.catalog(name, spec));
  return ready === "True" ? api.ready(catalogPath(name)) : untilFailed(api, name);
}

/** Returns the catalog once a load of its current generation has failed with a message that matches. */
export const untilFailed = (api, name, message = /./) =>
  api.until(
    catalogPath(name),
    (catalog) =>
      catalog.status.observedGeneration === catalog.metadata.generation &&
      ["Retrying", "Blocked"].includes(conditionOf(catalog, "Progressing")?.reason) &&
      message.test(conditionOf(catalog, "Progressing").message),
    `a failure with ${message}`,
  );

/** Returns each condition as "Status/Reason", by type. */
export const statesOf = ({ status }) =>
  Object.fromEntries(status.conditions.map(({ type, status, reason }) => [type, `${status}/${reason}`]));

export const viewPath = (view, fieldSelector = "") =>
  `${CATALOG}/catalog${view}?fieldSelector=${encodeURIComponent(fieldSelector)}`;

export const namesIn = async (api, view, fieldSelector) =>
  (await api.get(viewPath(view, fieldSelector))).items.map(({ metadata }) => metadata.name);

export const queriesPath = `${CATALOG}/catalogqueries`;
export const ask = async (api, spec) =>
  (await api.create(queriesPath, manifests.catalogQuery("", spec))).status;

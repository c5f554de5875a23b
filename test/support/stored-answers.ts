import { viewPath } from "./catalogs.ts";
import { paths } from "./chandler.ts";

/** Returns what a server with the examples answers from its log and its content, apart from resourceVersions. */
export async function readAnswers(api) {
  const listItems = async (path) =>
    (await api.get(path)).items.map((item) => {
      delete item.metadata.resourceVersion;
      return item;
    });
  const selector = "?fieldSelector=metadata.name=kro-charts";
  return {
    catalogs: await listItems(paths.catalogs),
    repositories: await listItems(paths.repositories),
    components: await listItems(paths.components),
    discoveries: await listItems(paths.discoveries + selector),
    bundles: (await listItems(viewPath("bundles"))).map(({ metadata, spec }) => [
      metadata.name,
      metadata.uid,
      spec.image ?? null,
    ]),
    results: (await listItems(paths.results + selector)).map(({ results }) => results),
  };
}

import type { Group } from "../generic/kind.ts";
import { catalogBundles } from "./catalog-bundle.ts";
import { catalogChannels } from "./catalog-channel.ts";
import type { CatalogContent } from "./catalog-content.ts";
import { catalogPackages } from "./catalog-package.ts";
import { catalogQueries } from "./catalog-query.ts";
import { catalogGroupName, clusterCatalogs } from "./cluster-catalog.ts";
import { catalogSubresources } from "./subresources.ts";

export function createGroup({ catalogs: content }: { catalogs: CatalogContent }): Group {
  const packages = catalogPackages(content);
  return {
    name: catalogGroupName,
    kinds: [
      clusterCatalogs,
      packages,
      catalogChannels(content),
      catalogBundles(content),
      catalogQueries(content),
    ],
    subresources: catalogSubresources(content, packages),
  };
}

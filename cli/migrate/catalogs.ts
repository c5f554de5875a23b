import { jsonEqual } from "../../lib/json/deep.ts";
import type { ClusterCatalog } from "../../registry/catalog/cluster-catalog.ts";
import { tell } from "../terminal/style.ts";
import { isRetired } from "./disown.ts";
import { convertCopy, convertForImport, type Importer } from "./importer.ts";
import type { OlmCatalog } from "./olm.ts";

export interface CatalogImport {
  name: string;
  /** This is Chandler's existing catalog, if it has one of that name. */
  catalog: ClusterCatalog;
  isNew: boolean;
}

/** Leaves out catalogs that are being deleted, and those that an earlier run finished with. */
export async function planCatalogImports(
  { connection }: Importer,
  base: string,
  catalogs: OlmCatalog[],
): Promise<CatalogImport[]> {
  const imports: CatalogImport[] = [];
  for (const from of catalogs) {
    const { name } = from;
    if (from.object.metadata.deletionTimestamp || isRetired(from)) continue;
    const existing = await connection.client.find<ClusterCatalog>(`${base}/clustercatalogs/${name}`);
    if (existing && !jsonEqual(existing.spec.source, convertCopy<ClusterCatalog>(from).copy.spec.source))
      tell(`Chandler has a catalog ${name} with another source, which stays as it is`, "warning");
    try {
      imports.push({ name, catalog: existing ?? convertForImport(from), isNew: !existing });
    } catch (error) {
      throw new Error(`the catalog ${name}: ${(error as Error).message}`);
    }
  }
  return imports;
}

export async function importCatalogs(
  importer: Importer,
  base: string,
  imports: CatalogImport[],
): Promise<void> {
  for (const { catalog, isNew } of imports)
    if (isNew) await importer.create(`${base}/clustercatalogs`, catalog);
  for (const { name, catalog } of imports)
    if (catalog.spec.availabilityMode !== "Unavailable")
      await importer.waitForCondition(`${base}/clustercatalogs/${name}`, `the catalog ${name}`, "Serving");
}

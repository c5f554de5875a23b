import type { ImageMirror } from "../../artifacts/sources/oci/access.ts";
import type { ClusterCatalog } from "../catalog/cluster-catalog.ts";
import type { BundleRecord } from "./annotations.ts";
import type { History } from "./history/history.ts";

/** Gives the record its catalog's present rules. A catalog that is gone leaves those of the newest revision in force. */
export function withPresentMirrors(
  { clusterCatalogs, history }: { clusterCatalogs: ClusterCatalog[]; history: History },
  bundle: BundleRecord,
): BundleRecord {
  const catalog = clusterCatalogs.find(({ metadata }) => metadata.name === bundle.catalog);
  if (!catalog) {
    const newest = history.current?.bundle;
    return newest && newest.catalog === bundle.catalog
      ? { ...bundle, imageMirrors: newest.imageMirrors }
      : bundle;
  }
  const pairs = catalog.spec.imageMirrors?.map(({ from, to }) => `${from}=${to}`);
  return { ...bundle, imageMirrors: pairs?.join(",") || undefined };
}

export function readImageMirrors({ imageMirrors = "" }: BundleRecord): ImageMirror[] {
  return [...imageMirrors.matchAll(/([^=,]+)=([^=,]+)/g)].map(([, from = "", to = ""]) => ({ from, to }));
}

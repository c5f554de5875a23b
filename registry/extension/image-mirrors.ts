import type { ImageMirror } from "../../artifacts/sources/oci/access.ts";
import { clusterCatalogs } from "../catalog/cluster-catalog.ts";
import type { Reader } from "../generic/reads/snapshot.ts";
import type { BundleRecord } from "./annotations.ts";

/** Gives the record its catalog's present rules. A catalog that is gone is no order to leave the mirror. */
export function withPresentMirrors(reader: Reader, bundle: BundleRecord): BundleRecord {
  const catalog = bundle.catalog && reader.get(clusterCatalogs, "", bundle.catalog);
  if (!catalog) return bundle;
  const pairs = catalog.spec.imageMirrors?.map(({ from, to }) => `${from}=${to}`);
  return { ...bundle, imageMirrors: pairs?.join(",") || undefined };
}

export function readImageMirrors({ imageMirrors = "" }: BundleRecord): ImageMirror[] {
  return [...imageMirrors.matchAll(/([^=,]+)=([^=,]+)/g)].map(([, from = "", to = ""]) => ({ from, to }));
}

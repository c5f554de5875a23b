// The workers that poll and load a catalog's source share these definitions.
import { stat } from "node:fs/promises";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { resolveBelow } from "../../artifacts/sources/source-root.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { CatalogSource, ResolvedSource } from "../../registry/catalog/cluster-catalog.ts";

export interface SourceRequest {
  source: CatalogSource;
  access: SourceAccess;
  sourceRoot?: string;
}

export interface Resolution {
  resolvedSource: ResolvedSource;
  /** A folder has no digest, so its fingerprint shows that its files have changed. */
  fingerprint?: string;
}

export async function resolveFolder({ source, sourceRoot }: SourceRequest): Promise<string> {
  const path = source.directory?.path ?? "";
  if (!sourceRoot)
    throw new ReasonError("SourceNotAllowed", "Directory sources are off; start Chandler with --source-root");
  const folder = await resolveBelow(sourceRoot, path);
  if (!(await stat(folder)).isDirectory())
    throw new Error(`the path ${JSON.stringify(path)} is a file; name the folder that holds it`);
  return folder;
}

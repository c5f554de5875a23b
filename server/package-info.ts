import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** This file runs from dist/server/. */
export const packageRoot: string = join(import.meta.dirname, "../..");

export const version: string = (
  JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")) as { version: string }
).version;

/** Tells apart any two builds whose views might differ, even under one version number. */
export function buildId(): string {
  const hash = createHash("sha256");
  for (const layer of ["artifacts", "lib", "registry"]) {
    const folder = join(import.meta.dirname, "..", layer);
    const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) =>
      name.endsWith(".js"),
    );
    for (const name of files.sort()) hash.update(readFileSync(join(folder, name)));
  }
  return `${version}+${hash.digest("hex").slice(0, 12)}`;
}

import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseYamlDocuments } from "../artifacts/formats/yaml/parse.ts";
import { isReady, type Reconciled } from "../controllers/runtime/readiness.ts";
import type { KubeObject } from "../registry/generic/object-meta.ts";
import type { Registry } from "../registry/generic/registry.ts";
import { packageRoot } from "./package-info.ts";

export const examplesFolder: string = join(packageRoot, "examples");

const readyTimeoutMs = 15_000;

/** Applies the examples of the served groups, and gives them time to become ready unless the disk is full. */
export async function loadExamples(registry: Registry): Promise<void> {
  const folder = join(examplesFolder, "manifests");
  const checks: (() => boolean)[] = [];
  for (const file of (await readdir(folder)).sort()) {
    for (const object of parseYamlDocuments(await readFile(join(folder, file), "utf8")) as KubeObject[]) {
      const kind = registry.storedKinds.find((other) => other.kind === object.kind);
      if (!kind) continue;
      await registry.apply(kind, object).catch((error: unknown) => {
        if (!registry.log.isFull) throw error;
      });
      const { namespace = "", name } = object.metadata;
      checks.push(() => isReady(registry.get(kind, namespace, name) as Reconciled | undefined));
    }
  }
  const deadline = Date.now() + readyTimeoutMs;
  while (!checks.every((check) => check()) && !registry.log.isFull && Date.now() < deadline) await delay(20);
}

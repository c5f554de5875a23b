import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseYamlDocuments } from "../artifacts/formats/yaml/parse.ts";
import type { Reconciled } from "../controllers/runtime/readiness.ts";
import { findCondition } from "../registry/generic/conditions.ts";
import type { StoredKind } from "../registry/generic/kind.ts";
import type { KubeObject } from "../registry/generic/object-meta.ts";
import type { Registry } from "../registry/generic/registry.ts";
import { packageRoot } from "./package-info.ts";

export const examplesFolder: string = join(packageRoot, "examples");

const readyTimeoutMs = 15_000;

/** Applies the example manifests of the served groups, and gives them time to become ready. */
export async function loadExamples(registry: Registry): Promise<void> {
  const folder = join(examplesFolder, "manifests");
  const pending: (() => boolean)[] = [];
  for (const file of (await readdir(folder)).sort()) {
    for (const object of parseYamlDocuments(await readFile(join(folder, file), "utf8")) as KubeObject[]) {
      const kind = registry.storedKinds.find((other) => other.kind === object.kind) as
        | StoredKind<Reconciled>
        | undefined;
      if (!kind) continue;
      await registry.apply(kind, object);
      const { namespace = "", name } = object.metadata;
      pending.push(
        () => findCondition(registry.get(kind, namespace, name)?.status, "Ready")?.status !== "True",
      );
    }
  }
  for (
    const deadline = Date.now() + readyTimeoutMs;
    pending.some((isPending) => isPending()) && Date.now() < deadline;
  )
    await delay(20);
}

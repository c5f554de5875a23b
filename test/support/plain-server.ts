// Tests of the protocol use this server without controllers, and these objects to fill it.
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { manifests, startInProcess } from "./chandler.ts";
import { scratch } from "./environment.ts";

export const METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

/** Making keys is most of a start, so later servers get those of the first. */
let keyFolder;

export async function startPlain(t, tuning = {}, { dataDir = scratch(), ...flags } = {}) {
  if (keyFolder && !existsSync(join(dataDir, "pki")))
    cpSync(keyFolder, join(dataDir, "pki"), { recursive: true });
  const server = await startInProcess({ dataDir, ...flags }, { reconcile: false, ...tuning });
  keyFolder ??= join(dataDir, "pki");
  t.teardown(() => server.stop());
  return server;
}

/** `free` lands where the schema takes any JSON. */
export const repository = (name, metadata, free) =>
  manifests.repository(
    name,
    { interval: "1m", repositorySpec: { type: "OCIRegistry", baseUrl: "registry.example", free } },
    metadata,
  );

export const discovery = (name, metadata) =>
  manifests.discovery(name, { componentRef: { name: "a" } }, metadata);

export const namesOf = (list) => list.items.map((item) => item.metadata.name);

export const summaryOf = (events) =>
  events.map(({ type, object }) => `${type} ${object.metadata.name ?? ""}`.trim());

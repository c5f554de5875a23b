import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { timed } from "./load.ts";
import { harness } from "./support.ts";

/** Runs `work` against a registry that keeps its blobs in `folder`, which is then removed. */
export async function withRegistry<T>(
  work: (host: string) => Promise<T>,
  folder: string = harness.scratch(),
): Promise<T> {
  const host = `127.0.0.1:${await harness.freePort()}`;
  const config = {
    version: "0.1",
    log: { level: "error", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: folder } },
    http: { addr: host },
  };
  writeFileSync(join(folder, "config.yml"), JSON.stringify(config));
  const registry = harness.launch(harness.toolPath("docker-registry") ?? "", [
    "serve",
    join(folder, "config.yml"),
  ]);
  try {
    await harness.until("the registry", async () => (await fetch(`http://${host}/v2/`)).ok);
    return await work(host);
  } finally {
    await registry.stop();
    rmSync(folder, { recursive: true });
  }
}

/** The registry syncs each file, and would otherwise pay for what was written before. */
export async function timeOnCleanDisk(work: () => Promise<unknown>): Promise<number> {
  await harness.run("sync", []);
  return timed(work);
}

// This case copies 2 GiB of images between two registries, with `chandler mirror` and with crane. See docs/guides/mirroring.md.
import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { range, timed } from "../load.ts";
import type { Run } from "../run.ts";
import { harness } from "../support.ts";

const images = 8;
const layersPerImage = 4;
const layerBytes = 64 * 2 ** 20;

/** This module makes a Node process end its output with its peak resident memory in KiB. */
const reportMemory =
  "data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))";

/** Runs `work` against a registry that keeps its blobs on disk. */
async function withRegistry<T>(work: (host: string) => Promise<T>): Promise<T> {
  const folder = harness.scratch();
  const host = `127.0.0.1:${await harness.freePort()}`;
  const storage = { filesystem: { rootdirectory: folder } };
  const config = {
    version: "0.1",
    log: { level: "error", accesslog: { disabled: true } },
    storage,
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

/** The writes of earlier steps are flushed first, so that no copy pays for another. */
async function timeCopy(copy: () => Promise<unknown>): Promise<number> {
  await harness.run("sync", []);
  return timed(copy);
}

export async function mirror({ start, skip }: Pick<Run, "start" | "skip">): Promise<void> {
  const crane = harness.toolPath("crane");
  if (!crane || !harness.toolPath("docker-registry"))
    return skip("mirror, which needs crane and docker-registry");
  await withRegistry(async (source) => {
    const names = range(images).map((number) => `operand${number}:1`);
    for (const name of names)
      await harness.pushImage(source, name, {
        layers: range(layersPerImage).map(() => ({ bytes: randomBytes(layerBytes) })),
      });
    const [declaration = {}, channel = {}, bundle] = await harness.publishOperator(source, "large", [
      "1.0.0",
    ]);
    const relatedImages = names.map((name) => ({ image: `${source}/${name}` }));
    const folders = harness.catalogFolders();
    folders.write("hub/catalog.json", [declaration, channel, { ...bundle, relatedImages }]);
    const server = await start({ flags: ["--source-root", folders.root] });
    try {
      await harness.applyCatalog(server.api, "hub", {
        source: { type: "Directory", directory: { path: "hub" } },
      });
      const craneMs = await withRegistry((target) =>
        timeCopy(() =>
          Promise.all(
            names.map((name) => harness.run(crane, ["copy", `${source}/${name}`, `${target}/${name}`])),
          ),
        ),
      );
      let output = "";
      const ownMs = await withRegistry((target) =>
        timeCopy(async () => {
          const command = ["mirror", "--catalog", "hub", "--package", "large", "--to", `${target}/site`];
          const access = ["--kubeconfig", join(server.dataDir, "kubeconfig"), "--plain-http", "127.0.0.1"];
          output = await harness.run(process.execPath, [
            "--import",
            reportMemory,
            harness.chandlerBin,
            ...command,
            ...access,
          ]);
        }),
      );
      const mebibytes = Math.round(Number(output.trimEnd().split("\n").at(-1)) / 1024);
      const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
      console.log(
        `\nchandler mirror: ${seconds(ownMs)} in ${mebibytes} MiB; crane copy: ${seconds(craneMs)}; ratio ${(ownMs / craneMs).toFixed(2)}`,
      );
    } finally {
      await server.stop();
    }
  });
}

// This case copies 2 GiB of images between two registries, with `chandler mirror` and with crane.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { range } from "../load.ts";
import { timeOnCleanDisk, withRegistry } from "../registry.ts";
import type { Run } from "../run.ts";
import { statusMemory } from "../servers.ts";
import { harness } from "../support.ts";

const images = 8;
const layersPerImage = 4;
const layerBytes = 64 * 2 ** 20;

/**
 * This module makes a Node process end its output with its status, which has its peak resident memory.
 * `maxRSS` would not do, because a process inherits that figure from the benchmark that starts it.
 */
const reportMemory =
  "data:text/javascript,import fs from 'node:fs';process.on('exit',()=>console.log(fs.readFileSync('/proc/self/status','utf8')))";

export async function mirror({ record, start, skip }: Run): Promise<void> {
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
        timeOnCleanDisk(() =>
          Promise.all(
            names.map((name) => harness.run(crane, ["copy", `${source}/${name}`, `${target}/${name}`])),
          ),
        ),
      );
      let output = "";
      const ownMs = await withRegistry((target) =>
        timeOnCleanDisk(async () => {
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
      record("mirror", "baseline", craneMs);
      record("mirror", "own", ownMs);
      record("mirrorMemory", "own", statusMemory(output, "VmHWM"));
    } finally {
      await server.stop();
    }
  });
}

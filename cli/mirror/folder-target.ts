import { readdir, readFile, rmdir } from "node:fs/promises";
import { join } from "node:path";
import {
  describeManifest,
  type OciDescriptor,
  type RawManifest,
} from "../../artifacts/formats/oci/manifest.ts";
import { ImageLayout } from "../../artifacts/sources/oci/layout.ts";
import { parseJsonObject } from "../../lib/json/parse.ts";
import { tell } from "../terminal/style.ts";
import type { Inventory } from "./inventory.ts";
import type { BlobCopy, Target } from "./target.ts";

/** Beside the layout's own files, this folder holds the inventory of each catalog. */
const inventories = "chandler";
const formatVersion = 1;

export class FolderTarget implements Target {
  readonly #layout: ImageLayout;
  readonly #named = new Map<string, OciDescriptor>();

  constructor(folder: string) {
    this.#layout = new ImageLayout(folder);
  }

  hasBlob(_: string, blob: OciDescriptor): Promise<boolean> {
    return this.#layout.hasBlob(blob);
  }

  async putBlob(_: string, { source, name, blob, heldAt, onProgress }: BlobCopy): Promise<void> {
    let bytes = 0;
    if (!heldAt) await this.#layout.addBlob(source, name, blob, (count) => onProgress((bytes += count)));
  }

  async putManifest(path: string, manifest: RawManifest, tag?: string): Promise<void> {
    await this.#layout.addManifest(manifest);
    if (tag || manifest.manifest.subject)
      this.#named.set(tag ? `${path}:${tag}` : `${path}@${manifest.digest}`, describeManifest(manifest));
  }

  /** The inventory is written last, so a copy that was cut short cannot be loaded. */
  async finish(inventory: Inventory): Promise<void> {
    const { folder } = this.#layout;
    await this.#layout.addToIndex(this.#named);
    await this.#layout.write(
      join(inventories, `${inventory.catalog.name}.json`),
      JSON.stringify({ formatVersion, ...inventory }),
    );
    // The folder stays while it holds a partial blob that a later run can complete.
    await rmdir(join(folder, "partial")).catch(() => {});
    tell(`At the other site, run: chandler mirror --from-dir ${folder} --to REGISTRY/PATH`);
  }
}

export async function readInventories(folder: string): Promise<Inventory[]> {
  const names = await readdir(join(folder, inventories)).catch(() => []);
  // macOS leaves a hidden file beside each one that it copies to a foreign file system.
  const files = names
    .filter((name) => /^[^.].*\.json$/.test(name))
    .map((name) => join(folder, inventories, name));
  if (files.length === 0)
    throw new Error(`${folder} holds no finished mirror; fill it with "chandler mirror --to-dir"`);
  return Promise.all(
    files.sort().map(async (file) => {
      const content = parseJsonObject(await readFile(file), file);
      if (
        content.formatVersion !== formatVersion ||
        !Array.isArray(content.packages) ||
        !Array.isArray(content.images)
      )
        throw new Error(`${file} is damaged, or was written by a newer Chandler`);
      return content as unknown as Inventory;
    }),
  );
}

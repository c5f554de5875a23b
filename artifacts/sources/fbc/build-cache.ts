// A load reuses the stream and the index of the load before it, so the cache takes no room of its own.
import { type BlockReader, readWholeFile } from "../../../lib/files/blocks.ts";
import type { PackageReport } from "../../formats/fbc/catalog-index.ts";
import { type CompiledFile, type CompiledPackage, digestOf } from "./compiler.ts";
import type { CatalogFile } from "./files.ts";
import { decodeLines, type Outline, readSeal } from "./index-file.ts";

export interface CatalogFiles {
  streamFile: string;
  indexFile: string;
}

/** A BuildRecord says what a stream and its index were made from. */
export interface BuildRecord {
  files: (Omit<CompiledFile, "path"> & { stamp?: string })[];
  /** The packages are in the order of the index's outlines. */
  packages: { key: string; report: PackageReport }[];
}

/** A package's index is the same whenever the files that hold its documents are, in the same order. */
export function packageKey(name: string, files: readonly CompiledFile[]): string {
  return `${digestOf(files.map(({ digest }) => digest).join())} ${name}`;
}

export class BuildCache {
  readonly packages = new Map<string, CompiledPackage>();
  readonly #byDigest = new Map<string, CompiledFile>();
  readonly #byStamp = new Map<string, CompiledFile>();
  readonly #sizes = new Set<number>();

  /** Takes in what an earlier load made. An index that was built from the stream alone offers nothing. */
  addBuild({ streamFile, indexFile }: CatalogFiles, index: BlockReader, version: string): void {
    const seal = readSeal(index, version);
    const [record] = decodeLines<BuildRecord>(index.read(seal.buildRecord));
    if (!record) return;
    for (const { stamp, ...rest } of record.files) {
      const file = { ...rest, path: streamFile };
      this.#byDigest.set(file.digest, file);
      this.#sizes.add(file.size);
      if (stamp) this.#byStamp.set(stamp, file);
    }
    const outlines = decodeLines<Outline>(index.read(seal.outlines));
    for (const [position, { key, report }] of record.packages.entries())
      this.packages.set(key, { ...(outlines[position] as Outline), report, path: indexFile });
  }

  /** Returns the compiled form of a file with the same bytes. Only a file that may have one is hashed. */
  findFile({ stamp = "", size, realPath }: CatalogFile): CompiledFile | undefined {
    if (!this.#sizes.has(size)) return undefined;
    return this.#byStamp.get(stamp) ?? this.#byDigest.get(digestOf(readWholeFile(realPath)));
  }
}

import { closeSync, openSync } from "node:fs";
import { BlockReader } from "../../../lib/files/blocks.ts";
import { Indexer } from "../../formats/fbc/indexer.ts";
import { documentReader } from "./compiler.ts";
import { encodeLines, type PackageToWrite, writeIndex } from "./index-file.ts";
import { readLines } from "./lines.ts";

/** Builds a catalog's index from its stream alone. It writes no file, so it works on a full disk. */
export function indexStream(streamFile: string, version: string): Buffer[] {
  const input = openSync(streamFile, "r");
  try {
    const indexer = new Indexer();
    let offset = 0;
    for (const line of readLines(input)) {
      indexer.add(JSON.parse(line.toString()), offset, line.length);
      offset += line.length;
    }
    function* packages(): Iterable<PackageToWrite> {
      for (const index of indexer.finish(documentReader(new BlockReader(input))))
        yield { ...index, readSection: (section) => encodeLines(index[section]) };
    }
    const parts: Buffer[] = [];
    writeIndex({ version, packages: packages() }, (bytes) => parts.push(bytes));
    return parts;
  } finally {
    closeSync(input);
  }
}

// This file turns a folder of catalog files into catalogd's `all` stream and its index.
// All I/O here is synchronous, so it belongs in a worker thread.
import { closeSync, openSync, readFileSync, readSync, rmSync } from "node:fs";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { memoryLimitError, memoryShare } from "../../../lib/memory/limit.ts";
import type { CatalogIndex } from "../../formats/fbc/catalog-index.ts";
import { type ParsedDocument, readDocuments } from "../../formats/fbc/documents.ts";
import type { DocumentReader } from "../../formats/fbc/entries.ts";
import { Indexer } from "../../formats/fbc/indexer.ts";
import { formatSize, limits } from "../../formats/fbc/limits.ts";
import { ParseError } from "../../formats/yaml/parse.ts";
import { type CatalogFile, listCatalogFiles } from "./files.ts";
import { LineWriter, readLines } from "./lines.ts";

/** Writes one compact document per line, with sorted keys. A failure leaves no output file. */
export function compileCatalog(
  folder: string,
  outputFile: string,
  onProgress?: (filesDone: number, filesTotal: number) => void,
): { digest: string; index: CatalogIndex } {
  const files = listCatalogFiles(folder);
  // A file is read in one piece, faster than its thread could be evicted.
  const tooLarge = files.find(({ size }) => size > memoryShare("workers"));
  if (tooLarge) throw memoryLimitError(`the file ${tooLarge.path}`);
  const output = openSync(outputFile, "w+");
  try {
    const lines = new LineWriter(output);
    const indexer = new Indexer();
    let bytesRead = 0;
    for (const [done, file] of files.entries()) {
      bytesRead += file.size;
      for (const { document, holdsText } of readCatalogFile(file)) {
        indexer.add(document, lines.add(stringifySorted(document)), holdsText);
        checkGrowth(indexer, bytesRead, file.path);
      }
      onProgress?.(done + 1, files.length);
    }
    const digest = lines.end();
    return { digest, index: indexer.finish(documentReader(output)) };
  } catch (error) {
    rmSync(outputFile, { force: true });
    throw error;
  } finally {
    closeSync(output);
  }
}

/** Rebuilds the index that `compileCatalog` returned, from its output file alone. */
export function indexCatalog(allFile: string): CatalogIndex {
  const input = openSync(allFile, "r");
  try {
    const indexer = new Indexer();
    for (const line of readLines(input)) indexer.add(JSON.parse(line.toString()), line.length);
    return indexer.finish(documentReader(input));
  } finally {
    closeSync(input);
  }
}

function* readCatalogFile({ path, realPath }: CatalogFile): Generator<ParsedDocument> {
  try {
    yield* readDocuments(readFileSync(realPath));
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    const advice = /\.(jsonl?|ya?ml)$/i.test(path)
      ? ""
      : " (if this is no catalog file, list it in .indexignore)";
    throw new Error(`${path}: ${error.message}${advice}`, { cause: error });
  }
}

function checkGrowth({ documentCount, streamBytes }: Indexer, bytesRead: number, path: string): void {
  if (documentCount > limits.documents)
    throw new Error(`the catalog has more than ${limits.documents} documents`);
  if (streamBytes > limits.catalogBytes)
    throw new Error(`the catalog is larger than ${formatSize(limits.catalogBytes)}`);
  if (streamBytes > limits.documentBytes + limits.growth * bytesRead) {
    throw new Error(`${path}: aliases expand to too much data`);
  }
}

function documentReader(file: number): DocumentReader {
  return ([, , , offset, length]) => {
    const line = Buffer.alloc(length);
    readSync(file, line, 0, length, offset);
    return JSON.parse(line.toString());
  };
}

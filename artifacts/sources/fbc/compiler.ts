// This file does the work on one file or one package, which any thread of a load can take.
import { createHash } from "node:crypto";
import { closeSync, openSync, writeFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import { messageOf } from "../../../lib/errors/message.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { type Block, BlockReader, readWholeFile } from "../../../lib/files/blocks.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import type { Api, DocumentLocation, PackageIndex, PackageReport } from "../../formats/fbc/catalog-index.ts";
import { readDocuments } from "../../formats/fbc/documents.ts";
import type { DocumentReader } from "../../formats/fbc/entries.ts";
import { Indexer } from "../../formats/fbc/indexer.ts";
import { formatSize, limits } from "../../formats/fbc/limits.ts";
import { ParseError } from "../../formats/yaml/parse.ts";
import type { CatalogFile } from "./files.ts";
import { mapSections, type Section } from "./index-file.ts";
import { LineBuffer } from "./lines.ts";

/** A CompiledFile depends only on the bytes of its source. Its lines lie in the file at `path`. */
export interface CompiledFile {
  /** This is the digest of the source. */
  digest: string;
  size: number;
  path: string;
  lines: Block;
  /** The offsets count from the start of the lines. */
  documents: DocumentLocation[];
}

/** A CompiledPackage depends only on the package's documents. Its blocks lie in the file at `path`. */
export interface CompiledPackage {
  name: string;
  providedAPIs: Api[];
  report: PackageReport;
  path: string;
  blocks: Record<Section, Block>;
}

export interface FileTask extends CatalogFile {
  /** This file and those before it have this many bytes. */
  bytesRead: number;
}

export interface PackageTask {
  streamFile: string;
  documents: DocumentLocation[];
}

/** The text of a file up to this size may stay in memory until the file is done, which spares copying strings. */
const maxHeldTextBytes = 4 * 1024 * 1024;

/** A Compiler belongs to one thread, and appends what it makes to a scratch file of its own. */
export class Compiler {
  readonly #path: string;
  readonly #file: number;
  readonly #lines = new LineBuffer((bytes) => {
    writeFileSync(this.#file, bytes);
    this.#size += bytes.length;
    this.#checksum = crc32(bytes, this.#checksum);
  });
  #size = 0;
  #blockStart = 0;
  #checksum = 0;

  constructor(scratchFile: string) {
    this.#path = scratchFile;
    this.#file = openSync(scratchFile, "w+");
  }

  /** Most files hold whole packages, so those that the file declares are indexed as if no other added to them. */
  compileFile(task: FileTask): { file: CompiledFile; packages: CompiledPackage[] } {
    return blameContent(() => {
      const source = readWholeFile(task.realPath);
      const digest = digestOf(source);
      const indexer = new Indexer();
      const lines = this.#writeDocuments(source, task, indexer);
      const read = documentReader(new BlockReader(this.#file), lines[0]);
      const { documents } = indexer;
      // The copy lets go of the text that the result's strings were cut from.
      return structuredClone({
        file: { digest, size: source.length, path: this.#path, lines, documents },
        packages: Array.from(indexer.finish(read, { onlyDeclared: true }), (index) =>
          this.#writePackage(index),
        ),
      });
    });
  }

  /** Indexes one package from its documents in the finished stream. */
  compilePackage({ streamFile, documents }: PackageTask): CompiledPackage {
    const stream = openSync(streamFile, "r");
    try {
      const read = documentReader(new BlockReader(stream));
      const indexer = new Indexer();
      for (const location of documents) indexer.add(read(location), location[3], location[4]);
      const [index] = indexer.finish(read);
      return this.#writePackage(index as PackageIndex);
    } finally {
      closeSync(stream);
    }
  }

  close(): void {
    closeSync(this.#file);
  }

  /** Writes one compact document per line, with sorted keys. */
  #writeDocuments(source: Buffer, task: FileTask, indexer: Indexer): Block {
    let offset = 0;
    try {
      for (const { document, holdsText } of readDocuments(source)) {
        const length = this.#lines.add(stringifySorted(document));
        indexer.add(document, offset, length, holdsText && source.length > maxHeldTextBytes);
        offset += length;
        checkGrowth(indexer.documents.length, offset, task);
      }
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      const advice = /\.(jsonl?|ya?ml)$/i.test(task.path)
        ? ""
        : " (if this is no catalog file, list it in .indexignore)";
      throw new Error(`${task.path}: ${error.message}${advice}`, { cause: error });
    }
    return this.#endBlock();
  }

  #writePackage(index: PackageIndex): CompiledPackage {
    const blocks = mapSections((section) => {
      for (const entry of index[section]) this.#lines.add(JSON.stringify(entry));
      return this.#endBlock();
    });
    const { name, providedAPIs, report } = index;
    return { name, providedAPIs, report, path: this.#path, blocks };
  }

  #endBlock(): Block {
    this.#lines.flush();
    const block: Block = [this.#blockStart, this.#size - this.#blockStart, this.#checksum];
    [this.#blockStart, this.#checksum] = [this.#size, 0];
    return block;
  }
}

export function digestOf(source: Buffer | string): string {
  return createHash("sha256").update(source).digest("hex");
}

export function documentReader(file: BlockReader, start = 0): DocumentReader {
  return ([, , , offset, length]) => JSON.parse(file.readUnchecked(start + offset, length).toString());
}

export function checkGrowth(documentCount: number, streamBytes: number, { path, bytesRead }: FileTask): void {
  if (documentCount > limits.documents)
    throw new Error(`the catalog has more than ${limits.documents} documents`);
  if (streamBytes > limits.catalogBytes)
    throw new Error(`the catalog is larger than ${formatSize(limits.catalogBytes)}`);
  if (streamBytes > limits.documentBytes + limits.growth * bytesRead)
    throw new Error(`${path}: aliases expand to too much data`);
}

/** Gives a failure the reason InvalidContent. A system error, such as a full disk, is no fault of the content. */
export function blameContent<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall) throw error;
    throw new ReasonError("InvalidContent", `the catalog cannot be read: ${messageOf(error)}`);
  }
}

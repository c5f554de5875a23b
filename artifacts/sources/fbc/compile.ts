// This file turns a folder of catalog files into catalogd's `all` stream and its index.
// Much of its I/O is synchronous, so it belongs in a worker thread.
import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BlockJoiner } from "../../../lib/files/block-joiner.ts";
import { BlockReader, DamagedBlockError } from "../../../lib/files/blocks.ts";
import { memoryLimitError, memoryShare } from "../../../lib/memory/limit.ts";
import { mapOnThreads } from "../../../lib/threads/map-on-threads.ts";
import { TaskThread } from "../../../lib/threads/task-thread.ts";
import {
  type CatalogReport,
  type DocumentLocation,
  findPackageName,
} from "../../formats/fbc/catalog-index.ts";
import { sortedByKey } from "../../formats/fbc/entries.ts";
import { mergeReports } from "../../formats/fbc/indexer.ts";
import { BuildCache, type BuildRecord, type CatalogFiles, packageKey } from "./build-cache.ts";
import type { tasks } from "./compile-worker.ts";
import {
  blameContent,
  type CompiledFile,
  type CompiledPackage,
  Compiler,
  checkGrowth,
  type FileTask,
} from "./compiler.ts";
import { listCatalogFiles } from "./files.ts";
import { type Section, sumLengths, writeIndex } from "./index-file.ts";

export interface CompileOptions {
  /** The stream, the index and scratch files are made in this folder, which the caller removes. */
  folder: string;
  indexVersion: string;
  /** What an earlier load made is reused, unless it is lost or damaged. */
  previous?: CatalogFiles;
  /** Returns how many threads should compile inputs of these sizes, this one included. The default is one. */
  countThreads?(this: void, sizes: number[]): number;
  onProgress?(this: void, filesDone: number, filesTotal: number): void;
}

export interface CompiledCatalog extends CatalogFiles, CatalogReport {
  digest: string;
  files: { compiled: number; reused: number };
}

/** The result does not depend on what was reused, nor on the number of threads. */
export async function compileCatalog(source: string, options: CompileOptions): Promise<CompiledCatalog> {
  let bytesRead = 0;
  const files = blameContent(() => listCatalogFiles(source)).map((file) => ({
    ...file,
    bytesRead: (bytesRead += file.size),
  }));
  // A file is read in one piece, faster than its thread could be evicted.
  const tooLarge = files.find(({ size }) => size > memoryShare("workers"));
  if (tooLarge) throw memoryLimitError(`the file ${tooLarge.path}`);
  try {
    return await new Build(options).run(files);
  } catch (error) {
    const { path } = error as NodeJS.ErrnoException;
    const { previous, ...rest } = options;
    const isCacheFault =
      previous && (error instanceof DamagedBlockError || Object.values(previous).includes(path));
    if (!isCacheFault) throw error;
    return new Build(rest).run(files);
  }
}

/** A PackageSource lists a package's documents in the new stream, and the files that they came from. */
interface PackageSource {
  files: CompiledFile[];
  documents: DocumentLocation[];
}

class Build {
  readonly #options: CompileOptions;
  readonly #output: CatalogFiles;
  readonly #compiler: Compiler;
  readonly #cache = new BuildCache();
  readonly #descriptors = new Map<string, number>();
  readonly #sources = new Map<string, PackageSource>();
  readonly #record: BuildRecord = { files: [], packages: [] };

  constructor(options: CompileOptions) {
    const { folder } = options;
    this.#options = options;
    this.#output = { streamFile: join(folder, "all.jsonl"), indexFile: join(folder, "index") };
    this.#compiler = new Compiler(join(folder, "scratch"));
  }

  async run(files: FileTask[]): Promise<CompiledCatalog> {
    const { previous, indexVersion } = this.#options;
    let stream: BlockJoiner | undefined;
    try {
      if (previous) this.#cache.addBuild(previous, this.#open(previous.indexFile), indexVersion);
      stream = await BlockJoiner.create(this.#output.streamFile);
      const compiled = await this.#joinFiles(files, stream);
      const digest = await stream.end();
      const report = await this.#joinPackages();
      return { ...this.#output, ...report, digest, files: { compiled, reused: files.length - compiled } };
    } finally {
      this.#compiler.close();
      for (const descriptor of this.#descriptors.values()) closeSync(descriptor);
      await stream?.close();
    }
  }

  /** Writes the stream, and returns how many files had to be compiled for it. */
  async #joinFiles(files: FileTask[], stream: BlockJoiner): Promise<number> {
    const { folder, onProgress } = this.#options;
    const cached = files.map((file) => this.#cache.findFile(file));
    const changed = files.filter((_, index) => !cached[index]);
    const results = mapOnThreads(
      changed,
      (task) => this.#compiler.compileFile(task),
      this.#createHelpers(changed.map(({ size }) => size)).map(
        (thread) => (task) => thread.run("compileFile", { folder, task }),
      ),
    );
    let documentCount = 0;
    try {
      for (const [index, task] of files.entries()) {
        const { file, packages = [] } = cached[index] ? { file: cached[index] } : await takeNext(results);
        for (const pkg of packages) this.#cache.packages.set(packageKey(pkg.name, [file]), pkg);
        const { path, ...kept } = file;
        const lines = await stream.append(this.#open(path), file.lines);
        documentCount += file.documents.length;
        blameContent(() => checkGrowth(documentCount, lines[0] + lines[1], task));
        this.#record.files.push({ ...kept, lines, stamp: task.stamp });
        this.#addToSources(file, lines[0]);
        onProgress?.(index + 1, files.length);
      }
    } finally {
      await results.return(undefined);
    }
    return changed.length;
  }

  #addToSources(file: CompiledFile, start: number): void {
    const met = new Set<PackageSource>();
    for (const location of file.documents) {
      const [schema, owner, name, offset, length] = location;
      const packageName = findPackageName(location);
      const source = this.#sources.get(packageName) ?? { files: [], documents: [] };
      this.#sources.set(packageName, source);
      source.documents.push([schema, owner, name, start + offset, length]);
      met.add(source);
    }
    for (const source of met) source.files.push(file);
  }

  /** Writes the index. A package that lies in several files, one of which has changed, is indexed only now. */
  async #joinPackages(): Promise<CatalogReport> {
    const { folder, indexVersion: version } = this.#options;
    const { streamFile, indexFile } = this.#output;
    const sources = sortedByKey(this.#sources).map(([name, { files, documents }]) => ({
      key: packageKey(name, files),
      documents,
    }));
    const missing = sources.filter(({ key }) => !this.#cache.packages.has(key));
    const sizes = missing.map(({ documents }) => sumLengths(documents));
    const results = mapOnThreads(
      missing.map(({ documents }) => ({ streamFile, documents })),
      (task) => this.#compiler.compilePackage(task),
      this.#createHelpers(sizes).map((thread) => (task) => thread.run("compilePackage", { folder, task })),
    );
    for (const { key } of missing) this.#cache.packages.set(key, await takeNext(results));

    const packages = sources.map(({ key, documents }) => {
      const { path, blocks, ...pkg } = this.#cache.packages.get(key) as CompiledPackage;
      this.#record.packages.push({ key, report: pkg.report });
      const file = this.#open(path);
      return { ...pkg, documents, readSection: (section: Section) => file.read(blocks[section]) };
    });
    const output = openSync(indexFile, "w");
    this.#descriptors.set(indexFile, output);
    writeIndex({ version, packages, buildRecord: this.#record }, (bytes) => writeFileSync(output, bytes));
    return mergeReports(packages);
  }

  #createHelpers(sizes: number[]): TaskThread<typeof tasks>[] {
    const length = (this.#options.countThreads?.(sizes) ?? 1) - 1;
    return Array.from({ length }, () => new TaskThread(new URL("./compile-worker.js", import.meta.url), 0));
  }

  /** A scratch file grows, so each call gives a new reader, which sees its present size. */
  #open(path: string): BlockReader {
    const descriptor = this.#descriptors.get(path) ?? openSync(path, "r");
    this.#descriptors.set(path, descriptor);
    return new BlockReader(descriptor);
  }
}

async function takeNext<T>(results: AsyncIterator<T, undefined>): Promise<T> {
  return (await results.next()).value as T;
}

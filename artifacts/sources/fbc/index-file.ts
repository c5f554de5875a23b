// A catalog's index file is a series of blocks, each of which holds lines of JSON. Every package has one block
// for each section. The outlines, the build record and the seal follow, and last the seal's length and checksum.
import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { isSliceOver, yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import { type Block, type BlockReader, DamagedBlockError } from "../../../lib/files/blocks.ts";
import type { Api, DocumentLocation } from "../../formats/fbc/catalog-index.ts";
import { splitLines } from "./lines.ts";

/** These sections do not depend on where the package lies in the stream, so a later index can copy them. */
export const sections = ["packages", "channels", "bundles", "searchText"] as const;
export type Section = (typeof sections)[number];

/** An Outline is all that stays in memory of a package. The package "" holds the documents that name none. */
export interface Outline {
  name: string;
  /** Some bundle of the package provides each of these. */
  providedAPIs: Api[];
  blocks: Record<Section | "documents", Block>;
}

export interface PackageToWrite extends Omit<Outline, "blocks"> {
  documents: DocumentLocation[];
  readSection(this: void, section: Section): Buffer;
}

export interface Seal {
  /** Another version of Chandler may index the same content differently. */
  version: string;
  /** This is the SHA-256 of the blocks, which end at `size`. */
  hash: string;
  size: number;
  documentCount: number;
  streamBytes: number;
  outlines: Block;
  /** The build record tells a later load what it can reuse. */
  buildRecord: Block;
}

const trailerBytes = 8;
const hashChunkBytes = 256 * 1024;

export function mapSections<T>(valueOf: (section: Section) => T): Record<Section, T> {
  return Object.fromEntries(sections.map((section) => [section, valueOf(section)])) as Record<Section, T>;
}

export function sumLengths(documents: readonly DocumentLocation[]): number {
  return documents.reduce((sum, [, , , , length]) => sum + length, 0);
}

export function encodeLines(values: readonly unknown[]): Buffer {
  return Buffer.from(values.map((value) => `${JSON.stringify(value)}\n`).join(""));
}

export function decodeLines<T>(block: Buffer): T[] {
  return JSON.parse(`[${block.toString().trimEnd().replaceAll("\n", ",")}]`) as T[];
}

/** Gives `write` the bytes of an index file, which it must use at once. */
export function writeIndex(
  {
    version,
    packages,
    buildRecord,
  }: { version: string; packages: Iterable<PackageToWrite>; buildRecord?: object },
  write: (bytes: Buffer) => void,
): void {
  const hash = createHash("sha256");
  let [size, documentCount, streamBytes] = [0, 0, 0];
  const add = (bytes: Buffer): Block => {
    hash.update(bytes);
    write(bytes);
    size += bytes.length;
    return [size - bytes.length, bytes.length, crc32(bytes)];
  };
  const outlines: Outline[] = [];
  for (const { name, providedAPIs, documents, readSection } of packages) {
    const blocks = mapSections((section) => add(readSection(section)));
    outlines.push({ name, providedAPIs, blocks: { ...blocks, documents: add(encodeLines(documents)) } });
    documentCount += documents.length;
    streamBytes += sumLengths(documents);
  }
  const blocks = {
    outlines: add(encodeLines(outlines)),
    buildRecord: add(encodeLines(buildRecord ? [buildRecord] : [])),
  };
  const seal = encodeLines([
    { version, hash: hash.digest("hex"), size, documentCount, streamBytes, ...blocks } satisfies Seal,
  ]);
  const trailer = Buffer.alloc(trailerBytes);
  trailer.writeUInt32BE(crc32(seal), trailer.writeUInt32BE(seal.length));
  write(Buffer.concat([seal, trailer]));
}

/** Throws a DamagedBlockError unless the file was written under the same `version`. */
export function readSeal(file: BlockReader, version: string): Seal {
  const end = file.size - trailerBytes;
  const trailer = file.readUnchecked(end, trailerBytes);
  const [length, checksum] = [trailer.readUInt32BE(0), trailer.readUInt32BE(4)];
  const [seal] = decodeLines<Seal>(file.read([end - length, length, checksum]));
  if (seal?.version !== version) throw new DamagedBlockError();
  return seal;
}

/** Checks the whole file against its seal, in steps that are short enough for the serving thread. */
export async function verifyIndex(file: BlockReader, { size, hash: expected }: Seal): Promise<void> {
  const hash = createHash("sha256");
  for (let offset = 0; offset < size; offset += hashChunkBytes) {
    hash.update(file.readUnchecked(offset, Math.min(hashChunkBytes, size - offset)));
    await yieldToEventLoop();
  }
  if (hash.digest("hex") !== expected) throw new DamagedBlockError();
}

/** Returns the outlines, which are sorted by name. */
export async function readOutlines(file: BlockReader, seal: Seal): Promise<Outline[]> {
  const outlines: Outline[] = [];
  for (const line of splitLines(Buffer.from(file.read(seal.outlines)))) {
    outlines.push(JSON.parse(line.toString()) as Outline);
    if (isSliceOver()) await yieldToEventLoop();
  }
  return outlines;
}

import { crc32 } from "node:zlib";
import type { LRUCache } from "lru-cache";
import {
  type BundleEntry,
  type ChannelEntry,
  type DocumentLocation,
  findPackageName,
  type PackageEntry,
} from "../../artifacts/formats/fbc/catalog-index.ts";
import { decodeLines, type Outline } from "../../artifacts/sources/fbc/index-file.ts";
import { splitLines } from "../../artifacts/sources/fbc/lines.ts";
import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { type Block, type BlockReader, DamagedBlockError } from "../../lib/files/blocks.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { bisect } from "../../storage/bisect.ts";
import { unavailable } from "../generic/errors.ts";
import type { Row } from "../generic/kind.ts";
import { rowName } from "../generic/reads/view-rows.ts";

/** The related images are most of an index, and no filter reads them, so they are never parsed. */
export interface StoredBundle extends Omit<BundleEntry, "relatedImages"> {
  /** The whole entry lies here in the index. */
  line: Block;
}

interface Entries {
  packages: PackageEntry;
  channels: ChannelEntry;
  bundles: StoredBundle;
  searchText: string;
  documents: DocumentLocation;
}

export type ViewSection = "packages" | "channels" | "bundles";
export type BlockCache = LRUCache<Block, unknown[]>;

export interface IndexAccess {
  file: BlockReader;
  cache: BlockCache;
  /** This is called when the file turns out to have been damaged since it was opened. */
  onDamage(): void;
}

/** These bytes cannot occur inside a JSON string, where the quotes would be escaped. */
const imagesKey = Buffer.from(',"relatedImages":');
const repeatingFields = ["package", "channels", "installModes", "providedAPIs", "requiredAPIs"] as const;

/** A LoadedCatalog reads one version of one catalog from its index, which stays on disk. */
export class LoadedCatalog {
  readonly #index: IndexAccess;
  readonly #specStart: string;
  readonly #rows = new Map<ViewSection, Promise<Row[]>>();

  /** The outlines are sorted by name. */
  constructor(
    readonly name: string,
    readonly outlines: readonly Outline[],
    readonly streamBytes: number,
    index: IndexAccess,
  ) {
    this.#index = index;
    this.#specStart = `{"catalog":${JSON.stringify(name)},`;
  }

  /** Returns a section of one package. It comes from a small cache, so two calls may return different objects. */
  read<S extends keyof Entries>({ blocks }: Outline, section: S): Entries[S][] {
    const { cache } = this.#index;
    const block = blocks[section];
    let entries = cache.get(block);
    if (!entries) {
      const bytes = this.#readBlock(block);
      const parsed =
        section === "bundles"
          ? decodeBundles(bytes, block)
          : { entries: decodeLines(bytes), size: bytes.length };
      entries = parsed.entries;
      // A block that is larger than the cache stays in it alone.
      cache.set(block, entries, { size: Math.min(parsed.size + 1, cache.maxSize) });
    }
    return entries as Entries[S][];
  }

  /** Returns a section of every package. */
  async readAll<S extends keyof Entries>(section: S): Promise<Entries[S][]> {
    const lists = [];
    for (const outline of this.outlines) {
      lists.push(this.read(outline, section));
      if (isSliceOver()) await yieldToEventLoop();
    }
    return lists.flat(1) as Entries[S][];
  }

  /** The bundles are ordered newest first. An unknown package has empty lists. */
  readPackage(name: string): { package?: PackageEntry; channels: ChannelEntry[]; bundles: StoredBundle[] } {
    return {
      package: this.#readNamed(name, "packages")[0],
      channels: this.#readNamed(name, "channels"),
      bundles: this.#readNamed(name, "bundles"),
    };
  }

  findDocument(...key: [schema: string, packageName: string, name: string]): DocumentLocation | undefined {
    return this.#readNamed(findPackageName(key), "documents").find((location) =>
      key.every((part, index) => part === location[index]),
    );
  }

  /** Returns the spec of a view's object as JSON, given the line that holds its entry. */
  readSpec(line: Block): string {
    return this.#specStart + this.#readBlock(line).toString("utf8", 1, line[1] - 1);
  }

  /** Returns the rows sorted by name. */
  rows(section: ViewSection): Promise<Row[]> {
    const rows =
      this.#rows.get(section) ??
      this.#makeRows(section).catch((error: unknown) => {
        // The disk may answer the next time.
        this.#rows.delete(section);
        throw error;
      });
    this.#rows.set(section, rows);
    return rows;
  }

  async #makeRows(section: ViewSection): Promise<Row[]> {
    const rows: Row[] = [];
    for (const { name, blocks } of this.outlines) {
      for (const { text, line } of cutEntries(this.#readBlock(blocks[section]), blocks[section]))
        rows.push(new CatalogRow(this, name, JSON.parse(text) as RowKeys, line));
      await yieldToEventLoop();
    }
    return rows.sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #readNamed<S extends keyof Entries>(name: string, section: S): Entries[S][] {
    const outline = this.outlines[bisect(this.outlines, (other) => other.name >= name)];
    return outline?.name === name ? this.read(outline, section) : [];
  }

  #readBlock(block: Block): Buffer {
    try {
      return this.#index.file.read(block);
    } catch (error) {
      if (!(error instanceof DamagedBlockError)) throw error;
      this.#index.onDamage();
      throw unavailable(
        `the index of the catalog ${this.name} is damaged; try again, and it will be rebuilt`,
      );
    }
  }
}

type RowKeys = { channel?: string; bundle?: string; version?: string };

/** A CatalogRow is a row of a catalog view. It holds what selectors read, and its `spec` stays in the index. */
class CatalogRow implements Row {
  readonly name: string;
  readonly #catalog: LoadedCatalog;
  readonly #package: string;
  readonly #channel: string | undefined;
  readonly #version: string | undefined;
  readonly #line: Block;

  constructor(
    catalog: LoadedCatalog,
    packageName: string,
    { channel, bundle, version }: RowKeys,
    line: Block,
  ) {
    const last = bundle ?? channel;
    this.name = rowName(catalog.name, packageName, ...(last === undefined ? [] : [last]));
    this.#catalog = catalog;
    this.#package = packageName;
    this.#channel = channel;
    this.#version = version;
    this.#line = line;
  }

  get fields(): object {
    return {
      spec: {
        catalog: this.#catalog.name,
        package: this.#package,
        channel: this.#channel,
        version: this.#version,
      },
    };
  }

  body(): string {
    return `{"spec":${this.#catalog.readSpec(this.#line)}}`;
  }
}

/** Yields each entry of a checked block as JSON without related images, and the place of the whole entry. */
function* cutEntries(bytes: Buffer, [start]: Block): Iterable<{ text: string; line: Block }> {
  let offset = start;
  for (const line of splitLines(bytes)) {
    const cut = line.indexOf(imagesKey);
    const text = cut < 0 ? line.toString() : `${line.toString("utf8", 0, cut)}}`;
    yield { text, line: [offset, line.length, crc32(line)] };
    offset += line.length;
  }
}

/** Neighbouring versions mostly have equal lists, so they share one copy of each. */
function decodeBundles(bytes: Buffer, block: Block): { entries: StoredBundle[]; size: number } {
  const entries: StoredBundle[] = [];
  let size = 0;
  for (const { text, line } of cutEntries(bytes, block)) {
    const [bundle, neighbour] = [JSON.parse(text) as StoredBundle, entries.at(-1)];
    for (const field of repeatingFields)
      if (neighbour?.[field] && jsonEqual(bundle[field], neighbour[field]))
        bundle[field] = neighbour[field] as never;
    bundle.line = line;
    entries.push(bundle);
    size += text.length;
  }
  return { entries, size };
}

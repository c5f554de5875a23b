import { constants } from "node:fs";
import { copyFile, mkdir, mkdtemp, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { join, posix } from "node:path";
import type { Readable } from "node:stream";
import { assertPathLength, normalizeEntryPath } from "./entry-path.ts";
import { FileTree } from "./file-tree.ts";
import { type Chunks, limited } from "./inflate.ts";
import { SizeLimit } from "./size-limit.ts";
import { type TarEntry, tarEntries } from "./tar.ts";

export const DEFAULT_MAX_BYTES = 4 * 1024 ** 3;
const WHITEOUT_PREFIX = ".wh.";
const OPAQUE_WHITEOUT = ".wh..wh..opq";

export interface UnpackOptions {
  /** The destination must be an empty or missing folder. */
  destination: string;
  /** Only the content of this folder is kept, and it lands at the top of the destination. */
  subtree: string;
  /** With this list, only these folders directly below the subtree are kept. */
  only?: string[];
  /** Messages name the source of the archives with these words, such as "the image". */
  origin: string;
  /** The archives are an image's layers: whiteouts apply, and absolute symlinks start at their root. */
  isImage: boolean;
  /** The limit holds for all inflated archives together, including the parts that are not kept. */
  maxBytes?: number;
}

export interface Unpacker {
  addArchive(source: Readable): Promise<void>;
  addFile(path: string, content: Chunks): Promise<void>;
}

function contains(folder: string, path: string): boolean {
  return folder === "" || `${path}/`.startsWith(`${folder}/`);
}

class StagingUnpacker implements Unpacker {
  readonly #options: UnpackOptions;
  readonly #subtree: string;
  readonly #keptFolders: string[];
  readonly #staging: string;
  readonly #limit: SizeLimit;
  readonly #tree = new FileTree();
  #stagedFiles = 0;

  constructor(options: UnpackOptions, staging: string) {
    this.#options = options;
    this.#subtree = normalizeEntryPath(options.subtree);
    this.#keptFolders = options.only?.map((name) => posix.join(this.#subtree, name)) ?? [this.#subtree];
    this.#staging = staging;
    this.#limit = new SizeLimit(options.maxBytes ?? DEFAULT_MAX_BYTES);
  }

  async addArchive(source: Readable): Promise<void> {
    this.#tree.startLayer();
    for await (const entry of tarEntries(source, this.#limit)) {
      const { dir, base } = posix.parse(entry.path);
      if (this.#options.isImage && base.startsWith(WHITEOUT_PREFIX)) {
        this.#tree.hideEarlier(
          dir,
          base === OPAQUE_WHITEOUT ? undefined : base.slice(WHITEOUT_PREFIX.length),
        );
      } else if (this.#keeps(entry.path) || contains(entry.path, this.#subtree)) {
        await this.#addEntry(entry);
      }
    }
  }

  async addFile(path: string, content: Chunks): Promise<void> {
    const normal = normalizeEntryPath(path);
    if (normal === "") throw new Error(`${JSON.stringify(path)} is not a file name`);
    await this.#stage(normal, limited(content, this.#limit));
  }

  /** Moves the subtree into the destination. Whatever can be refused is refused before the first move. */
  async finish(): Promise<void> {
    this.#requireSubtree();
    const nodes = [...this.#tree.walk(this.#subtree)];
    const links = nodes.flatMap(([path, { kind }]) =>
      kind === "symlink" ? { path, target: this.#safeTarget(path) } : [],
    );
    const placeOf = (path: string): string =>
      join(this.#options.destination, path.slice(this.#subtree.length));
    const movedTo = new Map<string, string>();
    for (const [path, node] of nodes) {
      if (node.kind === "folder") await mkdir(placeOf(path));
      if (node.kind !== "file") continue;
      const twin = movedTo.get(node.stagedAt);
      await (twin
        ? copyFile(twin, placeOf(path), constants.COPYFILE_FICLONE)
        : rename(node.stagedAt, placeOf(path)));
      movedTo.set(node.stagedAt, placeOf(path));
    }
    for (const { path, target } of links) await symlink(target, placeOf(path));
  }

  async #addEntry({ path, type, linkTarget = "", body }: TarEntry): Promise<void> {
    if (type === "directory") {
      this.#tree.putFolder(path);
    } else if (type === "file") {
      await this.#stage(path, body);
    } else if (type === "symlink") {
      assertPathLength(linkTarget);
      this.#tree.put(path, { kind: "symlink", target: linkTarget });
    } else if (type === "link") {
      this.#addHardLink(path, linkTarget);
    }
  }

  #addHardLink(path: string, target: string): void {
    const original = this.#tree.get(normalizeEntryPath(target));
    if (!original || original.kind === "folder") {
      const link = `the hard link ${JSON.stringify(path)} points to ${JSON.stringify(target)}`;
      throw new Error(`${link}, which is not a file in ${this.#scope()}`);
    }
    if (original.kind === "file") this.#limit.spend(original.size);
    this.#tree.put(path, original);
  }

  async #stage(path: string, content: Chunks): Promise<void> {
    const stagedAt = join(this.#staging, String(this.#stagedFiles++));
    await writeFile(stagedAt, content);
    this.#tree.put(path, { kind: "file", stagedAt, size: (await stat(stagedAt)).size });
  }

  #requireSubtree(): void {
    const kind = this.#tree.get(this.#subtree)?.kind;
    if (kind === "folder") return;
    const found = kind ? `: it is a ${kind}` : "";
    throw new Error(`${this.#options.origin} has no folder ${JSON.stringify(this.#options.subtree)}${found}`);
  }

  /** Returns a relative target that passes through no other link, and so cannot lead anywhere unchecked. */
  #safeTarget(path: string): string {
    const end = this.#tree.resolve(path, this.#options.isImage);
    if (end === undefined || !this.#keeps(end)) {
      throw new Error(`the symlink ${JSON.stringify(path)} leaves ${this.#scope()}`);
    }
    // An absolute link to something that the image lacks, such as /etc/passwd, was meant for the host.
    const link = this.#tree.get(path);
    if (link?.kind === "symlink" && link.target.startsWith("/") && !this.#tree.get(end)) {
      throw new Error(
        `the symlink ${JSON.stringify(path)} points to something that is not in ${this.#scope()}`,
      );
    }
    return posix.relative(`/${posix.dirname(path)}`, `/${end}`) || ".";
  }

  #keeps(path: string): boolean {
    return this.#keptFolders.some((folder) => contains(folder, path));
  }

  #scope(): string {
    const { origin, subtree, only } = this.#options;
    if (only) return `the folders ${only.join(" and ")} of ${origin}`;
    return this.#subtree === "" ? origin : `the folder ${JSON.stringify(subtree)} of ${origin}`;
  }
}

/** Unpacks what `fill` adds, later over earlier. Content that is refused leaves the destination empty. */
export async function unpack(
  options: UnpackOptions,
  fill: (unpacker: Unpacker) => Promise<void>,
): Promise<void> {
  await mkdir(options.destination, { recursive: true });
  const staging = await mkdtemp(join(options.destination, ".staging-"));
  try {
    const unpacker = new StagingUnpacker(options, staging);
    await fill(unpacker);
    await unpacker.finish();
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

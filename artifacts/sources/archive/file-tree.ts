// Layers are merged in memory, so that no entry can act on the disk through a link.
import { posix } from "node:path";

const MAX_NODES = 100_000;
const MAX_SYMLINK_HOPS = 40;

export interface FileNode {
  kind: "file";
  /** The content is staged at this path, which hard links share. */
  stagedAt: string;
  size: number;
}
interface SymlinkNode {
  kind: "symlink";
  target: string;
}
interface FolderNode {
  kind: "folder";
  children: Map<string, Layered<TreeNode>>;
}
export type TreeNode = FileNode | SymlinkNode | FolderNode;
/** `layer` is the last one that wrote the node, or anything below it. */
type Layered<T> = T & { layer: number };

function splitPath(path: string): string[] {
  return path.split("/").filter((name) => name !== "" && name !== ".");
}

/** Paths are normalized ones from the root, which is "". */
export class FileTree {
  readonly #root: Layered<FolderNode> = { kind: "folder", children: new Map(), layer: 0 };
  #layer = 0;
  #created = 0;

  startLayer(): void {
    this.#layer++;
  }

  /** This lookup follows no symlink. */
  get(path: string): TreeNode | undefined {
    let node: TreeNode | undefined = this.#root;
    for (const name of splitPath(path)) node = node?.kind === "folder" ? node.children.get(name) : undefined;
    return node;
  }

  /** Replaces whatever is at `path`. */
  put(path: string, node: FileNode | SymlinkNode): void {
    this.#add(this.#makeFolders(posix.dirname(path), path), posix.basename(path), node);
  }

  /** Keeps a folder that is already there, and replaces anything else. */
  putFolder(path: string): void {
    const parent = this.#makeFolders(posix.dirname(path), path);
    this.#enter(parent, posix.basename(path));
  }

  /** Removes what earlier layers left in a folder: under one name, or else under all. */
  hideEarlier(folderPath: string, name?: string): void {
    const hide = (folder: TreeNode | undefined, only?: string): void => {
      if (folder?.kind !== "folder") return;
      for (const each of only === undefined ? folder.children.keys() : [only]) {
        const child = folder.children.get(each);
        if (child?.layer === this.#layer) hide(child);
        else folder.children.delete(each);
      }
    };
    hide(this.get(folderPath), name);
  }

  /** Yields everything below a folder, parents first. */
  *walk(path: string): Generator<[path: string, node: TreeNode]> {
    const folder = this.get(path);
    if (folder?.kind !== "folder") return;
    for (const [name, child] of folder.children) {
      const childPath = posix.join(path, name);
      yield [childPath, child];
      if (child.kind === "folder") yield* this.walk(childPath);
    }
  }

  /**
   * Returns where `path` ends up once every symlink is followed, whether or not something is there.
   * Returns undefined if it leaves the tree, as an absolute link does unless the tree is a whole file system.
   */
  resolve(path: string, isFileSystem: boolean): string | undefined {
    const reached: { name: string; node: TreeNode | undefined }[] = [];
    const pending = splitPath(path);
    let hops = 0;
    for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
      if (name === "..") {
        if (!reached.pop()) return undefined;
        continue;
      }
      const parent = reached.length === 0 ? this.#root : reached.at(-1)?.node;
      const node = parent?.kind === "folder" ? parent.children.get(name) : undefined;
      if (node?.kind !== "symlink") {
        reached.push({ name, node });
        continue;
      }
      if (++hops > MAX_SYMLINK_HOPS) throw new Error(`the symlink ${JSON.stringify(path)} is part of a loop`);
      if (node.target.startsWith("/")) {
        if (!isFileSystem) return undefined;
        reached.length = 0;
      }
      pending.unshift(...splitPath(node.target));
    }
    return reached.map(({ name }) => name).join("/");
  }

  #makeFolders(path: string, entryPath: string): FolderNode {
    let folder: FolderNode = this.#root;
    for (const name of splitPath(path)) {
      if (folder.children.get(name)?.kind === "symlink") {
        throw new Error(`the archive writes ${JSON.stringify(entryPath)} through a symlink`);
      }
      folder = this.#enter(folder, name);
    }
    return folder;
  }

  #enter(parent: FolderNode, name: string): FolderNode {
    const existing = parent.children.get(name);
    if (existing?.kind !== "folder")
      return this.#add<FolderNode>(parent, name, { kind: "folder", children: new Map() });
    existing.layer = this.#layer;
    return existing;
  }

  #add<T extends TreeNode>(parent: FolderNode, name: string, node: T): T {
    if (++this.#created > MAX_NODES)
      throw new Error(`the content has more than ${MAX_NODES} files and folders`);
    const layered = { ...node, layer: this.#layer };
    parent.children.set(name, layered);
    return layered;
  }
}

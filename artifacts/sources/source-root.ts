import { realpath } from "node:fs/promises";
import { isAbsolute, relative as relativePath, resolve, sep } from "node:path";

function isBelow(root: string, path: string): boolean {
  const route = relativePath(root, path);
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}

/**
 * Returns the real path of `relative` below `root`. Throws when the path, or a symlink on it, leaves the root.
 * The error for a missing path has the code ENOENT. No message reveals where the root is.
 */
export async function resolveBelow(root: string, relative: string): Promise<string> {
  const quoted = JSON.stringify(relative);
  const real = (path: string, what: string): Promise<string> =>
    realpath(path).catch(({ code }: NodeJS.ErrnoException) => {
      const problem = code === "ENOENT" || code === "ENOTDIR" ? "does not exist" : `cannot be read (${code})`;
      throw Object.assign(new Error(`${what} ${problem}`), { code });
    });

  if (isAbsolute(relative)) throw new Error(`the path ${quoted} must be relative to the source root`);
  const realRoot = await real(root, "the source root");
  const written = resolve(realRoot, relative);
  if (!isBelow(realRoot, written)) throw new Error(`the path ${quoted} leaves the source root`);
  const target = await real(written, `the path ${quoted}`);
  if (!isBelow(realRoot, target))
    throw new Error(`the path ${quoted} leaves the source root through a symlink`);
  return target;
}

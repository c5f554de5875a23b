import { posix } from "node:path";

const MAX_PATH_BYTES = 2048;
const MAX_NAME_BYTES = 255;
const MAX_DEPTH = 128;

export function assertPathLength(path: string): void {
  const names = path.split("/", MAX_DEPTH + 1);
  if (
    Buffer.byteLength(path) > MAX_PATH_BYTES ||
    names.length > MAX_DEPTH ||
    names.some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES)
  ) {
    const limits = `${MAX_PATH_BYTES} bytes, ${MAX_DEPTH} levels and ${MAX_NAME_BYTES} bytes a name`;
    throw new Error(`the path ${JSON.stringify(path.slice(0, 80))}... exceeds the limits of ${limits}`);
  }
}

/** Returns a path from an archive's root, such as `a/b`, or "" for the root. A leading slash means that root. */
export function normalizeEntryPath(path: string): string {
  assertPathLength(path);
  const normal = posix.normalize(`./${path}`).replace(/\/$/, "");
  if (normal === ".." || normal.startsWith("../") || path.includes("\0")) {
    throw new Error(`the path ${JSON.stringify(path)} leaves the archive`);
  }
  return normal === "." ? "" : normal;
}

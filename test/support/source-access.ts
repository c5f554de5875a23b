import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";

/** Allows plain HTTP to loopback, and nothing else unless overridden. */
export const loopbackAccess = (overrides = {}) => ({
  mirrors: [],
  plainHttpHosts: ["127.0.0.1"],
  caCertificates: [],
  credentials: [],
  ...overrides,
});

/** Reads a folder, by path: a file's text, `{symlink}`, or `{directory: true}` for an empty folder. */
export function contentsOf(folder, prefix = "") {
  const entries = readdirSync(folder).flatMap((name) => {
    const path = join(folder, name);
    const stats = lstatSync(path);
    if (stats.isSymbolicLink()) return [[prefix + name, { symlink: readlinkSync(path) }]];
    if (stats.isFile()) return [[prefix + name, readFileSync(path, "utf8")]];
    const inner = Object.entries(contentsOf(path, `${prefix}${name}/`));
    return inner.length > 0 ? inner : [[prefix + name, { directory: true }]];
  });
  return Object.fromEntries(entries);
}

// .indexignore files have git's patterns, with one difference that opm's documented recipe relies on:
// a `!` pattern brings a file back even when a folder above it is excluded.
import ignore, { type Ignore } from "ignore";
import { limits } from "./limits.ts";

export const ignoreFileName = ".indexignore";

export interface IgnoreRule {
  /** The base is the folder of the .indexignore file: "" for the root, else a path that ends in a slash. */
  base: string;
  excludes: boolean;
  pattern: Ignore;
}

export function parseIgnoreRules(text: string, base: string): IgnoreRule[] {
  const lines = text
    .split(/\r\n?|\n/)
    .map((line) => line.trimStart())
    .filter((line) => line !== "" && !line.startsWith("#"));
  if (lines.some((line) => line.split("**").length - 1 > limits.globstars)) {
    throw new Error(`${base}${ignoreFileName}: a pattern has ** more than ${limits.globstars} times`);
  }
  return lines.map((line) => ({
    base,
    excludes: !line.startsWith("!"),
    pattern: ignore({ ignoreCase: false }).add(line.replace(/^!/, "")),
  }));
}

/** The last rule that matches the path, or a folder above it, decides. */
export function isIgnored(rules: IgnoreRule[], path: string): boolean {
  return rules.findLast(({ base, pattern }) => pattern.ignores(path.slice(base.length)))?.excludes ?? false;
}

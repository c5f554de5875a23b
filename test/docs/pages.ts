// The tests of the manual share this list of its pages.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "../support/environment.ts";

export const read = (file) => readFileSync(join(projectRoot, file), "utf8");

export const filesIn = (folder, pattern) =>
  readdirSync(join(projectRoot, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));

export const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...filesIn("docs", /\.md$/),
  ...filesIn("examples", /\.md$/),
];

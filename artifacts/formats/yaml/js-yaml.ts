// On Node 20, js-yaml's CommonJS build parses more than twice as fast as its ES module build.
import { createRequire } from "node:module";
import type * as library from "js-yaml";

export const jsYaml = createRequire(import.meta.url)("js-yaml") as typeof library;

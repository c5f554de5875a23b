import { createRequire } from "node:module";
import type * as compiler from "./compile.ts";

const require = createRequire(import.meta.url);

/** Loads the CEL libraries at the first expression, which many threads never see. Validation cannot await an import. */
export const compileExpression: typeof compiler.compileExpression = (...args) =>
  (require("./compile.js") as typeof compiler).compileExpression(...args);

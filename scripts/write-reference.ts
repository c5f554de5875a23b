// Writes docs/reference/kinds from the kind declarations.
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { referenceFolder, referencePages } from "./reference/pages.ts";

const pages = await referencePages();
await rm(referenceFolder, { recursive: true, force: true });
await mkdir(referenceFolder, { recursive: true });
for (const [name, text] of pages) await writeFile(join(referenceFolder, name), text);

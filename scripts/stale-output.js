import { existsSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { join } from "node:path";

/**
 * Removes each compiled file whose source is gone, which tsc never does. Returns how many it removed.
 * `others` names the entries of `outputFolder` that tsc did not write.
 */
export function removeStaleOutput(outputFolder, sourceFolder, others = []) {
  let removed = 0;
  for (const entry of readdirSync(outputFolder, { withFileTypes: true })) {
    if (others.includes(entry.name)) continue;
    const [output, source] = [join(outputFolder, entry.name), join(sourceFolder, entry.name)];
    if (entry.isDirectory()) {
      removed += removeStaleOutput(output, source);
      if (readdirSync(output).length === 0) rmdirSync(output);
    } else if (entry.name.endsWith(".js") && !existsSync(source.replace(/\.js$/, ".ts"))) {
      rmSync(output);
      removed++;
    }
  }
  // tsc trusts this file over the folder, so it would not compile a source that comes back unchanged.
  if (removed > 0) rmSync(join(outputFolder, ".tsbuildinfo"), { force: true });
  return removed;
}

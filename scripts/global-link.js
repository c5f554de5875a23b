// For `npm install --global git+URL`, npm builds a temporary clone with a second npm that inherits --global.
// That one replaces the package's new folder with a link to the clone, which the first npm then deletes.
//
// The first npm would also be unpacking dependencies into that folder meanwhile. It waits with them for a package
// that bundles one, and that is the only reason why package.json has `bundleDependencies`.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join, sep } from "node:path";

/** Puts an empty folder back in place of such a link. A link that a user has made with `npm link` stays. */
export function removeLinkToClone(root, name, { npm_config_global_prefix: prefix }) {
  if (!prefix || !root.includes(`${sep}_cacache${sep}tmp${sep}`)) return;
  const installed = join(prefix, "lib/node_modules", name);
  if (!existsSync(installed) || realpathSync(installed) !== realpathSync(root)) return;
  unlinkSync(installed);
  mkdirSync(installed);
}

// Packs examples/service-catalog/components.yaml as a transport archive, adding each reference's digest.
// Usage, after `npm run build:tests`: node scripts/pack-service-catalog.js [FOLDER]
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseDescriptor } from "../dist/artifacts/formats/ocm/descriptor.js";
import { componentDigest } from "../dist/artifacts/formats/ocm/digest.js";
import { parseYamlDocuments } from "../dist/artifacts/formats/yaml/parse.js";
import { writeArchive } from "../dist/test/support/ocm.js";

const example = join(import.meta.dirname, "../examples/service-catalog");
const descriptors = parseYamlDocuments(readFileSync(join(example, "components.yaml"), "utf8")).map(
  (document) => parseDescriptor(document),
);

function addDigests(descriptor) {
  for (const reference of descriptor.component.componentReferences) {
    const { componentName, version } = reference;
    const child = descriptors.find(
      ({ component }) => component.name === componentName && component.version === version,
    );
    if (!child)
      throw new Error(`components.yaml refers to ${componentName}:${version}, but does not describe it`);
    addDigests(child);
    reference.digest = componentDigest(child);
  }
}
descriptors.forEach(addDigests);

const committed = join(example, "archive");
const [folder = committed] = process.argv.slice(2);
if (folder === committed) rmSync(committed, { recursive: true, force: true });
await writeArchive(folder, descriptors);

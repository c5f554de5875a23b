// Embeds examples/bundles/lighthouse in the example catalog, once for each version, so that it needs no registry.
// Usage, after `npm run build`: node scripts/pack-example-bundles.js [FILE]
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readBundleFolder } from "../dist/artifacts/sources/bundle/files.js";

const examples = join(import.meta.dirname, "../examples");
const { packageName, objects } = await readBundleFolder(join(examples, "bundles/lighthouse"));
const csvIn = (manifests) => manifests.find(({ kind }) => kind === "ClusterServiceVersion");

function documentOf(version) {
  const manifests = JSON.parse(JSON.stringify(objects).replaceAll(csvIn(objects).spec.version, version));
  const { metadata, spec } = csvIn(manifests);
  // So that the plan of an upgrade has a permission to show.
  if (version === "1.0.0") spec.install.spec.permissions[0].rules.pop();
  const properties = [
    { type: "olm.package", value: { packageName, version } },
    ...spec.customresourcedefinitions.owned.map(({ name, ...api }) => ({
      type: "olm.gvk",
      value: { group: name.slice(name.indexOf(".") + 1), ...api },
    })),
    ...manifests.map((manifest) => ({
      type: "olm.bundle.object",
      value: { data: Buffer.from(JSON.stringify(manifest)).toString("base64") },
    })),
  ];
  return { schema: "olm.bundle", package: packageName, name: metadata.name, properties };
}

const lines = ["1.0.0", "1.1.0", "1.2.0", "2.0.0-rc.1"].map(
  (version) => `${JSON.stringify(documentOf(version))}\n`,
);
writeFileSync(process.argv[2] ?? join(examples, "catalog/lighthouse-bundles.json"), lines.join(""));

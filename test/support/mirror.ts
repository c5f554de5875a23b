// These helpers publish operators whose images all exist, and read what a registry holds.
import { bundleFiles, operator } from "./extensions.ts";
import { OCI_INDEX, OCI_MANIFEST, pushImage, pushManifest } from "./registry.ts";

export async function fetchManifest(host, repository, reference) {
  const headers = { accept: `${OCI_MANIFEST}, ${OCI_INDEX}` };
  const response = await fetch(`http://${host}/v2/${repository}/manifests/${reference}`, { headers });
  const text = await response.text();
  return response.ok ? { ...JSON.parse(text), descriptor: describe(response, text) } : undefined;
}

function describe({ headers }, text) {
  const [mediaType, digest] = [headers.get("content-type"), headers.get("docker-content-digest")];
  return { mediaType, digest, size: Buffer.byteLength(text) };
}

/** Pushes an index of two platforms, and returns its digest and its first child's. */
export async function pushIndex(host, name) {
  const [repository] = name.split(":");
  const manifests = [];
  for (const architecture of ["amd64", "arm64"]) {
    const digest = await pushImage(host, repository, { files: { program: `${name} ${architecture}` } });
    const { descriptor } = await fetchManifest(host, repository, digest);
    manifests.push({ ...descriptor, platform: { os: "linux", architecture } });
  }
  return { digest: (await pushManifest(host, name, { manifests })).digest, child: manifests[0].digest };
}

/**
 * Publishes a package whose channel leads through `versions`, and returns its documents. Each bundle runs NAME/manager
 * and names NAME/operand only in a variable. `alias` is the host that the references give.
 */
export async function publishOperator(
  host,
  name,
  versions,
  { alias = host, properties = [], byTag = false } = {},
) {
  const names = versions.map((version) => `${name}.v${version}`);
  const entries = names.map((bundle, index) => ({ name: bundle, replaces: names[index - 1] }));
  const documents = [
    { schema: "olm.package", name, defaultChannel: "stable" },
    { schema: "olm.channel", package: name, name: "stable", entries },
  ];
  for (const version of versions) {
    const base = { files: { base: "shared by all" } };
    await pushImage(host, `${name}/manager:${version}`, { layers: [base, { files: { name, version } }] });
    const operand = await pushIndex(host, `${name}/operand:${version}`);
    const env = [
      { name: "RELATED_IMAGE_OPERAND", value: `${alias}/${name}/operand@${operand.digest}` },
      { name: "RELATED_IMAGE_POLICY", value: "always" },
    ];
    const containers = [{ name: "manager", image: `${alias}/${name}/manager:${version}`, env }];
    const files = bundleFiles(name, operator(name, version, { crd: null, pod: { containers } }));
    const digest = await pushImage(host, `${name}/bundle:${version}`, { files });
    documents.push({
      schema: "olm.bundle",
      package: name,
      name: `${name}.v${version}`,
      image: `${alias}/${name}/bundle${byTag ? `:${version}` : `@${digest}`}`,
      properties: [{ type: "olm.package", value: { packageName: name, version } }, ...properties],
    });
  }
  return documents;
}

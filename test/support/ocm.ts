// These helpers build, sign and publish OCM component versions, in a registry or a transport archive.
import { constants, sign as signBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { dump } from "js-yaml";
import { parseDescriptor } from "../../artifacts/formats/ocm/descriptor.ts";
import { componentDigest, hashName } from "../../artifacts/formats/ocm/digest.ts";
import { normalise } from "../../artifacts/formats/ocm/normalise.ts";
import { dataFolder } from "./environment.ts";
import { digestOf, OCI_INDEX, OCI_MANIFEST, pushBlob, pushManifest, tarOf } from "./registry.ts";

/** A resource needs only `name`; `imageReference` is short for an ociArtifact access. `labels` may be an object. */
export function descriptor({ name, version, resources = [], references = [], labels }) {
  return {
    meta: { schemaVersion: "v2" },
    component: {
      name,
      version,
      provider: "example.org",
      ...labelList(labels),
      repositoryContexts: [],
      resources: resources.map(({ imageReference, labels: own, ...resource }) => ({
        version,
        type: "ociImage",
        relation: "external",
        access: {
          type: "ociArtifact",
          imageReference: imageReference ?? `registry.example/${resource.name}:${version.replace("+", "_")}`,
        },
        ...labelList(own),
        ...resource,
      })),
      sources: [],
      componentReferences: references,
    },
  };
}

function labelList(labels) {
  if (!labels) return {};
  return {
    labels: Array.isArray(labels) ? labels : Object.entries(labels).map(([name, value]) => ({ name, value })),
  };
}

/** `digest` is true (SHA-256, v4alpha1), false, or the two algorithms to use. */
export function referenceTo(child, alias, { digest = true, labels, ...fields } = {}) {
  const parsed = parseDescriptor(child);
  return {
    name: alias,
    componentName: parsed.component.name,
    version: parsed.component.version,
    ...(digest && { digest: componentDigest(parsed, digest === true ? undefined : digest) }),
    ...labelList(labels),
    ...fields,
  };
}

/** Returns a copy with one more signature, in hex, or in PEM when `certificates` (leaf first) are given. */
export function sign(
  document,
  {
    name,
    privateKey,
    algorithm = "RSASSA-PSS",
    hashAlgorithm = "SHA-256",
    normalisationAlgorithm = "jsonNormalisation/v4alpha1",
    certificates,
    issuer,
  },
) {
  const parsed = parseDescriptor(document);
  const pss = algorithm === "RSASSA-PSS";
  const key = {
    key: privateKey,
    padding: pss ? constants.RSA_PKCS1_PSS_PADDING : constants.RSA_PKCS1_PADDING,
  };
  const bytes = signBytes(hashName(hashAlgorithm), normalise(parsed, normalisationAlgorithm), key);
  const body = `Signature Algorithm: ${algorithm}\n\n${bytes.toString("base64").replace(/.{1,64}/g, "$&\n")}`;
  const encoded = certificates
    ? {
        mediaType: "application/x-pem-file",
        value: `-----BEGIN SIGNATURE-----\n${body}-----END SIGNATURE-----\n${certificates.join("")}`,
      }
    : { mediaType: `application/vnd.ocm.signature.rsa${pss ? ".pss" : ""}`, value: bytes.toString("hex") };
  const signature = {
    name,
    digest: componentDigest(parsed, { hashAlgorithm, normalisationAlgorithm }),
    signature: { algorithm, ...encoded, ...(issuer && { issuer }) },
  };
  return { ...document, signatures: [...(document.signatures ?? []), signature] };
}

const yamlTar = (document) => tarOf({ "component-descriptor.yaml": dump(document) });
const current = "application/vnd.ocm.software";
const encodings = {
  json: [current, "json", JSON.stringify],
  index: [current, "json", JSON.stringify],
  yaml: [current, "yaml", dump],
  tar: [current, "yaml+tar", yamlTar],
  legacy: ["application/vnd.gardener.cloud.cnudie", "yaml+tar", yamlTar],
};
export const forms = Object.keys(encodings);

/** Writes one version through `putBlob(content, mediaType)` and `putManifest(manifest, tagged)`. */
async function store(document, form, { putBlob, putManifest }) {
  const [vendor, suffix, encode] = encodings[form];
  const layer = await putBlob(await encode(document), `${vendor}.component-descriptor.v2+${suffix}`);
  const configText = JSON.stringify({ componentDescriptorLayer: layer });
  const config = await putBlob(configText, `${vendor}.component.config.v1+json`);
  const manifest = await putManifest({ mediaType: OCI_MANIFEST, config, layers: [layer] }, form !== "index");
  if (form !== "index") return manifest;
  const embedded = await putManifest(
    { mediaType: OCI_MANIFEST, config: await putBlob("{}", "application/json"), layers: [] },
    false,
  );
  const manifests = [embedded, { ...manifest, annotations: { "software.ocm.descriptor": "true" } }];
  return putManifest({ mediaType: OCI_INDEX, manifests }, true);
}

function placeOf(document) {
  const { name, version } = document.component ?? document.metadata;
  return { repository: `component-descriptors/${name}`, tag: version.replace("+", ".build-") };
}

/** `form` is one of `forms`; `repository` and `tag` override the usual place. Returns the manifest's digest. */
export async function pushComponent(host, document, { subPath = "", form = "json", ...place } = {}) {
  const { repository, tag } = { ...placeOf(document), ...place };
  const path = posix.join(subPath, repository);
  const { digest } = await store(document, form, {
    putBlob: (content, mediaType) => pushBlob(host, path, content, mediaType),
    putManifest: (manifest, tagged) => pushManifest(host, tagged ? `${path}:${tag}` : path, manifest),
  });
  return digest;
}

/** Writes a transport archive in folder form. The same descriptors always give the same bytes. */
export async function writeArchive(folder, documents, { form = "json" } = {}) {
  mkdirSync(join(folder, "blobs"), { recursive: true });
  const putBlob = (content, mediaType) => {
    const digest = digestOf(content);
    writeFileSync(join(folder, "blobs", digest.replace(":", ".")), content);
    return { mediaType, digest, size: Buffer.byteLength(content) };
  };
  const putManifest = (manifest) =>
    putBlob(JSON.stringify({ schemaVersion: 2, ...manifest }), manifest.mediaType);
  const artifacts = [];
  for (const document of documents) {
    const { digest } = await store(document, form, { putBlob, putManifest });
    artifacts.push({ ...placeOf(document), digest });
  }
  writeFileSync(
    join(folder, "artifact-index.json"),
    `${JSON.stringify({ schemaVersion: 1, artifacts }, null, 2)}\n`,
  );
}

/** This helper needs the shared data, and returns the root's `{name, version}`. */
export async function pushGardenerGraph(host, options) {
  const folder = join(dataFolder, "ocm/descriptors/gardener");
  for (const file of readdirSync(folder)) {
    await pushComponent(host, JSON.parse(readFileSync(join(folder, file), "utf8")), options);
  }
  return { name: "example.com/kubernetes-root-example", version: "0.1499.0" };
}

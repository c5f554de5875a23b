// This worker thread pulls, parses, renders and compares bundles.

import { createHash } from "node:crypto";
import { join } from "node:path";
import { findRoundedIntegers } from "../../artifacts/formats/bundle/large-integers.ts";
import { type BundleContent, invalidBundle } from "../../artifacts/formats/bundle/model.ts";
import { parseBundle } from "../../artifacts/formats/bundle/parse.ts";
import { decodeRelease, encodeRelease } from "../../artifacts/formats/chart/helm-release.ts";
import type { PublicKey } from "../../artifacts/formats/oci/cosign.ts";
import { type ImageReference, parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { readBundleFolder, readEmbeddedBundle } from "../../artifacts/sources/bundle/files.ts";
import type { SourceAccess } from "../../artifacts/sources/oci/access.ts";
import { withClient } from "../../artifacts/sources/oci/client.ts";
import { pullImage, UnpackError } from "../../artifacts/sources/oci/image.ts";
import { verifyImage } from "../../artifacts/sources/oci/signatures.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import type { TaskContext } from "../../lib/threads/protocol.ts";
import { serveTasks } from "../../lib/threads/serve-tasks.ts";
import type { Manifest } from "../objectdeployment/manifest.ts";
import type { ClusterRequirements } from "./checks/apis.ts";
import type { CrdSchema } from "./checks/crd-schema.ts";
import { crdTasks } from "./checks/crd-tasks.ts";
import { findViolations } from "./checks/crd-violations.ts";
import { changesBetween, type Revisions } from "./plan/changes.ts";
import { permissionChanges } from "./plan/permissions.ts";
import { manifestsOf } from "./render/manifests.ts";
import { type RenderOptions, renderBundle } from "./render/render.ts";

/** Packed holds a BundleContent as JSON, with its digest. */
export interface Packed {
  bytes: Uint8Array;
  digest: string;
}

export interface Rendering {
  manifests: Manifest[];
  relatedImages: string[];
  unknownFields: string[];
  requirements: ClusterRequirements;
  /** Each warning names an object that is left out, or is not applied as it was shipped. */
  warnings: string[];
}

const maxImageBytes = 512 * 2 ** 20;

function pack(content: BundleContent): Packed {
  const bytes = Buffer.from(stringifySorted({ ...content, properties: content.properties ?? null }));
  return { bytes, digest: `sha256:${createHash("sha256").update(bytes).digest("hex")}` };
}

export const tasks = {
  /** Resolves the image to a digest. With `keys`, one of them must have signed what a tag resolves to. */
  async locate(
    { image, access, keys }: { image: string; access: SourceAccess; keys?: PublicKey[] },
    { signal }: TaskContext,
  ) {
    const reference = parseImageReference(image);
    if (reference.digest) return { reference: { ...reference, digest: reference.digest }, signer: undefined };
    return withClient(access, signal, async (client) => {
      const digest = await client.resolveDigest(reference, reference.tag ?? "latest");
      return {
        reference: { ...reference, digest },
        signer: keys && (await verifyImage(client, reference, digest, keys)),
      };
    });
  },

  async pull(
    {
      reference,
      access,
      folder,
    }: { reference: ImageReference & { digest: string }; access: SourceAccess; folder: string },
    { signal }: TaskContext,
  ): Promise<Packed> {
    const destination = join(folder, "files");
    await withClient(access, signal, (client) =>
      pullImage(client, reference, { destination, only: ["manifests", "metadata"], maxBytes: maxImageBytes }),
    ).catch((error: unknown) => {
      throw error instanceof UnpackError ? invalidBundle(error.message) : error;
    });
    return pack(await readBundleFolder(destination));
  },

  unembed: ({ packageName, objects }: { packageName: string; objects: string[] }): Packed =>
    pack(readEmbeddedBundle(packageName, objects)),

  render({ bytes, options }: { bytes: Uint8Array; options: RenderOptions }): Rendering {
    const bundle = parseBundle(JSON.parse(new TextDecoder().decode(bytes)) as BundleContent);
    const { relatedImages, unknownFields, minKubeVersion, nativeAPIs } = bundle;
    return {
      manifests: manifestsOf(renderBundle(bundle, options)),
      relatedImages,
      unknownFields,
      requirements: { minKubeVersion, nativeAPIs },
      warnings: [...bundle.warnings, ...findRoundedIntegers(bytes)],
    };
  },

  compare: (revisions: Revisions) => ({
    changes: changesBetween(revisions),
    permissions: permissionChanges(revisions.before, revisions.after),
  }),

  ...crdTasks,

  /** Lists why the cluster would refuse to apply a manifest under a CRD's schema. */
  findSchemaFaults: ({ schema, manifest }: { schema: CrdSchema; manifest: Manifest }): string[] =>
    findViolations(schema, manifest)
      .filter(({ keyword, message }) => keyword === "removed" || message.startsWith("would break"))
      .map(
        ({ keyword, path, message }) =>
          `${path} ${keyword === "removed" ? "is not in its CRD's schema" : message}`,
      ),

  encodeRelease,
  decodeRelease,
};

serveTasks(tasks);

// This file turns rendered objects into manifests that can be stored and applied.
import { gzipSync } from "node:zlib";
import { invalidBundle, type KubernetesObject } from "../../../artifacts/formats/bundle/model.ts";
import { messageOf } from "../../../lib/errors/message.ts";
import { checkNesting } from "../../generic/writes/request-body.ts";
import { type Manifest, parseManifest } from "../../objectdeployment/manifest.ts";

/** A Secret is filled up to this size. A larger manifest is gzipped. */
export const maxSecretBytes = 900 * 1024;
/** A cluster takes no larger request than this. */
const maxObjectBytes = 3 * 2 ** 20;
const maxTotalBytes = 64 * 2 ** 20;

/** Throws an InvalidBundle error. */
export function manifestsOf(objects: KubernetesObject[]): Manifest[] {
  let totalBytes = 0;
  return objects.map((object) => {
    try {
      checkNesting(object);
      const manifest = parseManifest(object);
      const json = Buffer.from(JSON.stringify(manifest));
      if (
        json.length > maxObjectBytes ||
        (json.length > maxSecretBytes && gzipSync(json).length > maxSecretBytes)
      )
        throw new Error(
          `it is over ${maxObjectBytes / 2 ** 20} MiB, or ${maxSecretBytes / 1024} KiB when gzipped`,
        );
      totalBytes += json.length;
      if (totalBytes > maxTotalBytes)
        throw new Error(`with it, the objects are over ${maxTotalBytes / 2 ** 20} MiB in all`);
      return manifest;
    } catch (error) {
      throw invalidBundle(`the ${object.kind} ${JSON.stringify(object.metadata.name)}: ${messageOf(error)}`);
    }
  });
}

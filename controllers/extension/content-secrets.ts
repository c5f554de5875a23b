// Rendered manifests are packed into immutable Secrets, so that whoever may read the log cannot read them.
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { ClusterError, type HostCluster, metadataOnly } from "../../cluster/client.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";
import { toAnnotations } from "../../registry/extension/annotations.ts";
import { secretsPath } from "../../registry/extension/history/helm-releases.ts";
import { groupNameOf, ownedBy, ownerLabels } from "../../registry/extension/labels.ts";
import type { RenderedBundle } from "../../registry/extension/plan/planner.ts";
import { maxSecretBytes } from "../../registry/extension/render/manifests.ts";
import { objectsIn } from "../../registry/extension/render/phases.ts";
import type { Manifest } from "../../registry/objectdeployment/manifest.ts";

const secretType = "chandler.dev/object-data";

interface Entry {
  manifest: Manifest;
  key: string;
  bytes: Buffer;
}

/** Creates the Secrets that are missing, and returns where each manifest is stored. */
export async function storeManifests(
  host: HostCluster,
  extension: string,
  { bundle, phases }: RenderedBundle,
): Promise<Map<Manifest, { name: string; key: string }>> {
  const places = new Map<Manifest, { name: string; key: string }>();
  for (const entries of await pack(objectsIn(phases))) {
    const hash = createHash("sha256").update(entries.map(({ key }) => key).join());
    const name = `${groupNameOf(extension)}-${hash.digest("hex").slice(0, 16)}`;
    for (const { manifest, key } of entries) places.set(manifest, { name, key });
    if (await host.client.find(`${secretsPath(host)}/${name}`, metadataOnly.object)) continue;
    const body = {
      metadata: { name, labels: ownerLabels(extension), annotations: toAnnotations(bundle) },
      type: secretType,
      immutable: true,
      data: Object.fromEntries(entries.map(({ key, bytes }) => [key, bytes.toString("base64")])),
    };
    await host.client
      .request("POST", secretsPath(host), { body, accept: metadataOnly.object })
      .catch((error: unknown) => {
        if (!ClusterError.is(error, 409)) throw error;
      });
  }
  return places;
}

async function pack(manifests: Manifest[]): Promise<Entry[][]> {
  const secrets: Entry[][] = [];
  let room = 0;
  for (const manifest of manifests) {
    const json = Buffer.from(stringifySorted(cloneJson(manifest)));
    const bytes = json.length > maxSecretBytes ? await promisify(gzip)(json) : json;
    if (bytes.length > room) {
      secrets.push([]);
      room = maxSecretBytes;
    }
    room -= bytes.length;
    secrets.at(-1)?.push({ manifest, bytes, key: createHash("sha256").update(bytes).digest("base64url") });
  }
  return secrets;
}

export async function deleteManifests(host: HostCluster, extension: string): Promise<void> {
  const ofType = `fieldSelector=${encodeURIComponent(`type=${secretType}`)}`;
  await host.client.request("DELETE", `${secretsPath(host)}?${ownedBy(extension)}&${ofType}`);
}

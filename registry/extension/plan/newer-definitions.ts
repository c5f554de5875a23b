// A rollback leaves CRDs as they are: objects may already use what the newer ones added.
import { type ClusterClient, listMetadata } from "../../../cluster/client.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { isJsonObject } from "../../../lib/json/object.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import { isDefinition, type Manifest, parseManifest, referenceOf } from "../../objectdeployment/manifest.ts";
import { isHeld, ownershipKeys } from "../../objectdeployment/ownership.ts";
import { type BundleRecord, readBundleRecord } from "../annotations.ts";
import { hasConverter } from "../checks/crd-safety.ts";
import { definitionsPath } from "../history/recovery.ts";
import { ownedBy } from "../labels.ts";

/** Reads the extension's CRDs that came from a newer bundle than `bundle`, in a form that can be applied again. */
export async function newerDefinitions(
  client: ClusterClient,
  extension: string,
  bundle: BundleRecord,
  isAdopting: boolean,
): Promise<Manifest[]> {
  const newer = (await listMetadata(client, `${definitionsPath}?${ownedBy(extension)}`)).filter((live) => {
    const origin = readBundleRecord(live.metadata.annotations);
    const isOurs = origin?.packageName === bundle.packageName && (isAdopting || isHeld(live));
    return isOurs && !live.metadata.deletionTimestamp && compareBundleVersions(origin, bundle) > 0;
  });
  return inParallel(newer, async ({ metadata: { name } }) => {
    const { apiVersion, kind, metadata, spec } = await client.request<Manifest>(
      "GET",
      `${definitionsPath}/${name}`,
    );
    const [labels, annotations] = [metadata.labels, metadata.annotations].map((map = {}) =>
      Object.fromEntries(
        Object.entries(map).filter(
          ([key]) => !ownershipKeys.includes(key) && !key.startsWith("kubectl.kubernetes.io/"),
        ),
      ),
    );
    // The caBundle belongs to whoever rotates the certificate.
    const clientConfig = valueAt(spec, "conversion.webhook.clientConfig");
    if (isJsonObject(clientConfig)) delete clientConfig.caBundle;
    return parseManifest({ apiVersion, kind, metadata: { name, labels, annotations }, spec });
  });
}

/** Reports whether the older bundle's `manifests` do not serve the CRD's webhook, which would stall garbage collection. */
export function losesConverter(crd: Manifest, manifests: Manifest[]): boolean {
  const own = manifests.find(
    (other) => isDefinition(referenceOf(other)) && other.metadata.name === crd.metadata.name,
  );
  const serviceOf = (one?: Manifest): unknown =>
    valueAt(one, "spec.conversion.webhook.clientConfig.service.name");
  return hasConverter(crd) && serviceOf(own) !== serviceOf(crd);
}

export const withoutConverter = (crd: Manifest): Manifest => ({
  ...crd,
  spec: { ...(crd.spec as object), conversion: { strategy: "None" } },
});

import { buffer } from "node:stream/consumers";
import { chartLayerType, maxChartBytes } from "../../formats/chart/package.ts";
import type { RepositoryName } from "../../formats/oci/reference.ts";
import { tarEntries } from "../archive/tar.ts";
import type { OciClient } from "../oci/client.ts";

/** Returns the values.yaml of a chart in a registry, or undefined if the artifact has none. */
export async function pullValues(
  client: OciClient,
  name: RepositoryName,
  tag: string,
): Promise<string | undefined> {
  const { manifest } = await client.manifest(name, tag);
  const layer = manifest.layers?.find(({ mediaType }) => mediaType === chartLayerType);
  if (!layer) return undefined;
  let values: string | undefined;
  for await (const { path, body } of tarEntries(await client.blobStream(name, layer), maxChartBytes))
    if (/^[^/]+\/values\.yaml$/.test(path)) values = (await buffer(body)).toString();
  return values;
}

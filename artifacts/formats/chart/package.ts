// This file packages a Helm chart as an OCI artifact. The same chart always gives the same bytes.
import { buffer } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import tar from "tar-stream";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { type Artifact, buildArtifact } from "../oci/artifact.ts";
import { stringifyYaml } from "./yaml-text.ts";

export const chartLayerType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const chartConfigType = "application/vnd.cncf.helm.config.v1+json";
const maxStoredBlockBytes = 0xffff;
const maxFileMebibytes = 5;
export const maxChartBytes = 3 * maxFileMebibytes * 2 ** 20;

export interface ChartMetadata {
  name: string;
  version: string;
  description?: string;
  appVersion?: string;
}

/** ChartFiles maps each path but Chart.yaml to its text. */
export type ChartFiles = Record<string, string>;

/** Helm refuses a chart that has a larger file. */
export function checkFileSize(bytes: number): void {
  if (bytes > maxFileMebibytes * 2 ** 20)
    throw new Error(
      `a file of the chart would pass Helm's limit of ${maxFileMebibytes} MiB; use smaller values`,
    );
}

export async function packageChart(chart: ChartMetadata, files: ChartFiles): Promise<Artifact> {
  const metadata = { apiVersion: "v2", type: "application", ...chart };
  const pack = tar.pack();
  for (const [path, text] of Object.entries({ "Chart.yaml": stringifyYaml(metadata), ...files })) {
    checkFileSize(Buffer.byteLength(text));
    pack.entry({ name: `${chart.name}/${path}`, mode: 0o644, mtime: new Date(0) }, text);
  }
  pack.finalize();
  const config = stringifySorted(JSON.parse(JSON.stringify(metadata)));
  return buildArtifact({ mediaType: chartConfigType, bytes: Buffer.from(config) }, [
    { mediaType: chartLayerType, bytes: storedGzip(await buffer(pack)) },
  ]);
}

/** Writes gzip without compression, because zlib's output differs between its builds. */
function storedGzip(bytes: Buffer): Buffer {
  const parts: Buffer[] = [Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff])];
  for (let start = 0; start < bytes.length; start += maxStoredBlockBytes) {
    const block = bytes.subarray(start, start + maxStoredBlockBytes);
    const header = Buffer.alloc(5);
    header.writeUInt8(start + block.length === bytes.length ? 1 : 0, 0);
    header.writeUInt16LE(block.length, 1);
    header.writeUInt16LE(block.length ^ 0xffff, 3);
    parts.push(header, block);
  }
  const trailer = Buffer.alloc(8);
  trailer.writeUInt32LE(crc32(bytes), 0);
  trailer.writeUInt32LE(bytes.length, 4);
  return Buffer.concat([...parts, trailer]);
}

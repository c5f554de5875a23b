// Helm keeps each revision of a release in a Secret, in this format.
import { gunzipSync, gzipSync } from "node:zlib";
import { parseYamlDocuments } from "../yaml/parse.ts";
import { stringifyYaml } from "./yaml-text.ts";

export type ReleaseStatus = "pending-install" | "pending-upgrade" | "deployed" | "failed" | "superseded";

export interface HelmRelease {
  name: string;
  namespace: string;
  version: number;
  info: { status: ReleaseStatus; description: string; first_deployed: string; last_deployed: string };
  chart: { metadata: { apiVersion: "v2"; name: string; version: string; appVersion: string } };
  objects: object[];
}

const maxInflatedBytes = 256 * 2 ** 20;

/** Returns the value of `data.release` in the Secret. Helm and Kubernetes each add one layer of base64. */
export function encodeRelease({ objects, ...release }: HelmRelease | Pick<HelmRelease, "objects">): string {
  const manifest = objects.map((object) => `---\n${stringifyYaml(object)}`).join("");
  const zipped = gzipSync(JSON.stringify({ ...release, manifest }));
  return Buffer.from(zipped.toString("base64")).toString("base64");
}

export function decodeRelease(data: string): HelmRelease {
  const zipped = Buffer.from(Buffer.from(data, "base64").toString(), "base64");
  const json = gunzipSync(zipped, { maxOutputLength: maxInflatedBytes }).toString();
  const { manifest, ...release } = JSON.parse(json) as Omit<HelmRelease, "objects"> & { manifest: string };
  return { ...release, objects: parseYamlDocuments(manifest) as object[] };
}

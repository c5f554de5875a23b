// One revision of a Helm release, as Helm keeps it in a Secret.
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

/** The value of the Secret's key `release`, as it stands in `data`. */
export function encodeRelease({ objects, ...release }: HelmRelease | Pick<HelmRelease, "objects">): string {
  const manifest = objects.map((object) => `---\n${stringifyYaml(object)}`).join("");
  return Buffer.from(gzipSync(JSON.stringify({ ...release, manifest })).toString("base64")).toString(
    "base64",
  );
}

export function decodeRelease(data: string): HelmRelease {
  const zipped = Buffer.from(Buffer.from(data, "base64").toString(), "base64");
  const json = gunzipSync(zipped, { maxOutputLength: maxInflatedBytes }).toString();
  const { manifest, ...release } = JSON.parse(json) as Omit<HelmRelease, "objects"> & { manifest: string };
  return { ...release, objects: parseYamlDocuments(manifest) as object[] };
}

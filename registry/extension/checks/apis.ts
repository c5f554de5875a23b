// This file compares the APIs and the Kubernetes version that a bundle needs with those that the cluster has.
import type { ClusterClient } from "../../../cluster/client.ts";
import { groupOf, type ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { compareVersions, parseLooseVersion, type Version } from "../../../lib/versions/version.ts";
import { isApiVersion, isDefinition, type Manifest, referenceOf } from "../../objectdeployment/manifest.ts";
import type { Definition } from "./crd-safety.ts";

export interface Api {
  apiVersion: string;
  kind: string;
}

/** A ClusterServiceVersion states these requirements on the cluster. */
export interface ClusterRequirements {
  minKubeVersion: string;
  nativeAPIs: { group: string; version: string; kind: string }[];
}

export const describeApi = ({ apiVersion, kind }: Api): string => `${kind} in ${apiVersion}`;

export const withoutArriving = (apis: Api[], arriving: string[] = []): Api[] =>
  apis.filter((api) => !arriving.includes(`the API ${describeApi(api)}`));

export function findShippedDefinition(
  manifests: Manifest[],
  { apiVersion, kind }: Api,
): Definition | undefined {
  const definitions = manifests.filter((manifest) => isDefinition(referenceOf(manifest))) as Definition[];
  return definitions.find(({ spec }) => spec?.group === groupOf(apiVersion) && spec.names?.kind === kind);
}

/** Returns each API once that the cluster will not serve after the CRDs among `manifests` are applied. */
export async function findMissingApis(
  mapper: ResourceMapper,
  apis: Api[],
  manifests: Manifest[] = [],
): Promise<Api[]> {
  const distinct = new Map(
    apis.map(({ apiVersion, kind }) => [describeApi({ apiVersion, kind }), { apiVersion, kind }]),
  );
  const missing = await inParallel([...distinct.values()], async (api) => {
    const shipped = findShippedDefinition(manifests, api)?.spec;
    const isServed = shipped
      ? shipped.versions?.some(({ name, served }) => served && `${shipped.group}/${name}` === api.apiVersion)
      : isApiVersion(api.apiVersion) && (await mapper.locate({ ...api, name: "" }));
    return isServed ? [] : [api];
  });
  return missing.flat();
}

/** Distributions put their own suffixes on the version, such as `-gke.100`, which are not pre-releases. */
const parseKubeVersion = (text: string): Version | undefined =>
  parseLooseVersion(text.trim().replace(/[-+].*/, ""));

/** Returns a sentence for each requirement that the cluster fails, and a warning for one that cannot be read. */
export async function findUnmetRequirements(
  {
    client,
    mapper,
    manifests,
    arrivingApis,
  }: { client: ClusterClient; mapper: ResourceMapper; manifests: Manifest[]; arrivingApis?: string[] },
  { minKubeVersion, nativeAPIs }: ClusterRequirements,
): Promise<{ unmet: string[]; warnings: string[] }> {
  const apis = nativeAPIs.map(({ group, version, kind }) => ({
    apiVersion: group ? `${group}/${version}` : version,
    kind,
  }));
  const missing = await findMissingApis(mapper, withoutArriving(apis, arrivingApis), manifests);
  const unmet = missing.map((api) => `${describeApi(api)} (nativeAPIs), which the cluster does not serve`);
  if (!minKubeVersion) return { unmet, warnings: [] };
  const { gitVersion } = await client.request<{ gitVersion: string }>("GET", "/version");
  const [needed, actual] = [minKubeVersion, gitVersion].map(parseKubeVersion);
  if (!needed || !actual) {
    const warning = `minKubeVersion ${JSON.stringify(minKubeVersion)} cannot be compared with ${gitVersion}, and is ignored`;
    return { unmet, warnings: [warning] };
  }
  if (compareVersions(actual, needed) < 0)
    unmet.unshift(
      `Kubernetes ${minKubeVersion} or later (minKubeVersion), and the cluster runs ${gitVersion}`,
    );
  return { unmet, warnings: [] };
}

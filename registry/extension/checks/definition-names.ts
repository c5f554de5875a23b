// A CRD whose names are taken in its group passes a dry run, but is never established.
import { type ClusterClient, listMetadata } from "../../../cluster/client.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import type { Problem } from "../../../lib/errors/reason-error.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { isDefinition, type Manifest, referenceOf } from "../../objectdeployment/manifest.ts";
import { definitionsPath } from "../history/recovery.ts";
import { toBlockers } from "./blockers.ts";
import type { LiveCrds } from "./dry-run.ts";

/** Kinds and resource names clash only among themselves, and a CRD's defaults count too. */
function listNames(crd: Manifest): string[] {
  const read = (key: string): unknown => valueAt(crd, `spec.names.${key}`);
  const kind = String(read("kind"));
  const resources = [
    read("plural"),
    read("singular") || kind.toLowerCase(),
    read("shortNames") ?? [],
  ].flat() as string[];
  const kinds = [kind, read("listKind") || `${kind}List`] as string[];
  return [...resources.map((name) => `the name ${name}`), ...kinds.map((name) => `the kind ${name}`)];
}

const groupIn = (crdName: string): string => crdName.slice(crdName.indexOf(".") + 1);

export async function checkDefinitionNames(
  client: ClusterClient,
  manifests: Manifest[],
  liveCrds: LiveCrds,
): Promise<Problem[]> {
  const shipped = manifests.filter((manifest) => isDefinition(referenceOf(manifest)));
  // A CRD that exists stays established whatever becomes of its names.
  const added = shipped.filter((crd) => !liveCrds.has(crd));
  if (added.length === 0) return [];
  const live = (await listMetadata(client, definitionsPath)).map(({ metadata }) => metadata.name);
  const groups = added.map(({ metadata }) => groupIn(metadata.name));
  const foreign = await inParallel(
    live.filter(
      (name) => groups.includes(groupIn(name)) && !shipped.some(({ metadata }) => metadata.name === name),
    ),
    (name) => client.find<Manifest>(`${definitionsPath}/${name}`),
  );
  const holders = new Map<string, string>();
  const problems: string[] = [];
  const existing = [...foreign.flatMap((crd) => crd ?? []), ...liveCrds.keys()];
  for (const crd of [...existing, ...added]) {
    const { name } = crd.metadata;
    for (const claim of listNames(crd).map((one) => `${one} in ${groupIn(name)}`)) {
      const holder = holders.get(claim) ?? name;
      holders.set(claim, holder);
      if (holder !== name && added.includes(crd))
        problems.push(`the CRD ${name} needs ${claim}, which the CRD ${holder} has`);
    }
  }
  return toBlockers("ObjectRefused", problems);
}

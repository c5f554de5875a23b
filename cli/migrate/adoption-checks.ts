// These checks confirm that Chandler would install just what OLM did, and take nothing else.
import { type ClusterClient, ClusterError } from "../../cluster/client.ts";
import { groupOf, ResourceMapper } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { valueAt } from "../../lib/json/path.ts";
import { certificateAnnotations, extensionOf } from "../../registry/extension/labels.ts";
import type { PlanStatus } from "../../registry/extension/plan/plan-fields.ts";
import type { CertificateProvider } from "../../registry/extension/render/target.ts";
import { describe, type Manifest, referenceOf } from "../../registry/objectdeployment/manifest.ts";
import type { Dependent } from "./dependents.ts";
import type { Installation, InstalledBundle } from "./olm-state.ts";

export interface Findings {
  /** Each problem stops the migration. */
  problems: string[];
  warnings: string[];
}

export async function checkAdoption(
  client: ClusterClient,
  from: Installation,
  installed: InstalledBundle,
  { bundle, phases = [], blockers = [] }: PlanStatus,
): Promise<Findings> {
  const findings: Findings = { problems: blockers.map(({ message }) => message), warnings: [] };
  const { problems, warnings } = findings;
  if (!bundle || phases.length === 0) return findings;
  if (bundle.name !== installed.name) {
    problems.push(
      `version ${installed.version} now means ${bundle.name}, not the installed ${installed.name}; let OLM upgrade to it first`,
    );
    return findings;
  }
  if (installed.image && bundle.image && installed.image !== bundle.image)
    warnings.push(`OLM installed it from ${installed.image}, and the catalog now names ${bundle.image}`);

  const manifests = phases.flatMap(({ objects }) => objects as Manifest[]);
  const [theirs, ours] = [detectProvider(from.dependents), detectProvider(manifests)];
  if (theirs && ours !== theirs) {
    problems.push(
      `its webhook certificates come from ${theirs}; run Chandler with --webhook-certs ${theirs}`,
    );
    return findings;
  }

  const mapper = new ResourceMapper(client);
  await inParallel(manifests, async (manifest) => {
    const location = await mapper.locate(referenceOf(manifest));
    const live = location && (await client.find<Manifest>(location.path));
    const title = describe(referenceOf(live ?? manifest));
    if (!live) warnings.push(`${title} does not exist, and will be created`);
    else if (!belongsTo(from, live))
      problems.push(`${title} is not OLM's for this extension, and would be overwritten`);
    else if (await wouldRestart(client, location.path, manifest, live))
      warnings.push(`the pod template of ${title} differs from the bundle's, so its pods will be replaced`);
  });
  return { problems: problems.sort(), warnings: warnings.sort() };
}

function belongsTo({ name, dependents }: Installation, live: Manifest): boolean {
  return dependents.some(({ metadata }) => metadata.uid === live.metadata.uid) || extensionOf(live) === name;
}

/** Two providers would overwrite each other's certificates and CA bundles. */
function detectProvider(objects: (Manifest | Dependent)[]): CertificateProvider | undefined {
  if (
    objects.some(({ apiVersion, kind }) => `${kind}.${groupOf(apiVersion)}` === "Certificate.cert-manager.io")
  )
    return "cert-manager";
  if (objects.some(({ metadata }) => metadata.labels?.[certificateAnnotations.label])) return "chandler";
  const isOpenShift = objects.some(
    ({ metadata }) => metadata.annotations?.["service.beta.openshift.io/inject-cabundle"],
  );
  return isOpenShift ? "openshift" : undefined;
}

async function wouldRestart(
  client: ClusterClient,
  path: string,
  manifest: Manifest,
  live: Manifest,
): Promise<boolean> {
  if (manifest.kind !== "Deployment") return false;
  const result = await client.apply<Manifest>(path, manifest, true).catch((error: unknown) => {
    throw ClusterError.is(error, 422)
      ? new Error(`the cluster would refuse it: ${(error as Error).message}`)
      : error;
  });
  return !jsonEqual(valueAt(result, "spec.template"), valueAt(live, "spec.template"));
}

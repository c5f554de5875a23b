// These checks confirm that Chandler would install just what OLM did, and take nothing else.
import type { ClusterClient } from "../../cluster/client.ts";
import { groupOf, ResourceMapper } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { retry } from "../../lib/async/retry.ts";
import { valueAt } from "../../lib/json/path.ts";
import { certificateAnnotations } from "../../registry/extension/labels.ts";
import type { PlanStatus } from "../../registry/extension/plan/plan-fields.ts";
import type { CertificateProvider } from "../../registry/extension/render/target.ts";
import { dryRunApply } from "../../registry/objectdeployment/apply/apply.ts";
import { onConflict } from "../../registry/objectdeployment/dry-run.ts";
import { describe, type Manifest, referenceOf } from "../../registry/objectdeployment/manifest.ts";
import type { Dependent } from "./dependents.ts";
import type { Findings, Installation, InstalledBundle, PlannedObject } from "./olm.ts";

export async function checkAdoption(
  client: ClusterClient,
  from: Installation,
  installed: InstalledBundle,
  { bundle, phases = [], blockers = [] }: PlanStatus,
): Promise<Findings & { objects: PlannedObject[] }> {
  const findings = {
    problems: blockers.map(({ message }) => message),
    warnings: [] as string[],
    objects: [],
  };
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
  if (from.certificates && detectProvider(manifests) !== from.certificates) {
    problems.push(
      `no other provider can continue its webhook certificates; run Chandler with --webhook-certs ${from.certificates}`,
    );
    return findings;
  }

  const mapper = new ResourceMapper(client);
  const objects = await inParallel(manifests, async (manifest): Promise<PlannedObject> => {
    const location = await mapper.locate(referenceOf(manifest));
    const object = { manifest, location, live: location && (await client.find<Manifest>(location.path)) };
    await from.checkObject(object, findings);
    return object;
  });
  return { problems: problems.sort(), warnings: warnings.sort(), objects };
}

export const describePlanned = ({ manifest, live }: PlannedObject): string =>
  describe(referenceOf(live ?? manifest));

/** Two providers would overwrite each other's certificates and CA bundles. */
export function detectProvider(objects: (Manifest | Dependent)[]): CertificateProvider | undefined {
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

/** Returns a deployment's pod template as it is, and as the rollout would leave it. */
export async function previewTemplate(
  client: ClusterClient,
  { manifest, location, live }: PlannedObject,
): Promise<[unknown, unknown]> {
  if (manifest.kind !== "Deployment" || !location || !live) return [undefined, undefined];
  const answer = await retry(onConflict, async () => {
    // A running Deployment's status changes at any time, and a dry run at an older version would conflict.
    const { resourceVersion } = ((await client.find<Manifest>(location.path)) ?? live).metadata;
    return dryRunApply({
      client,
      location,
      manifest,
      live: { ...live, metadata: { ...live.metadata, resourceVersion } },
    });
  });
  if (answer.outcome !== "Accepted") throw new Error(`the cluster would refuse it: ${answer.message}`);
  return [valueAt(live, "spec.template"), valueAt(answer.result, "spec.template")];
}

// OLM v0 and Chandler make the same operator in slightly different ways. These functions bridge the differences.
import type { ClusterClient } from "../../../cluster/client.ts";
import { groupOf } from "../../../cluster/resource-mapper.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import type { ExtensionSpec } from "../../../registry/extension/extension-spec.ts";
import { certificateAnnotations, extensionOf, ownerLabels } from "../../../registry/extension/labels.ts";
import {
  digestTemplates,
  keptTemplateAnnotation,
} from "../../../registry/objectdeployment/apply/kept-template.ts";
import { isSecret, type Manifest, type Typed } from "../../../registry/objectdeployment/manifest.ts";
import { isHeld } from "../../../registry/objectdeployment/ownership.ts";
import { describePlanned, previewTemplate } from "../adoption-checks.ts";
import type { Dependent } from "../dependents.ts";
import { patch } from "../disown.ts";
import type { Findings, PlannedObject } from "../olm.ts";

type WebhookConfigurations = NonNullable<NonNullable<ExtensionSpec["install"]>["webhookConfigurations"]>;

export const isRbac = ({ apiVersion }: Typed): boolean => groupOf(apiVersion) === "rbac.authorization.k8s.io";

/** Returns the name of the webhook, if the object is a configuration that OLM made for one. */
export const webhookOf = ({ kind, metadata }: Dependent): string | undefined =>
  kind.endsWith("WebhookConfiguration")
    ? metadata.labels?.["olm.webhook-description-generate-name"]
    : undefined;

/** Under any other name than OLM's random one, a webhook would be called twice for a while, or not at all. */
export function nameWebhookConfigurations(dependents: Dependent[]): WebhookConfigurations {
  const named = dependents.filter(webhookOf).map((one) => ({
    kind: one.kind as WebhookConfigurations[number]["kind"],
    webhook: webhookOf(one) as string,
    name: one.name,
  }));
  return [...new Map(named.map((one) => [`${one.kind} ${one.webhook}`, one])).values()];
}

/** OLM v0 overwrites whatever has the name of a bundle's object, so such an object is the operator's. */
export async function checkObject(
  client: ClusterClient,
  extension: string,
  object: PlannedObject,
  { problems, warnings }: Findings,
): Promise<void> {
  const [{ manifest, live }, title] = [object, describePlanned(object)];
  if (!live) {
    // Chandler names the roles and bindings of a CSV differently.
    if (!isRbac(manifest)) warnings.push(`${title} does not exist, and will be created`);
  } else if (isHeld(live) && extensionOf(live) !== extension)
    problems.push(`${title} is Chandler's for ${extensionOf(live) ?? "an object deployment"} already`);
  else if (manifest.kind === "Deployment") {
    const annotations = { ...live.metadata.annotations, ...keepTemplate(manifest, live) };
    const prepared = { ...object, live: { ...live, metadata: { ...live.metadata, annotations } } };
    if (!jsonEqual(...(await previewTemplate(client, prepared))))
      warnings.push(`the pod template of ${title} cannot be applied as it is, so its pods will be replaced`);
    else if (new Set((await previewTemplate(client, object)).map(toComparable)).size > 1)
      warnings.push(
        `the pod template of ${title} differs from the bundle's, and stays until its next change`,
      );
  }
}

/** Leaves out the differences that every operator has: annotations, and the order of lists. */
function toComparable(template: unknown): string {
  const sortLists = (_: string, value: unknown): unknown =>
    Array.isArray(value) ? value.map(stringifySorted).sort() : value;
  return stringifySorted(JSON.parse(JSON.stringify(valueAt(template, "spec")), sortLists));
}

const keepTemplate = (manifest: Manifest, live: Manifest): Record<string, string> => ({
  [keptTemplateAnnotation]: digestTemplates(manifest, live),
});

export async function prepareObjects(
  client: ClusterClient,
  extension: string,
  objects: PlannedObject[],
): Promise<void> {
  const authorities = new Map(
    objects
      .filter(({ manifest }) => isSecret(manifest))
      .map(({ manifest: { metadata }, live }) => [
        `${metadata.namespace}/${metadata.name}`,
        valueAt(live, "data.olmCAKey"),
      ]),
  );
  await inParallel(objects, async ({ manifest, location, live }) => {
    const change = live && findChange(extension, manifest, live, authorities);
    if (location && change) await patch(client, location.path, change);
  });
}

function findChange(
  extension: string,
  manifest: Manifest,
  live: Manifest,
  authorities: Map<string, unknown>,
): object | undefined {
  if (manifest.kind === "Deployment") return { metadata: { annotations: keepTemplate(manifest, live) } };
  const { label, injectFrom } = certificateAnnotations;
  if (!manifest.metadata.labels?.[label]) return undefined;
  if (isSecret(manifest)) {
    // With its CA where Chandler looks for it, OLM's certificate stays in use until it is due.
    const { olmCAKey, ...others } = (live.data ?? {}) as Record<string, string>;
    return olmCAKey && !others["ca.crt"] ? { data: { "ca.crt": olmCAKey } } : undefined;
  }
  // A certificate that is due is renewed early in the rollout, so its callers must be known by then.
  const secret = manifest.metadata.annotations?.[injectFrom] ?? "";
  const metadata = {
    labels: { ...ownerLabels(extension), [label]: "true" },
    annotations: { [injectFrom]: secret },
  };
  // OLM sometimes writes a bundle's own conversion settings over those that it made, which loses the CA.
  const converter = valueAt(live, "spec.conversion.webhook.clientConfig");
  const clientConfig = { caBundle: authorities.get(secret) };
  return converter && !valueAt(converter, "caBundle")
    ? { metadata, spec: { conversion: { webhook: { clientConfig } } } }
    : { metadata };
}

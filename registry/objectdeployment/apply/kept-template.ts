// Another installer writes the same pods in another order, or with annotations of its own. Adopting them must not restart them.
import { createHash } from "node:crypto";
import { valueAt } from "../../../lib/json/path.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import type { Manifest } from "../manifest.ts";

/** This annotation of a live workload declares its pod template equal to that of a manifest, by a digest of both. */
export const keptTemplateAnnotation = "chandler.dev/keep-pod-template";

const templateOf = (workload: Manifest): unknown => valueAt(workload, "spec.template");

export function digestTemplates(manifest: Manifest, live: Manifest): string {
  return createHash("sha256")
    .update(stringifySorted([manifest, live].map(templateOf)))
    .digest("hex");
}

/**
 * Puts the live pod template into the manifest, until either template changes. Applying it makes its fields
 * Chandler's, so the first change also removes those that only the other installer set, and the annotation.
 */
export function withKeptTemplate(manifest: Manifest, live: Manifest | undefined): Manifest {
  const digest = live?.metadata.annotations?.[keptTemplateAnnotation];
  if (!live || !digest || digest !== digestTemplates(manifest, live)) return manifest;
  const annotations = { ...manifest.metadata.annotations, [keptTemplateAnnotation]: digest };
  return {
    ...manifest,
    metadata: { ...manifest.metadata, annotations },
    spec: { ...(manifest.spec as object), template: templateOf(live) },
  };
}

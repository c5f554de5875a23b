import { forbiddenValue, invalidValue, problemCauses, requiredValue, tooLong } from "../causes.ts";
import type { Cause } from "../errors.ts";
import { dnsLabelProblem, dnsSubdomainProblem, labelValueProblem, qualifiedNameProblem } from "../names.ts";
import type { ObjectMeta, OwnerReference } from "../object-meta.ts";

export const maxAnnotationBytes = 256 * 1024;

/** A deletion asks the garbage collector for help through these finalizers. */
export const orphanFinalizer = "orphan";
export const foregroundFinalizer = "foregroundDeletion";

export function annotationBytes(annotations: Record<string, string>): number {
  return Object.entries(annotations).reduce((sum, [key, value]) => sum + Buffer.byteLength(key + value), 0);
}

export function metadataCauses(metadata: ObjectMeta, old?: ObjectMeta): Cause[] {
  const { name, generateName, namespace, labels = {}, annotations = {}, finalizers = [] } = metadata;
  const causes = [
    ...problemCauses("metadata.generateName", generateName, (prefix) =>
      dnsSubdomainProblem(prefix.replace(/(?<=.)-$/, "a")),
    ),
    ...(name
      ? problemCauses("metadata.name", name, dnsSubdomainProblem)
      : [requiredValue("metadata.name", "name or generateName is required")]),
    ...problemCauses("metadata.namespace", namespace, dnsLabelProblem),
    ...Object.keys(labels).flatMap((key) => problemCauses("metadata.labels", key, qualifiedNameProblem)),
    ...Object.values(labels).flatMap((value) => problemCauses("metadata.labels", value, labelValueProblem)),
    ...Object.keys(annotations).flatMap((key) =>
      problemCauses("metadata.annotations", key, (text) => qualifiedNameProblem(text.toLowerCase())),
    ),
    ...ownerCauses(metadata.ownerReferences ?? []),
    ...finalizers.flatMap((finalizer) =>
      problemCauses("metadata.finalizers", finalizer, qualifiedNameProblem),
    ),
    ...(old ? updateCauses(metadata, old) : []),
  ];
  if (annotationBytes(annotations) > maxAnnotationBytes)
    causes.push(tooLong("metadata.annotations", maxAnnotationBytes));
  if (finalizers.includes(orphanFinalizer) && finalizers.includes(foregroundFinalizer)) {
    const why = `finalizer ${orphanFinalizer} and ${foregroundFinalizer} cannot be both set`;
    causes.push(invalidValue("metadata.finalizers", finalizers, why));
  }
  return causes;
}

export function finalizerWarnings({ finalizers = [] }: ObjectMeta, old?: ObjectMeta): string[] {
  const accepted = new Set([orphanFinalizer, foregroundFinalizer, "kubernetes", ...(old?.finalizers ?? [])]);
  return finalizers
    .filter((name) => !name.includes("/") && !accepted.has(name))
    .map(
      (name) => `metadata.finalizers: "${name}": put a domain before it, so that it clashes with no other`,
    );
}

/** Tells whether a deletion may need this update: that of the object itself, or that of an owner which orphans it. */
export function servesDeletion(metadata: ObjectMeta, old: ObjectMeta): boolean {
  const hasFewer = (key: "finalizers" | "ownerReferences"): boolean =>
    (metadata[key]?.length ?? 0) < (old[key]?.length ?? 0);
  return !!metadata.deletionTimestamp || hasFewer("finalizers") || hasFewer("ownerReferences");
}

function ownerCauses(owners: OwnerReference[]): Cause[] {
  const causes = owners.flatMap((owner) => [
    ...problemCauses("metadata.ownerReferences.apiVersion", owner.apiVersion, (text) =>
      /^([^/]*\/)?[^/]+$/.test(text) ? undefined : "must be a version, or group/version",
    ),
    ...(["kind", "name", "uid"] as const)
      .filter((key) => !owner[key])
      .map((key) => invalidValue(`metadata.ownerReferences.${key}`, "", "must not be empty")),
    ...(owner.apiVersion === "v1" && owner.kind === "Event"
      ? [invalidValue("metadata.ownerReferences", owner, "an Event cannot be an owner")]
      : []),
  ]);
  const controllers = owners.filter((owner) => owner.controller).map(({ kind, name }) => `${kind}/${name}`);
  if (controllers.length > 1) {
    const why = "only one reference can have controller set to true";
    causes.push(invalidValue("metadata.ownerReferences", controllers, why));
  }
  return causes;
}

function updateCauses(metadata: ObjectMeta, old: ObjectMeta): Cause[] {
  const causes = (["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] as const)
    .filter((key) => metadata[key] !== old[key])
    .map((key) => invalidValue(`metadata.${key}`, metadata[key], "field is immutable"));
  const known = new Set(old.finalizers);
  const added = metadata.finalizers?.filter((finalizer) => !known.has(finalizer)) ?? [];
  if (old.deletionTimestamp && added.length > 0) {
    const why = `no new finalizers can be added if the object is being deleted, found new finalizers ${JSON.stringify(added)}`;
    causes.push(forbiddenValue("metadata.finalizers", why));
  }
  return causes;
}

// The last-applied annotation lets kubectl move an object between client-side and server-side apply.
import { cloneJson } from "../../../../lib/json/deep.ts";
import type { JsonObject } from "../../../../lib/json/object.ts";
import { stringifySorted } from "../../../../lib/json/sorted.ts";
import type { StoredKind } from "../../kind.ts";
import type { KubeObject } from "../../object-meta.ts";
import { annotationBytes, maxAnnotationBytes } from "../metadata-rules.ts";
import { parseJsonBody } from "../request-body.ts";
import { FieldSet } from "./field-set.ts";
import { claimedFields, compare } from "./typed-value.ts";

const annotation = "kubectl.kubernetes.io/last-applied-configuration";

/** Returns the fields that still have the value which client-side apply last gave them. */
export function matchingLastApplied(kind: StoredKind, live: KubeObject): FieldSet {
  try {
    const lastApplied = parseJsonBody(live.metadata.annotations?.[annotation] ?? "{}").value;
    const { changed, removed } = compare(kind.schema, lastApplied, live);
    return claimedFields(kind.schema, lastApplied).minus(changed).minus(removed);
  } catch {
    return FieldSet.empty;
  }
}

export function refreshLastApplied({ metadata }: KubeObject, config: JsonObject): void {
  const { annotations } = metadata;
  if (!annotations?.[annotation]) return;
  const recorded = cloneJson(config) as Partial<KubeObject>;
  delete recorded.metadata?.annotations?.[annotation];
  annotations[annotation] = `${stringifySorted(recorded)}\n`;
  if (annotationBytes(annotations) > maxAnnotationBytes) delete annotations[annotation];
}

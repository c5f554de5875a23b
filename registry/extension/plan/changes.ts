import type { ObjectReference } from "../../../cluster/resource-mapper.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import { shorten } from "../../../lib/text/shorten.ts";
import { identityOf, isSecret, type Manifest, referenceOf } from "../../objectdeployment/manifest.ts";
import { bundleAnnotationKeys } from "../annotations.ts";
import type { Change } from "./plan-fields.ts";

type FieldChange = NonNullable<Change["fields"]>[number];

const maxFields = 50;
const maxValueLength = 200;

export interface Revisions {
  before: Manifest[];
  after: Manifest[];
  /** These objects must be replaced, even if only the cluster's copy differs from `after`. */
  replaced: ObjectReference[];
}

export function changesBetween({ before, after, replaced }: Revisions): Change[] {
  const toReplace = new Set(replaced.map(identityOf));
  const byIdentity = (manifests: Manifest[]): Map<string, Manifest> =>
    new Map(manifests.map((manifest) => [identityOf(referenceOf(manifest)), manifest]));
  const [old, next] = [byIdentity(before), byIdentity(after)];
  const changed = [...next].flatMap(([identity, manifest]): Change[] => {
    const earlier = old.get(identity);
    const action = toReplace.has(identity) ? "Replace" : earlier ? "Update" : "Create";
    if (!earlier) return [{ action, ...referenceOf(manifest) }];
    const fields = [...fieldChanges(withoutOrigin(earlier), withoutOrigin(manifest), "")]
      .slice(0, maxFields)
      .map((field) =>
        isSecret(manifest) && !field.path.startsWith("metadata") ? { path: field.path } : field,
      );
    return fields.length > 0 || action === "Replace" ? [{ action, ...referenceOf(manifest), fields }] : [];
  });
  const dropped = [...old].filter(([identity]) => !next.has(identity));
  return [
    ...changed,
    ...dropped.map(([, manifest]): Change => ({ action: "Delete", ...referenceOf(manifest) })),
  ];
}

/** Every object names its bundle, which is no change worth showing. */
function withoutOrigin({ metadata, ...rest }: Manifest): object {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => !bundleAnnotationKeys.includes(key),
  );
  return { ...rest, metadata: { ...metadata, annotations: Object.fromEntries(annotations) } };
}

function* fieldChanges(before: unknown, after: unknown, path: string): Generator<FieldChange> {
  if (jsonEqual(before, after)) return;
  const isList = Array.isArray(before) && Array.isArray(after);
  const [old, next] = isList ? [keyItems(before), keyItems(after)] : [before, after];
  // Items that only changed places give no difference below.
  if (!isJsonObject(old) || !isJsonObject(next) || jsonEqual(old, next)) {
    yield { path, before: showValue(before), after: showValue(after) };
    return;
  }
  for (const key of new Set([...Object.keys(old), ...Object.keys(next)])) {
    const below = isList || !/^[\w$-]+$/.test(key) ? `${path}[${key}]` : `${path}${path && "."}${key}`;
    yield* fieldChanges(member(old, key), member(next, key), below);
  }
}

/** Keys a list of objects by name if the names are unique, or else by position. A list of plain values gets no keys. */
function keyItems(items: unknown[]): JsonObject | undefined {
  if (!items.every(isJsonObject)) return undefined;
  const names = items.map(({ name }) => name).filter((name) => typeof name === "string");
  const keys = new Set(names).size === items.length ? names : items.map((_, index) => String(index));
  return Object.fromEntries(keys.map((key, index) => [key, items[index]]));
}

function showValue(value: unknown): string | undefined {
  const text = JSON.stringify(value) as string | undefined;
  return text && shorten(text, maxValueLength);
}

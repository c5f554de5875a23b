import { isJsonObject, member } from "./object.ts";

export type JsonPath = readonly (string | number)[];

/** Writes a path as Kubernetes does, such as `spec.ports[0].name`. */
export function formatPath(path: JsonPath): string {
  return path
    .map((step, index) => (typeof step === "number" ? `[${step}]` : index === 0 ? step : `.${step}`))
    .join("");
}

/** Follows a dotted path through objects. */
export function valueAt(root: unknown, path: string): unknown {
  return compilePath(path)(root);
}

/** Splits the path once, for callers that follow it many times. */
export function compilePath(path: string): (root: unknown) => unknown {
  const keys = path.split(".");
  return (root) => {
    let value = root;
    for (const key of keys) value = isJsonObject(value) ? member(value, key) : undefined;
    return value;
  };
}

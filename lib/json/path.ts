import { isJsonObject, member } from "./object.ts";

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

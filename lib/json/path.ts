import { isJsonObject, member } from "./object.ts";

/** Follows a dotted path through objects. */
export function valueAt(root: unknown, path: string): unknown {
  return compilePath(path)(root);
}

/** `valueAt`, for a path that is followed many times. */
export function compilePath(path: string): (root: unknown) => unknown {
  const keys = path.split(".");
  return (root) => {
    let value = root;
    for (const key of keys) value = isJsonObject(value) ? member(value, key) : undefined;
    return value;
  };
}

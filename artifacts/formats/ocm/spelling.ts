// YAML reads an unquoted `1.10` as 1.1 and `y` as true. Where a string is due, what was typed is meant.
import { FAILSAFE_SCHEMA, loadAll, mergeTag } from "js-yaml";
import { isJsonObject } from "../../../lib/json/object.ts";

/** A Spelling returns a part of a document with every scalar as it was typed, if that is known. */
export type Spelling = () => unknown;

/** Returns the spelling of each object document by position. Few texts need it, so it is read on demand. */
export function readSpellings(text: string): (position: number) => Spelling {
  let documents: unknown[] | undefined;
  return (position) => () => (documents ??= readAsText(text))[position];
}

export function spellingAt(parent: Spelling, key: string | number): Spelling {
  return () => (parent() as Record<string | number, unknown> | undefined)?.[key];
}

function readAsText(text: string): unknown[] {
  try {
    return loadAll(text, { schema: FAILSAFE_SCHEMA.withTags(mergeTag), json: true }).filter(isJsonObject);
  } catch {
    return [];
  }
}

// YAML reads an unquoted `1.10` as 1.1 and `y` as true. Where a string is due, what was typed is meant.
import { FAILSAFE_SCHEMA, loadAll, mergeTag } from "js-yaml";
import { isJsonObject } from "../../../lib/json/object.ts";

/** Gives a part of a document with every scalar as it was typed, or undefined when that is not known. */
export type Spelling = () => unknown;

/** By position, the spelling of each document that is an object. Few texts need it, so it is read on demand. */
export function spellingsOf(text: string): (position: number) => Spelling {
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

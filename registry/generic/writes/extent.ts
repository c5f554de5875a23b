import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { ApiError } from "../errors.ts";
import { maxNesting, tooDeep } from "./request-body.ts";

/** Each value costs bookkeeping, so a body full of tiny ones would hold the thread for seconds. */
const maxValues = 100_000;

/**
 * Refuses an object with too many values or levels. What the server adds is left out, or counted apart,
 * so that an object at a limit can still be reconciled, changed and deleted.
 */
export function checkExtent({ metadata, status, ...content }: JsonObject): void {
  const { managedFields: _, ...members } = isJsonObject(metadata) ? metadata : {};
  const collections = Object.values(members).filter((part) => typeof part === "object");
  const written = collections.reduce((sum, part) => sum + countValues(part, 3), countValues(content, 1));
  if (Math.max(written, countValues(status, 2)) > maxValues)
    throw new ApiError("RequestEntityTooLarge", `the object holds more than ${maxValues} values`);
}

function countValues(value: unknown, depth: number): number {
  if (typeof value !== "object" || value === null) return 0;
  if (depth > maxNesting) throw tooDeep();
  // On an object of very many members, Object.values is several times slower.
  const parts = Array.isArray(value) ? value : Object.keys(value).map((key) => (value as JsonObject)[key]);
  return parts.reduce<number>((sum, part) => sum + 1 + countValues(part, depth + 1), 0);
}

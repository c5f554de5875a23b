import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { ApiError } from "../errors.ts";
import { maxNesting, tooDeep } from "./request-body.ts";

/** Each value costs bookkeeping, so a body full of tiny ones would hold the thread for seconds. */
const maxValues = 100_000;

/**
 * Refuses an object with too many values or levels. What the server adds is left out, or counted apart,
 * so that an object at a limit can still be reconciled, changed and deleted.
 */
export function checkExtent(object: JsonObject): void {
  const metadata = isJsonObject(object.metadata) ? object.metadata : {};
  let written = 0;
  for (const key of Object.keys(metadata))
    if (key !== "managedFields") written += countValues(metadata[key], 3);
  for (const key of Object.keys(object))
    if (key !== "metadata" && key !== "status") written += 1 + countValues(object[key], 2);
  if (Math.max(written, countValues(object.status, 2)) > maxValues)
    throw new ApiError("RequestEntityTooLarge", `the object holds more than ${maxValues} values`);
}

function countValues(value: unknown, depth: number): number {
  if (typeof value !== "object" || value === null) return 0;
  if (depth > maxNesting) throw tooDeep();
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += 1 + countValues(item, depth + 1);
  else for (const key in value) count += 1 + countValues((value as JsonObject)[key], depth + 1);
  return count;
}

// Rendering holds numbers as doubles, so it rounds an integer beyond 2^53.
import { losesDigits } from "../../../lib/json/integers.ts";
import { formatPath, type JsonPath } from "../../../lib/json/path.ts";
import { Fields } from "../fbc/fields.ts";
import { scanJsonObject } from "../json/stream.ts";
import { parseYamlDocuments } from "../yaml/parse.ts";

const maxWarnings = 3;

/** Returns a warning for each of the first integers that are rounded in a BundleContent, which is given as JSON. */
export function findRoundedIntegers(json: Uint8Array): string[] {
  const { hasLongNumber, tooDeep } = scanJsonObject(json, 0);
  if (!hasLongNumber || tooDeep) return [];
  // JSON allows characters in a string that YAML does not.
  const text = new TextDecoder().decode(json).replace(/[^ -~]/g, "?");
  const found: [bigint, JsonPath][] = [];
  const [content] = parseYamlDocuments(text, {
    onLargeInteger: (value, path) =>
      path[0] === "objects" && losesDigits(value, path) && found.push([value, path]),
  });
  const objects = new Fields(content).objects("objects");
  return found.slice(0, maxWarnings).map(([value, [, index, ...path]]) => {
    const object = objects[Number(index)];
    const title = `the ${object?.text("kind")} ${object?.object("metadata").text("name")}`;
    return `${title} has ${value} in ${formatPath(path)}, which is beyond 2^53 and is rounded to ${Number(value)}`;
  });
}

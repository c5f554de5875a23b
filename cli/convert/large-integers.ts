import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { losesDigits } from "../../lib/json/integers.ts";
import { formatPath } from "../../lib/json/path.ts";
import type { ManifestDocument } from "../manifest-files.ts";
import type { Remark } from "./draft.ts";

export function findInexactIntegers(text: string): { value: bigint; path: string }[] {
  const found: { value: bigint; path: string }[] = [];
  parseYamlDocuments(text, {
    onLargeInteger(value, path) {
      if (losesDigits(value, path)) found.push({ value, path: formatPath(path) });
    },
  });
  return found;
}

/** Text that is edited in place keeps its digits. Throws if an integer was serialized again, and so rounded. */
export function checkLargeIntegers(
  { place, text }: ManifestDocument,
  output: string,
  converted: unknown,
): Remark[] {
  const kept = findInexactIntegers(output);
  const unmatched = kept.map(({ value }) => value);
  for (const { value, path } of findInexactIntegers(text)) {
    if (unmatched.includes(value)) unmatched.splice(unmatched.indexOf(value), 1);
    // An integer may also have been dropped with its field, as the status is.
    else if (JSON.stringify(converted).includes(String(Number(value))))
      throw new Error(
        `${place}: ${path}: ${value} is beyond 2^53 and would be rounded; write it as a string`,
      );
  }
  return kept.map(({ value, path }) => ({
    level: "warning",
    message: `${place}: ${path}: ${value} is beyond 2^53, which Chandler will refuse; write it as a string`,
  }));
}

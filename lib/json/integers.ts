import type { JsonPath } from "./path.ts";

const schemaBounds: JsonPath = ["maximum", "minimum", "multipleOf"];

/** Tells whether the integer at `path` would be written back as another one, once it is held as a double. */
export function losesDigits(value: bigint, path: JsonPath): boolean {
  // Kubernetes itself holds the bounds of a CRD's schema as doubles.
  if (path.includes("openAPIV3Schema") && schemaBounds.includes(path.at(-1) ?? "")) return false;
  const rounded = Number(value);
  if (!Number.isFinite(rounded)) return true;
  const [mantissa = "", exponent = "0"] = String(rounded).split("e");
  const [whole, fraction = ""] = mantissa.split(".");
  return BigInt(whole + fraction) * 10n ** BigInt(Number(exponent) - fraction.length) !== value;
}

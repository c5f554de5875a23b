import { compareVersions, hasLeadingZero, parseStrictVersion, type Version } from "../../versions/version.ts";
import { ExpressionError, quoted } from "../errors.ts";
import { overload } from "../functions/overload.ts";
import { OpaqueType } from "../values.ts";
import { orderingFunctions, parsingFunctions } from "./parsing.ts";

const semverType = new OpaqueType<Version>("kubernetes.Semver", ({ major, minor, patch, prerelease }) =>
  [major, minor, patch, ...prerelease].join("."),
);

function parse(text: string, shouldNormalize = false): Version {
  const normal = shouldNormalize ? normalize(text) : text;
  const version = parseStrictVersion(normal);
  if (version) return version;
  throw new ExpressionError(`${quoted(text)} is not a semantic version`, describeFault(normal));
}

/** Drops a leading `v` and leading zeros, and adds a missing minor or patch number. */
function normalize(text: string): string {
  const [, numbers = "", suffix = ""] = /^v?([^+-]*)(.*)$/s.exec(text) ?? [];
  const parts = numbers.split(".").map((part) => part.replace(/^0+(?=\d)/, ""));
  if (parts.length < 3 && suffix)
    throw new ExpressionError("short version cannot contain PreRelease/Build meta data");
  while (parts.length < 3) parts.push("0");
  if (parts[2] === "" && suffix) parts[2] = "0";
  return parts.join(".") + suffix;
}

/** Kubernetes passes on the errors of blang/semver. */
function describeFault(text: string): string | undefined {
  if (text === "") return "Version string empty";
  const numbers = /^([^.]*)\.([^.]*)\.([^+-]*)/.exec(text)?.slice(1);
  if (!numbers) return "No Major.Minor.Patch elements found";
  for (const [index, name] of ["Major", "Minor", "Patch"].entries()) {
    const number = numbers[index] ?? "";
    if (/\D/.test(number))
      return `Invalid character(s) found in ${name.toLowerCase()} number ${quoted(number)}`;
    if (hasLeadingZero(number)) return `${name} number must not contain leading zeroes ${quoted(number)}`;
  }
  return undefined;
}

export const semverFunctions = [
  ...parsingFunctions(["semver", "isSemver"], semverType, parse),
  ...parsingFunctions(["semver", "isSemver"], semverType, parse, ["string", "bool"]),
  ...orderingFunctions(semverType, compareVersions),
  ...(["major", "minor", "patch"] as const).map((part) =>
    overload(`.${part}`, [semverType], (_, version) => BigInt.asIntN(64, version[part])),
  ),
];

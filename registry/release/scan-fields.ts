// This file has the schema and rules of a ComponentFeed's scan.
import { checkRepositoryPath } from "../../artifacts/formats/ocm/repository-spec.ts";
import { parseDuration } from "../../lib/text/duration.ts";
import { parseConstraint } from "../../lib/versions/constraint.ts";
import { verifyCauses, verifyField } from "../discovery/verify-fields.ts";
import { parseCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { integer, object, optional, type Static, text, textList } from "../generic/schema/fields.ts";
import { localReference, referenceCauses } from "./fields.ts";

export const scanDefaults = { semver: "*", limit: Infinity, interval: "10m" };

export const scanSpec = object("Finds versions from a Repository's tags, with no umbrella component.", {
  repositoryRef: localReference("The Repository, in this namespace. Its ocmConfig gives the credentials."),
  components: textList(
    "Component names, or globs in which * stands for any text. Only a glob lists the registry's repositories.",
    { minItems: 1, maxItems: 256 },
  ),
  semver: optional(text("A range such as `>=1.2, <2`. By default, any version but a pre-release.")),
  limit: optional(
    integer("How many of each component's newest versions to keep. By default, all.", { minimum: 1 }),
  ),
  interval: optional(
    text(`How often to scan; ${scanDefaults.interval} by default. Less than a second counts as one.`, {
      maxLength: 64,
    }),
  ),
  verify: verifyField("Signatures that each version must carry itself. A version without them is skipped."),
});

export type ScanSpec = Static<typeof scanSpec>;

export const scanStatus = object("How the last scan went.", {
  observedGeneration: integer("The generation of the feed that it was made for."),
  digest: optional(text("The digest under which the descriptors of the last good scan are stored.")),
  keys: optional(textList("A hash of each public key that was read from a Secret.")),
  error: optional(
    object("Why it failed as a whole.", {
      reason: text("The cause, in one CamelCase word."),
      message: text("What is wrong and what to do."),
    }),
  ),
});

export type ScanStatus = Static<typeof scanStatus>;

export function scanCauses(scan: ScanSpec | undefined): Cause[] {
  if (!scan) return [];
  return [
    ...referenceCauses("spec.scan.repositoryRef", scan.repositoryRef),
    ...scan.components.flatMap((entry, index) =>
      parseCauses(`spec.scan.components[${index}]`, entry, (glob) =>
        checkRepositoryPath(glob.replaceAll("*", "a"), "apart from *, a component name"),
      ),
    ),
    ...parseCauses("spec.scan.semver", scan.semver, parseConstraint),
    ...parseCauses("spec.scan.interval", scan.interval, parseDuration),
    ...verifyCauses("spec.scan.verify", scan.verify),
  ];
}

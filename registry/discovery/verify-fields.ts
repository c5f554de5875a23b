// A Component and a ComponentFeed's scan name their signatures in the same way.

import type { TArray, TOptional } from "typebox";
import { exactlyOneOf, problemCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import { keyedList, object, optional, type Static, text } from "../generic/schema/fields.ts";

const verifyEntry = object("A signature that must be present. Give the key as value or as secretRef.", {
  signature: text("The name of the signature.", { minLength: 1 }),
  value: optional(text("The public key or certificate: PEM, in base64.")),
  secretRef: optional(
    object("A Secret that holds the PEM under the signature's name.", { name: text("The Secret's name.") }),
  ),
});

export type VerifyEntry = Static<typeof verifyEntry>;

export function verifyField(description: string): TOptional<TArray<typeof verifyEntry>> {
  return optional(keyedList(description, verifyEntry, ["signature"], { maxItems: 16 }));
}

export function verifyCauses(field: string, entries: VerifyEntry[] = []): Cause[] {
  return entries.flatMap((entry, index) => [
    ...exactlyOneOf(`${field}[${index}]`, entry, ["value", "secretRef"]),
    ...problemCauses(`${field}[${index}].secretRef.name`, entry.secretRef?.name, dnsSubdomainProblem),
    ...problemCauses(`${field}[${index}].value`, entry.value, (value) =>
      Buffer.from(value, "base64").includes("-----BEGIN ")
        ? undefined
        : "must be a PEM file, encoded in base64",
    ),
  ]);
}

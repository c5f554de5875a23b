// These fields of a ClusterCatalog say who must have signed it, and where its images have been copied to.
import { parsePublicKeys } from "../../artifacts/formats/oci/cosign.ts";
import { isRegistryPrefix } from "../../artifacts/formats/oci/reference.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { forbiddenValue, invalidValue, problemCauses, requiredValue } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import { keyedList, list, object, optional, type Static, text } from "../generic/schema/fields.ts";

export const verify = object(
  "Serve the image only if cosign signed it with one of these keys. Bundles that it names by tag need such a signature too.",
  {
    publicKeys: optional(
      list("The trusted keys.", text("A public key in PEM.", { maxLength: 8192 }), { maxItems: 20 }),
    ),
    secretRef: optional(
      object("A Secret in Chandler's namespace. Every public key among its values is trusted.", {
        name: text("The Secret's name."),
      }),
    ),
  },
);

export const verification = object("Which key signed the image that is being served.", {
  key: text("Where the key is configured, such as spec.verify.publicKeys[0]."),
  fingerprint: text("The SHA-256 digest of the key in DER."),
  trustedKeys: list(
    "Every key of spec.verify. Bundles are checked against these.",
    object("A trusted key.", { name: text("Where it is configured."), pem: text("The public key.") }),
  ),
});

export const imageMirrors = keyedList(
  "Registry mirrors for this catalog. Chandler pulls bundles through them, and rewrites the images in the operators that it installs. The longest match wins.",
  object("A rule.", {
    from: text("A registry, or a path in one, such as quay.io.", { maxLength: 255 }),
    to: text("What replaces it, such as mirror.example/site/quay.io.", { maxLength: 255 }),
  }),
  ["from"],
  { maxItems: 50 },
);

export type Verification = Static<typeof verification>;

const keyless = "keyless signatures are not supported, so give the public key of a cosign key pair";

export function verifyCauses(given: Static<typeof verify> | undefined, isImage: boolean): Cause[] {
  if (!given) return [];
  if (!isImage) return [forbiddenValue("spec.verify", "only an Image source has signatures")];
  const { publicKeys = [], secretRef } = given;
  if (publicKeys.length === 0 && !secretRef) return [requiredValue("spec.verify.publicKeys", keyless)];
  return [
    ...publicKeys.flatMap((pem, index) => {
      const problem = keyProblem(pem);
      // The value may be a private key, so it is not echoed.
      return problem ? invalidValue(`spec.verify.publicKeys[${index}]`, "(not shown)", problem) : [];
    }),
    ...problemCauses("spec.verify.secretRef.name", secretRef?.name, dnsSubdomainProblem),
  ];
}

function keyProblem(pem: string): string | undefined {
  if (pem.includes("PRIVATE KEY")) return "is a private key; give the public one, as in cosign.pub";
  if (pem.includes("CERTIFICATE")) return `is a certificate; ${keyless}`;
  try {
    return parsePublicKeys("", pem).length > 0 ? undefined : "must be a public key in PEM, as in cosign.pub";
  } catch (error) {
    return messageOf(error);
  }
}

export function imageMirrorCauses(rules: Static<typeof imageMirrors> = []): Cause[] {
  const findProblem = (prefix: string): string | undefined =>
    isRegistryPrefix(prefix)
      ? undefined
      : "must be a registry or a path in one, such as quay.io/team, with no scheme or tag";
  return rules.flatMap((rule, index) =>
    (["from", "to"] as const).flatMap((side) =>
      problemCauses(`spec.imageMirrors[${index}].${side}`, rule[side], findProblem),
    ),
  );
}

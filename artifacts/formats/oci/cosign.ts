// These functions check cosign's two formats of signatures made with a key. All of their input is untrusted.
import { createPublicKey, type KeyObject, verify } from "node:crypto";
import { tryParseJson } from "../../../lib/json/parse.ts";
import { Fields } from "../fbc/fields.ts";
import { sha256Digest } from "./digest.ts";
import type { OciDescriptor } from "./manifest.ts";

export const SIMPLE_SIGNING_TYPE = "application/vnd.dev.cosign.simplesigning.v1+json";
export const BUNDLE_TYPE_PREFIX = "application/vnd.dev.sigstore.bundle";

const SIGNATURE_PREDICATE = "https://sigstore.dev/cosign/sign/v1";
const PUBLIC_KEY = /-----BEGIN (?:RSA )?PUBLIC KEY-----[^-]+-----END (?:RSA )?PUBLIC KEY-----/g;
const MAX_ENVELOPE_SIGNATURES = 10;
/** The older format prescribes SHA-256 for every key, and cosign now picks the hash by the curve. */
const HASHES_BY_CURVE: Record<string, string[]> = {
  prime256v1: ["sha256"],
  secp384r1: ["sha384", "sha256"],
  secp521r1: ["sha512", "sha256"],
};

/** A trusted key is plain data, because it is passed to worker threads and shown in status. */
export interface PublicKey {
  /** The name says where the key was configured. */
  name: string;
  pem: string;
}

/** A verdict holds the key that signed the digest, or else says why the signature does not count. */
export type Verdict = { key: PublicKey; problem?: undefined } | { key?: undefined; problem: string };

const KEYLESS = "a keyless signature, which is not supported";
const OTHER_KEY = "a signature by another key";
const OTHER_IMAGE = "a signature of another image";

/** Returns each public key in the text, and none for other text. Throws for a key that cosign cannot have used. */
export function parsePublicKeys(name: string, text: string): PublicKey[] {
  return (text.match(PUBLIC_KEY) ?? []).map((block) => {
    let key: KeyObject;
    try {
      key = createPublicKey(block.replace(/^[ \t]+/gm, ""));
    } catch {
      throw new Error("holds a public key that is damaged");
    }
    if (hashesFor(key).length === 0)
      throw new Error("must be an ECDSA key on P-256, P-384 or P-521, or an RSA key of at least 2048 bits");
    return { name, pem: String(key.export({ type: "spki", format: "pem" })) };
  });
}

export function fingerprintKey({ pem }: PublicKey): string {
  return sha256Digest(createPublicKey(pem).export({ type: "spki", format: "der" }));
}

function hashesFor({ asymmetricKeyType, asymmetricKeyDetails: details }: KeyObject): string[] {
  if (asymmetricKeyType === "rsa") return (details?.modulusLength ?? 0) >= 2048 ? ["sha256"] : [];
  return HASHES_BY_CURVE[details?.namedCurve ?? ""] ?? [];
}

function findSigner(keys: PublicKey[], signed: Buffer, signatures: string[]): PublicKey | undefined {
  return keys.find(({ pem }) => {
    const key = createPublicKey(pem);
    return hashesFor(key).some((hash) =>
      signatures.some((signature) => verify(hash, signed, key, Buffer.from(signature, "base64"))),
    );
  });
}

const readJson = (bytes: Buffer): Fields => new Fields(tryParseJson(bytes.toString()));

/** In the older format, a layer's annotation signs the layer's bytes, which name the image's digest. */
export function checkSimpleSignature(
  { annotations = {} }: OciDescriptor,
  payload: Buffer,
  digest: string,
  keys: PublicKey[],
): Verdict {
  const key = findSigner(keys, payload, [annotations["dev.cosignproject.cosign/signature"] ?? ""]);
  if (!key) return { problem: annotations["dev.sigstore.cosign/certificate"] ? KEYLESS : OTHER_KEY };
  const critical = readJson(payload).object("critical");
  if (critical.text("type") !== "cosign container image signature")
    return { problem: "a signed document that is no image signature" };
  return critical.object("image").text("docker-manifest-digest") === digest
    ? { key }
    : { problem: OTHER_IMAGE };
}

/** In the newer format, a DSSE envelope signs an in-toto statement. Nothing outside the statement proves anything. */
export function checkBundleSignature(bytes: Buffer, digest: string, keys: PublicKey[]): Verdict {
  const bundle = readJson(bytes);
  const envelope = bundle.object("dsseEnvelope");
  const type = envelope.text("payloadType");
  const payload = Buffer.from(envelope.text("payload"), "base64");
  const prefix = `DSSEv1 ${Buffer.byteLength(type)} ${type} ${payload.length} `;
  const signatures = envelope.objects("signatures").slice(0, MAX_ENVELOPE_SIGNATURES);
  const key = findSigner(
    keys,
    Buffer.concat([Buffer.from(prefix), payload]),
    signatures.map((one) => one.text("sig")),
  );
  if (!key) {
    const material = bundle.object("verificationMaterial");
    return {
      problem: material.get("certificate") || material.get("x509CertificateChain") ? KEYLESS : OTHER_KEY,
    };
  }
  const statement = readJson(payload);
  if (type !== "application/vnd.in-toto+json" || statement.text("predicateType") !== SIGNATURE_PREDICATE)
    return { problem: "an attestation, which is no signature" };
  const [algorithm = "", hex] = digest.split(":");
  const isSubject = statement.objects("subject").some((one) => one.object("digest").text(algorithm) === hex);
  return isSubject ? { key } : { problem: OTHER_IMAGE };
}

// This file verifies RSA signatures on component descriptors. Whatever cannot be checked is an error.
import { constants, createPublicKey, type KeyObject, verify, X509Certificate } from "node:crypto";
import { checkChain, checkIssuer } from "./certificate-chain.ts";
import { DigestChecker, hashName } from "./digest.ts";
import { normalise } from "./normalise.ts";
import type { Descriptor, Signature } from "./types.ts";

export interface Verification {
  signature: string;
  /** The PEM holds public keys or certificates. If the signature carries certificates, these are its roots. */
  publicKey: string;
}

interface Trust {
  keys: KeyObject[];
  certificates: X509Certificate[];
}

interface PemBlock {
  label: string;
  headers: string[];
  bytes: Buffer;
}

const paddings = new Map([
  ["RSASSA-PKCS1-V1_5", { padding: constants.RSA_PKCS1_PADDING }],
  ["RSASSA-PSS", { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: constants.RSA_PSS_SALTLEN_AUTO }],
]);
const hexMediaTypes = ["application/vnd.ocm.signature.rsa", "application/vnd.ocm.signature.rsa.pss"];
const pemMediaType = "application/x-pem-file";

export function verifySignature(descriptor: Descriptor, { signature: name, publicKey }: Verification): void {
  try {
    const trust = readTrust(publicKey);
    const { digest, signature } = findSignature(descriptor, name);
    const checker = new DigestChecker(() => descriptor);
    const normalisation = checker.match(digest);
    if (!normalisation) throw new Error(checker.describeMismatch(digest));
    verifyBytes(normalise(descriptor, normalisation), hashName(digest.hashAlgorithm), signature, trust);
  } catch (error) {
    throw new Error(`signature "${name}" cannot be verified: ${(error as Error).message}`, { cause: error });
  }
}

function findSignature({ signatures = [] }: Descriptor, name: string): Signature {
  const found = signatures.find((signature) => signature.name === name);
  if (found) return found;
  const names = signatures.slice(0, 10).map((signature) => `"${signature.name}"`);
  throw new Error(
    names.length > 0 ? `the descriptor has only ${names.join(", ")}` : "the descriptor is not signed",
  );
}

function verifyBytes(signed: Buffer, hash: string, signature: Signature["signature"], trust: Trust): void {
  const padding = paddings.get(signature.algorithm);
  if (!padding) {
    const supported = [...paddings.keys()].join(" and ");
    throw new Error(`the algorithm "${signature.algorithm}" is not supported; only ${supported} are`);
  }
  const { bytes, keys } =
    signature.mediaType === pemMediaType
      ? openPem(signature, trust)
      : { bytes: openHex(signature), keys: trust.keys };
  const rsaKeys = keys.filter((key) => key.asymmetricKeyType?.startsWith("rsa"));
  if (rsaKeys.length === 0) throw new Error("the key is not an RSA key");
  if (!rsaKeys.some((key) => verify(hash, signed, { key, ...padding }, bytes))) {
    throw new Error("it was not made with this key, or not for this content");
  }
}

function openHex({ mediaType, value }: Signature["signature"]): Buffer {
  if (!hexMediaTypes.includes(mediaType)) throw new Error(`the media type "${mediaType}" is not supported`);
  const bytes = Buffer.from(value, "hex");
  if (bytes.length * 2 !== value.length) throw new Error("its value is not hexadecimal");
  return bytes;
}

/** Returns the signature's bytes, and the keys that may have made it. */
function openPem(signature: Signature["signature"], trust: Trust): { bytes: Buffer; keys: KeyObject[] } {
  const [first, ...rest] = pemBlocks(signature.value);
  if (first?.label !== "SIGNATURE") throw new Error("its value does not start with a PEM block SIGNATURE");
  const header = first.headers.find((line) => line.startsWith("Signature Algorithm:"));
  const algorithm = header?.slice(header.indexOf(":") + 1).trim() ?? signature.algorithm;
  if (algorithm !== signature.algorithm) {
    throw new Error(`it names two algorithms, "${signature.algorithm}" and "${algorithm}"`);
  }
  const [leaf, ...embedded] = rest.map(readCertificate);
  // A bare key names the signer itself, so nothing that the signature carries is relied on.
  if (!leaf || trust.certificates.length === 0) return { bytes: first.bytes, keys: trust.keys };
  checkChain(leaf, embedded, trust.certificates);
  if (signature.issuer) checkIssuer(leaf, signature.issuer);
  return { bytes: first.bytes, keys: [leaf.publicKey] };
}

function readTrust(pem: string): Trust {
  const blocks = pemBlocks(pem);
  if (blocks.length === 0) throw new Error("the configured key is not PEM");
  const certificates = blocks.filter(({ label }) => label === "CERTIFICATE").map(readCertificate);
  const keys = blocks.filter(({ label }) => label !== "CERTIFICATE").map(readPublicKey);
  return { certificates, keys: [...keys, ...certificates.map((certificate) => certificate.publicKey)] };
}

function readCertificate({ label, bytes }: PemBlock): X509Certificate {
  try {
    return new X509Certificate(bytes);
  } catch (cause) {
    throw new Error(`a PEM block ${label} does not hold a certificate`, { cause });
  }
}

function readPublicKey({ label, bytes }: PemBlock): KeyObject {
  if (label !== "PUBLIC KEY" && label !== "RSA PUBLIC KEY") {
    throw new Error(`the configured key is a ${label}; give a PUBLIC KEY, RSA PUBLIC KEY or CERTIFICATE`);
  }
  // Some tools put either encoding under either label.
  for (const type of ["spki", "pkcs1"] as const) {
    try {
      return createPublicKey({ key: bytes, format: "der", type });
    } catch {}
  }
  throw new Error(`the configured ${label} is damaged`);
}

function pemBlocks(text: string): PemBlock[] {
  const blocks: PemBlock[] = [];
  let open: { label: string; headers: string[]; base64: string } | undefined;
  for (const line of text.split("\n").map((written) => written.trim())) {
    const label = /^-----BEGIN ([A-Z0-9 ]{1,40})-----$/.exec(line)?.[1];
    if (label) {
      open = { label, headers: [], base64: "" };
    } else if (open && line === `-----END ${open.label}-----`) {
      blocks.push({ label: open.label, headers: open.headers, bytes: Buffer.from(open.base64, "base64") });
      open = undefined;
    } else if (open && line.includes(":")) {
      open.headers.push(line);
    } else if (open) {
      open.base64 += line;
    }
  }
  return blocks;
}

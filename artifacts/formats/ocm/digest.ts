import { createHash } from "node:crypto";
import { normalisationAlgorithms, normalise } from "./normalise.ts";
import type { Descriptor, Digest } from "./types.ts";

export type DigestAlgorithms = Omit<Digest, "value">;

const defaultAlgorithms = { hashAlgorithm: "SHA-256", normalisationAlgorithm: "jsonNormalisation/v4alpha1" };

const hashes = new Map([
  ["SHA-256", "sha256"],
  ["SHA-512", "sha512"],
  ["sha256", "sha256"],
  ["sha512", "sha512"],
]);

/** Returns the name that node:crypto has for an OCM hash algorithm. */
export function hashName(hashAlgorithm: string): string {
  const name = hashes.get(hashAlgorithm);
  if (!name) throw new Error(`the hash algorithm "${hashAlgorithm}" is not supported`);
  return name;
}

export function isSupported({ hashAlgorithm, normalisationAlgorithm }: DigestAlgorithms): boolean {
  return hashes.has(hashAlgorithm) && normalisationAlgorithms.includes(normalisationAlgorithm);
}

/** Writers say "no digest" with three empty strings, or with a marker. */
export function isStated(digest: Digest | undefined): digest is Digest {
  if (!digest || digest.value === "NO-DIGEST") return false;
  return Boolean(digest.hashAlgorithm || digest.normalisationAlgorithm || digest.value);
}

export function componentDigest(
  descriptor: Descriptor,
  algorithms: DigestAlgorithms = defaultAlgorithms,
): Digest {
  const { hashAlgorithm, normalisationAlgorithm } = algorithms;
  const hash = createHash(hashName(hashAlgorithm)).update(normalise(descriptor, normalisationAlgorithm));
  return { hashAlgorithm, normalisationAlgorithm, value: hash.digest("hex") };
}

/** A DigestChecker compares one descriptor with stated digests, and computes each kind of digest once. */
export class DigestChecker {
  /** The descriptor is read whenever it is needed, so that a checker keeps only digests in memory. */
  readonly read: () => Descriptor;
  readonly #values = new Map<string, string>();

  constructor(read: () => Descriptor) {
    this.read = read;
  }

  /** Returns the normalisation under which the descriptor has the stated digest, if there is one. */
  match({ hashAlgorithm, normalisationAlgorithm, value }: Digest): string | undefined {
    const candidates = [normalisationAlgorithm];
    // The second generation of the OCM tools computes v4alpha1 when it is asked for v3.
    if (normalisationAlgorithm === "jsonNormalisation/v3") candidates.push("jsonNormalisation/v4alpha1");
    return candidates.find(
      (candidate) =>
        this.#value({ hashAlgorithm, normalisationAlgorithm: candidate }) === value.toLowerCase(),
    );
  }

  describeMismatch(stated: Digest): string {
    const algorithms = `${stated.hashAlgorithm}, ${stated.normalisationAlgorithm}`;
    return `digest mismatch (${algorithms}): expected ${stated.value}, but the descriptor has ${this.#value(stated)}`;
  }

  #value(algorithms: DigestAlgorithms): string {
    const key = `${algorithms.hashAlgorithm} ${algorithms.normalisationAlgorithm}`;
    const value = this.#values.get(key) ?? componentDigest(this.read(), algorithms).value;
    this.#values.set(key, value);
    return value;
  }
}

import { createHash, type Hash } from "node:crypto";

export function isDigest(text: string): boolean {
  return /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/.test(text);
}

export function assertDigest(text: string): void {
  if (isDigest(text)) return;
  const expected = "sha256: and 64 lower-case hex digits, or sha512: and 128";
  throw new Error(`${JSON.stringify(text.slice(0, 150))} is not a supported digest: expected ${expected}`);
}

export function sha256Digest(bytes: Uint8Array | string): string {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

/** A registry without the referrers API keeps the index of a manifest's referrers under this tag. */
export function referrersTag(digest: string): string {
  return digest.replace(/:(.{64}).*/, "-$1");
}

/** cosign's older format keeps a manifest's signatures under this tag. */
export function signatureTag(digest: string): string {
  return `${referrersTag(digest)}.sig`;
}

/** Checks bytes, given piece by piece, against a digest. */
export class DigestVerifier {
  readonly #expected: string;
  readonly #algorithm: string;
  readonly #hash: Hash;

  constructor(expected: string) {
    assertDigest(expected);
    this.#expected = expected;
    this.#algorithm = expected.slice(0, expected.indexOf(":"));
    this.#hash = createHash(this.#algorithm);
  }

  update(bytes: Uint8Array): this {
    this.#hash.update(bytes);
    return this;
  }

  verify(what: string): void {
    const actual = `${this.#algorithm}:${this.#hash.digest("hex")}`;
    if (actual !== this.#expected) {
      throw new Error(`${what} has the wrong digest: expected ${this.#expected}, got ${actual}`);
    }
  }
}

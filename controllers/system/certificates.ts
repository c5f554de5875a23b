// Where Chandler's own certificates are kept.
import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { KeyPair } from "../../lib/pki/certificates.ts";
import { ignoreMissing, writeDurably } from "../../storage/durable-files.ts";

/** The common name of a CA that Chandler makes, and the name of its Secret. */
export const authorityName = "chandler-ca";

export interface Signing {
  /** The CA to serve under for now. */
  authority: KeyPair;
  /** Changes when someone asks for a new serving certificate. */
  refresh?: string;
  /** When the next step of a rotation is due. */
  recheckMs?: number;
}

export interface AuthoritySource {
  current(): Promise<Signing>;
  /** Calls the listener when `current` may have changed. Returns the function that ends this. */
  follow?(listener: () => void): () => void;
}

/** The pair in `file` while it is fit; else a new one, which replaces it. This keeps key generation out of restarts. */
export async function loadOrCreateKeyPair(
  file: string,
  isFit: (pair: KeyPair) => boolean,
  issue: () => Promise<KeyPair>,
  /** With this, a pair that cannot be written is used all the same. */
  onUnsaved?: (error: unknown) => void,
): Promise<KeyPair> {
  const text = (await readFile(file, "utf8").catch(ignoreMissing)) ?? "";
  const keyStart = text.search(/-----BEGIN [A-Z ]*PRIVATE KEY-----/);
  const kept = { certificate: text.slice(0, keyStart), key: text.slice(keyStart) };
  if (keyStart > 0 && isFit(kept)) return kept;
  const pair = await issue();
  await mkdir(dirname(file), { recursive: true, mode: 0o700 })
    .then(() => writeDurably(file, pair.certificate + pair.key))
    .catch(onUnsaved);
  return pair;
}

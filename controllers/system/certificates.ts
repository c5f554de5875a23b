import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { KeyPair } from "../../lib/pki/certificates.ts";
import { ignoreMissing, writeDurably } from "../../storage/durable-files.ts";

/** A CA that Chandler makes has this common name, and so has its Secret. */
export const authorityName = "chandler-ca";

export interface Signing {
  authority: KeyPair;
  /** This value changes when someone asks for a new serving certificate. */
  refresh?: string;
  /** The next step of a rotation is due after this time. */
  recheckMs?: number;
}

export interface AuthoritySource {
  current(): Promise<Signing>;
  /** Calls the listener when `current` may have changed. Returns the function that ends this. */
  onChange?(listener: () => void): () => void;
}

/** Returns the pair in `file` while it is usable, and else replaces it. Reuse keeps key generation out of restarts. */
export async function loadOrCreateKeyPair(
  file: string,
  isUsable: (pair: KeyPair) => boolean,
  issue: () => Promise<KeyPair>,
  /** With this, a pair that cannot be written is used all the same. */
  onUnsaved?: (error: unknown) => void,
): Promise<KeyPair> {
  const text = (await readFile(file, "utf8").catch(ignoreMissing)) ?? "";
  const keyStart = text.search(/-----BEGIN [A-Z ]*PRIVATE KEY-----/);
  const kept = { certificate: text.slice(0, keyStart), key: text.slice(keyStart) };
  if (keyStart > 0 && isUsable(kept)) return kept;
  const pair = await issue();
  await mkdir(dirname(file), { recursive: true, mode: 0o700 })
    .then(() => writeDurably(file, pair.certificate + pair.key))
    .catch(onUnsaved);
  return pair;
}

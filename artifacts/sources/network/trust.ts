import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import tls, { type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";

let defaultAuthorities: string[] | undefined;

/** As in OpenSSL and Go, a missing or unreadable place for certificates counts as empty. */
function orNothing(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

function readPemFile(file = ""): string[] {
  return orNothing(
    () =>
      readFileSync(file, "utf8").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [],
  );
}

/** Node reads the system's store only from version 22.15, so older versions read OpenSSL's files here. */
function readSystemAuthorities(): string[] {
  const { getCACertificates } = tls as { getCACertificates?: (type: "system") => string[] };
  if (getCACertificates) return getCACertificates("system");
  const files = (process.env.SSL_CERT_DIR || "/etc/ssl/certs")
    .split(delimiter)
    .flatMap((folder) => orNothing(() => readdirSync(folder).map((name) => join(folder, name))));
  return [process.env.SSL_CERT_FILE, ...files].flatMap((file) => readPemFile(file));
}

/** Naming any CA replaces the default ones, so this function adds Node's and the system's, as PEM. */
export function withDefaultAuthorities(caCertificates: string[]): string[] {
  if (!defaultAuthorities) {
    const all = [
      ...tls.rootCertificates,
      ...readSystemAuthorities(),
      ...readPemFile(process.env.NODE_EXTRA_CA_CERTS),
    ];
    // Most CAs occur several times, with different line lengths, and each copy would be parsed.
    defaultAuthorities = [...new Map(all.map((pem) => [pem.replace(/\s/g, ""), pem])).values()];
  }
  return [...defaultAuthorities, ...caCertificates];
}

// Making a context parses every default CA, which is too slow to do for each poll or push.
const contexts = new LRUCache<string, SecureContext>({
  max: 8,
  // As in Go, a trusted CA need not be a root.
  memoMethod: (pem) =>
    tls.createSecureContext({ ca: withDefaultAuthorities([pem]), allowPartialTrustChain: true }),
});

export function createSecureContextTrusting(caCertificates: string[]): SecureContext {
  return contexts.memo(caCertificates.join("\n"));
}

import { existsSync, readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { LRUCache } from "lru-cache";

/** Naming any CA replaces the default ones, so this function returns those too, as PEM. */
export function withDefaultAuthorities(caCertificates: string[]): string[] {
  const extraFile = process.env.NODE_EXTRA_CA_CERTS;
  const extra = extraFile && existsSync(extraFile) ? [readFileSync(extraFile, "utf8")] : [];
  return [...rootCertificates, ...extra, ...caCertificates];
}

// Making a context parses every default CA, which is too slow to do for each poll or push.
const contexts = new LRUCache<string, SecureContext>({
  max: 8,
  // As in Go, a trusted CA need not be a root.
  memoMethod: (pem) =>
    createSecureContext({ ca: withDefaultAuthorities([pem]), allowPartialTrustChain: true }),
});

/** Returns undefined when only the default CAs are trusted. */
export function createSecureContextTrusting(caCertificates: string[]): SecureContext | undefined {
  return caCertificates.length > 0 ? contexts.memo(caCertificates.join("\n")) : undefined;
}

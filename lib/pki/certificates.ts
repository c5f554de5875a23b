import { createPrivateKey, generateKeyPair, randomBytes, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";

/** Both parts are in PEM. */
export interface KeyPair {
  certificate: string;
  key: string;
}

export interface Subject {
  commonName: string;
  organization?: string;
}

const dayMs = 86_400_000;
/** Clocks differ a little between machines. */
const backdatingMs = 3_600_000;

export function createAuthority(commonName: string, days = 3650): Promise<KeyPair> {
  return issue(undefined, { commonName }, days, [
    { name: "basicConstraints", critical: true, cA: true },
    { name: "keyUsage", critical: true, keyCertSign: true, digitalSignature: true },
    { name: "subjectKeyIdentifier" },
  ]);
}

/** Each of `hosts` is a DNS name or an IP address. */
export function issueServing(authority: KeyPair, hosts: readonly string[], days = 365): Promise<KeyPair> {
  const altNames = [...new Set(hosts)].map((host) =>
    isIP(host) ? { type: 7, ip: host } : { type: 2, value: host },
  );
  return issue(authority, { commonName: "chandler" }, days, [
    ...leafExtensions({ serverAuth: true }),
    { name: "subjectAltName", altNames },
  ]);
}

export function issueClient(authority: KeyPair, subject: Subject, days = 365): Promise<KeyPair> {
  return issue(authority, subject, days, leafExtensions({ clientAuth: true }));
}

/** Tells whether `authority` issued `pair` for all of `hosts`, and over a third of its life is left. */
export function isValidAndFresh(pair: KeyPair, authority: KeyPair, hosts: readonly string[] = []): boolean {
  const certificate = parse(pair.certificate);
  if (!certificate) return false;
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  return (
    hasKey(certificate, pair.key) &&
    from <= Date.now() &&
    to - Date.now() > (to - from) / 3 &&
    certificate.verify(new X509Certificate(authority.certificate).publicKey) &&
    hosts.every((host) => (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)))
  );
}

/** Says why Chandler cannot issue certificates under a CA that a user supplied. */
export async function authorityProblem(pair: KeyPair): Promise<string | undefined> {
  const certificate = parse(pair.certificate);
  if (!certificate) return "has no certificate in PEM";
  if (!hasKey(certificate, pair.key)) return "lacks its private key, in PEM with no passphrase";
  if (!certificate.ca) return "may not sign certificates";
  if (certificate.publicKey.asymmetricKeyType !== "rsa") return "needs an RSA key";
  if (Date.parse(certificate.validTo) < Date.now()) return "has expired";
  const trial = await issueServing(pair, ["localhost"]).catch(() => undefined);
  return trial && parse(trial.certificate)?.checkIssued(certificate)
    ? undefined
    : "has a name or an extension that Chandler cannot issue under";
}

export function parseReadableCertificates(text: string): X509Certificate[] {
  return text.split(/(?=-----BEGIN CERTIFICATE-----)/).flatMap((pem) => parse(pem) ?? []);
}

function hasKey(certificate: X509Certificate, key: string): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

function parse(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

function leafExtensions(usage: object): object[] {
  return [
    { name: "basicConstraints", critical: true, cA: false },
    { name: "keyUsage", critical: true, digitalSignature: true, keyEncipherment: true },
    { name: "extKeyUsage", ...usage },
  ];
}

async function issue(
  authority: KeyPair | undefined,
  subject: Subject,
  days: number,
  extensions: object[],
): Promise<KeyPair> {
  // Node makes keys off the main thread. Only forge can make certificates, so it loads when one is due.
  const [{ default: forge }, { publicKey, privateKey }] = await Promise.all([
    import("node-forge"),
    promisify(generateKeyPair)("rsa", {
      modulusLength: 2048,
      publicKeyEncoding: { type: "spki", format: "pem" },
      privateKeyEncoding: { type: "pkcs1", format: "pem" },
    }),
  ]);
  const { pki, md, asn1, util } = forge;
  const certificate = pki.createCertificate();
  const issuer = authority && pki.certificateFromPem(String(new X509Certificate(authority.certificate)));
  certificate.publicKey = pki.publicKeyFromPem(publicKey);
  // The leading byte keeps the number positive and its encoding minimal.
  certificate.serialNumber = `01${randomBytes(15).toString("hex")}`;
  certificate.validity.notBefore = new Date(Date.now() - backdatingMs);
  certificate.validity.notAfter = new Date(Date.now() + days * dayMs);
  certificate.setSubject([
    ...(subject.organization ? [{ shortName: "O", value: subject.organization }] : []),
    { shortName: "CN", value: subject.commonName },
  ]);
  // Forge reads a UTF-8 name as bytes, but writes one from text.
  const isUtf8 = (tag: unknown): boolean => tag === asn1.Type.UTF8;
  certificate.setIssuer(
    (issuer ?? certificate).subject.attributes.map((part) =>
      isUtf8(part.valueTagClass) ? { ...part, value: util.decodeUtf8(part.value as string) } : part,
    ),
  );
  // Tools derive key identifiers in different ways, so the issuer's is copied.
  const { subjectKeyIdentifier: hex } = (issuer?.getExtension("subjectKeyIdentifier") ?? {}) as {
    subjectKeyIdentifier?: string;
  };
  const keyIdentifier = hex && Buffer.from(hex, "hex").toString("binary");
  certificate.setExtensions(
    keyIdentifier ? [...extensions, { name: "authorityKeyIdentifier", keyIdentifier }] : extensions,
  );
  // Forge reads only the first block of a PEM text, which may hold both a key and a certificate.
  const signingKey = createPrivateKey(authority?.key ?? privateKey).export({ type: "pkcs1", format: "pem" });
  certificate.sign(pki.privateKeyFromPem(String(signingKey)), md.sha256.create());
  return { certificate: pki.certificateToPem(certificate), key: privateKey };
}

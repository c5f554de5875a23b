// Decides whether the certificates that came with a signature lead to a configured root.
import type { X509Certificate } from "node:crypto";
import forge from "node-forge";

const maxChainLength = 10;
const codeSigningUsage = "1.3.6.1.5.5.7.3.3";
const anyUsage = "2.5.29.37.0";
const basicConstraints = "2.5.29.19";

/** `embedded` is what the signature carries besides its leaf. */
export function checkChain(
  leaf: X509Certificate,
  embedded: X509Certificate[],
  roots: X509Certificate[],
): void {
  if (embedded.length >= maxChainLength)
    throw new Error(`it carries more than ${maxChainLength} certificates`);
  const selfSigned = [leaf, ...embedded].find((certificate) => isSignedBy(certificate, certificate));
  if (selfSigned) {
    throw new Error(
      `it carries the self-signed certificate ${nameOf(selfSigned)}; a root must be configured instead`,
    );
  }
  if (!leaf.keyUsage?.includes(codeSigningUsage)) {
    throw new Error(`the certificate ${nameOf(leaf)} is not for code signing`);
  }
  checkValidity(leaf);

  // Of a renewed authority's certificates, the current one is tried first.
  const authorities = [...roots, ...embedded].sort((a, b) => Number(isCurrent(b)) - Number(isCurrent(a)));
  let current = leaf;
  for (let intermediates = 0; !roots.some((root) => root.raw.equals(current.raw)); intermediates++) {
    const issuer = authorities.find((candidate) => isSignedBy(current, candidate));
    if (!issuer || intermediates >= maxChainLength) {
      throw new Error(`the certificate ${nameOf(current)} does not lead to the configured root`);
    }
    checkAuthority(issuer, intermediates);
    current = issuer;
  }
}

/** `stated` is a distinguished name, or a common name alone. The leaf's issuer must have all its attributes. */
export function checkIssuer(leaf: X509Certificate, stated: string): void {
  const plain = (attribute: string): string =>
    attribute
      .trim()
      .replace(/^(\w+) *= */, (_, type: string) => `${type.toUpperCase()}=`)
      .replace(/\\(.)/g, "$1");
  const actual = (leaf.issuer ?? "").split(/\n| \+ /).map(plain);
  const wanted = stated.includes("=") ? stated.split(/(?<!\\)[,+]/) : [`CN=${stated}`];
  if (!wanted.every((attribute) => actual.includes(plain(attribute)))) {
    throw new Error(
      `it names the issuer "${stated}", but its certificate was issued by "${actual.join(",")}"`,
    );
  }
}

function nameOf(certificate: X509Certificate): string {
  return `"${(certificate.subject ?? "").replaceAll("\n", ",")}"`;
}

function isSignedBy(certificate: X509Certificate, issuer: X509Certificate): boolean {
  return certificate.issuer === issuer.subject && certificate.verify(issuer.publicKey);
}

function isCurrent({ validFrom, validTo }: X509Certificate): boolean {
  return Date.parse(validFrom) <= Date.now() && Date.now() <= Date.parse(validTo);
}

function checkValidity(certificate: X509Certificate): void {
  if (isCurrent(certificate)) return;
  const { validFrom, validTo } = certificate;
  throw new Error(`the certificate ${nameOf(certificate)} is only valid from ${validFrom} to ${validTo}`);
}

function checkAuthority(authority: X509Certificate, intermediatesBelow: number): void {
  checkValidity(authority);
  const name = nameOf(authority);
  if (!authority.ca) throw new Error(`the certificate ${name} may not issue certificates`);
  const usages = authority.keyUsage ?? [anyUsage];
  if (!usages.includes(codeSigningUsage) && !usages.includes(anyUsage)) {
    throw new Error(`the certificate ${name} may not issue certificates for code signing`);
  }
  if (intermediatesBelow > pathLengthLimit(authority)) {
    throw new Error(`the chain is longer than the certificate ${name} allows`);
  }
}

/** node:crypto does not expose this, and node-forge reads whole certificates only when they are RSA. */
function pathLengthLimit(certificate: X509Certificate): number {
  const { asn1 } = forge;
  const members = (node?: forge.asn1.Asn1): forge.asn1.Asn1[] =>
    Array.isArray(node?.value) ? node.value : [];
  const [body] = members(asn1.fromDer(certificate.raw.toString("binary")));
  const wrapper = members(body).find(
    ({ tagClass, type }) => tagClass === asn1.Class.CONTEXT_SPECIFIC && Number(type) === 3,
  );
  const extension = members(members(wrapper)[0])
    .map(members)
    .find(([id]) => id?.value === asn1.oidToDer(basicConstraints).getBytes());
  const encoded = extension?.at(-1)?.value;
  if (typeof encoded !== "string") return Number.POSITIVE_INFINITY;
  const limit = members(asn1.fromDer(encoded)).find(({ type }) => type === asn1.Type.INTEGER)?.value;
  return typeof limit === "string" ? asn1.derToInteger(limit) : Number.POSITIVE_INFINITY;
}

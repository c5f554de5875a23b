import { createHash } from "node:crypto";
import { dnsSubdomainProblem } from "../generic/names.ts";

const hashDigits = 8;

export function shortHash(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, hashDigits);
}

/** Appends a hash of `identity` to `name`, which is cut so that the result has at most `length` characters. */
export function withHash(name: string, length: number, identity: unknown): string {
  return `${name.slice(0, length - hashDigits - 1).replace(/[-.]+$/, "")}-${shortHash(identity)}`;
}

export function truncateWithHash(name: string, length: number): string {
  return name.length > length ? withHash(name, length, name) : name;
}

function slugify(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
}

function fnv1a(text: string): string {
  const hash = Buffer.from(text).reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(16);
}

/** Derives the componentRef.name of an OCM component, as SolAr does. */
export function deriveComponentName(component: string): string {
  const slug = slugify(component);
  return slug.length < 57 ? slug : `${slug.slice(0, 57)}-${fnv1a(component)}`;
}

/** A Release may follow a componentRef.name, or the OCM name behind it. */
export function followedName(component: string): string {
  return dnsSubdomainProblem(component) ? deriveComponentName(component) : component;
}

/** Returns the names that a version may take. It takes the second when another version has the first. */
export function deriveVersionNames(component: string, version: string): string[] {
  const slug = slugify(`${component}-${version}`);
  const hashed = withHash(slug, 63, [component, version]);
  return slug.length > 63 ? [hashed] : [slug, hashed];
}

/** Registries allow 255 characters, their own address and path included. */
const maxRepositoryLength = 200;

export function releaseRepository(targetNamespace: string, namespace: string, release: string): string {
  return truncateWithHash(`${targetNamespace}/${namespace}/release-${release}`, maxRepositoryLength);
}

/** Returns the namespace of the Release whose charts a repository holds. */
export function releaseNamespaceIn(repository: string): string {
  return repository.split("/").at(-2) ?? "";
}

export function isReleaseRepository(path: string, targetNamespace: string): boolean {
  return /^([^/]+)\/[^/]+\/release-[^/]+$/.exec(path)?.[1] === targetNamespace;
}

export function isReleaseTag(tag: string): boolean {
  return /^v0\.0\.0-[0-9a-f]{8}$/.test(tag);
}

export function bootstrapRepository(namespace: string, target: string): string {
  return truncateWithHash(`${namespace}/bootstrap-${target}`, maxRepositoryLength);
}

export function bootstrapTag(number: number): string {
  return `v0.0.${number}`;
}

export function parseBootstrapNumber(tag: string): number | undefined {
  const digits = /^v0\.0\.(0|[1-9]\d{0,14})$/.exec(tag)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

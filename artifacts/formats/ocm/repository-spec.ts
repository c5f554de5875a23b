// This file says where an OCM repository is, and what a component version is called inside it.
import { createHash } from "node:crypto";
import { posix } from "node:path";
import { canonicalHost, isRegistryHost } from "../oci/reference.ts";
import { Fields, unversionedType } from "./fields.ts";

export interface RegistryLocation {
  type: "OCI";
  /** The key is the same for every spelling of the same repository. */
  key: string;
  /** The registry is written as host[:port]. */
  registry: string;
  subPath: string;
  plainHttp: boolean;
  nameMapping: "urlPath" | "sha256-digest";
}

export interface ArchiveLocation {
  type: "CTF";
  key: string;
  /** The path is relative to the source root. */
  filePath: string;
}

export type RepositoryLocation = RegistryLocation | ArchiveLocation;

const registryTypes = ["oci", "ocirepository", "ociregistry"];
const archiveTypes = ["ctf", "commontransportformat"];
const pathSegmentSyntax = /^[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*$/;

export function parseRepositorySpec(spec: unknown): RepositoryLocation {
  return readRepositorySpec(new Fields(spec, "repositorySpec"));
}

export function readRepositorySpec(spec: Fields): RepositoryLocation {
  const type = spec.text("type");
  const plainType = unversionedType(type).toLowerCase();
  if (registryTypes.includes(plainType)) return readRegistry(spec);
  if (archiveTypes.includes(plainType)) return readArchive(spec);
  throw new Error(
    `${spec.pathOf("type")} "${type}" is not supported; use OCIRegistry or CommonTransportFormat`,
  );
}

function readRegistry(spec: Fields): RegistryLocation {
  const baseUrl = spec.text("baseUrl").trim();
  const field = spec.pathOf("baseUrl");
  if (baseUrl.includes("@"))
    throw new Error(`${field} must not hold a login or a digest; credentials go in ocmConfig`);
  const [prefix = "", scheme = "https"] = /^([a-z]+):\/\//.exec(baseUrl.toLowerCase()) ?? [];
  if (!["http", "https", "oci"].includes(scheme)) {
    throw new Error(`${field} has the scheme ${scheme}://; use https://, http://, oci:// or none`);
  }
  const [host = "", ...basePath] = baseUrl.slice(prefix.length).split("/");
  const plainHttp = scheme === "http";
  const registry = canonicalHost(host);
  if (!isRegistryHost(registry)) {
    throw new Error(`${field} must start with a registry's host name, such as ghcr.io/acme`);
  }
  const subPath = [...basePath, ...(spec.optionalText("subPath") ?? "").split("/")].filter(Boolean).join("/");
  if (subPath) checkRepositoryPath(subPath, `the path in ${field} and subPath`);

  const nameMapping = spec.optionalText("componentNameMapping") || "urlPath";
  if (nameMapping !== "urlPath" && nameMapping !== "sha256-digest") {
    throw new Error(`${spec.pathOf("componentNameMapping")} must be urlPath or sha256-digest`);
  }
  const { origin } = new URL(`${plainHttp ? "http" : "https"}://${registry}`);
  const address = subPath ? `${origin}/${subPath}` : origin;
  const key = nameMapping === "urlPath" ? address : `${address}#${nameMapping}`;
  return { type: "OCI", key, registry, subPath, plainHttp, nameMapping };
}

function readArchive(spec: Fields): ArchiveLocation {
  const filePath = posix.normalize(`${spec.text("filePath")}/`).slice(0, -1);
  const leavesRoot = posix.isAbsolute(filePath) || filePath.split("/")[0] === "..";
  if (filePath === "" || leavesRoot || filePath.includes("\0")) {
    throw new Error(`${spec.pathOf("filePath")} must be a relative path that stays below --source-root`);
  }
  return { type: "CTF", key: `ctf:${filePath}`, filePath };
}

export function checkRepositoryPath(path: string, what: string): void {
  if (path.length > 1024) throw new Error(`${what} is longer than 1024 characters`);
  if (!path.split("/").every((segment) => pathSegmentSyntax.test(segment))) {
    throw new Error(`${what} may hold only lower-case letters and digits, joined by ".", "_", "-" or "/"`);
  }
}

/** Returns the OCI repository, without its host, that holds all versions of a component. */
export function componentPath(location: RepositoryLocation, component: string): string {
  const hashed = location.type === "OCI" && location.nameMapping === "sha256-digest";
  const path = hashed
    ? createHash("sha256").update(component).digest("hex")
    : `component-descriptors/${component}`;
  return location.type === "OCI" && location.subPath ? `${location.subPath}/${path}` : path;
}

/** A tag cannot hold `+`. */
export function versionTag(version: string): string {
  return version.replaceAll("+", ".build-");
}

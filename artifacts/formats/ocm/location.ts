// This file finds the address that a resource can be pulled from, whatever its type of access.
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { isDigest } from "../oci/digest.ts";
import { MANIFEST_MEDIA_TYPES } from "../oci/manifest.ts";
import { parseImageReference } from "../oci/reference.ts";
import { unversionedType } from "./fields.ts";
import { componentPath } from "./repository-spec.ts";
import type { GraphNode, Resource } from "./types.ts";

export interface ResourceLocation {
  /** The repository has the form host/path. */
  repository: string;
  tag?: string;
  digest?: string;
}

const artifactAlgorithms = ["ociArtifactDigest/v1", "ociArtefactDigest/v1"];
const blobAlgorithms = ["genericBlobDigest/v1"];

/** Returns the digest of the resource that a signature covers, if one of these normalisations made it. */
export function signedDigest(
  { digest, access }: Resource,
  normalisations: string[] = [...artifactAlgorithms, ...blobAlgorithms],
): string | undefined {
  // A signature leaves out the digest of a resource that has no content.
  if (unversionedType(access?.type ?? "").toLowerCase() === "none") return undefined;
  if (!digest || !normalisations.includes(digest.normalisationAlgorithm)) return undefined;
  const text = `${digest.hashAlgorithm.replace("-", "")}:${digest.value}`.toLowerCase();
  return isDigest(text) ? text : undefined;
}

/** Returns undefined when the content is not in a registry, or the access is malformed. */
export function resourceLocation(resource: Resource, node: GraphNode): ResourceLocation | undefined {
  const { access } = resource;
  if (!access) return undefined;
  const { globalAccess } = access;
  return (
    locate(access, resource, node) ??
    (isJsonObject(globalAccess) ? locate(globalAccess, resource, node) : undefined)
  );
}

function locate(access: JsonObject, resource: Resource, node: GraphNode): ResourceLocation | undefined {
  const field = (key: string): string => (typeof access[key] === "string" ? access[key] : "");
  const home = node.repository.type === "OCI" ? node.repository : undefined;
  const isManifest = MANIFEST_MEDIA_TYPES.includes(field("mediaType"));
  const blobDigest = signedDigest(resource, isManifest ? undefined : blobAlgorithms);
  switch (unversionedType(field("type")).toLowerCase()) {
    case "ociartifact":
    case "ociartefact":
    case "ociimage":
    case "ociregistry":
      return artifactAt(field("imageReference"), resource);
    case "relativeocireference":
      return home && artifactAt(`oci://${home.registry}/${field("reference").replace(/^\//, "")}`, resource);
    case "ociblob":
    case "ociimagelayer":
      return blobAt(field("ref"), field("digest"), blobDigest);
    case "localblob":
    case "localociblob": {
      if (!home) return undefined;
      const repository = `oci://${home.registry}/${componentPath(home, node.descriptor.component.name)}`;
      return blobAt(repository, (field("localReference") || field("digest")).replace(".", ":"), blobDigest);
    }
    case "helm":
      return artifactAt(
        chartReference(field("helmRepository"), field("helmChart"), field("version")),
        resource,
      );
    default:
      return undefined;
  }
}

function parse(reference: string): ResourceLocation | undefined {
  try {
    const { registry, repository, tag, digest } = parseImageReference(reference);
    return { repository: `${registry}/${repository}`, ...(tag && { tag }), ...(digest && { digest }) };
  } catch {
    return undefined;
  }
}

/** No signature covers an access, so the signed digest replaces the one in the reference. */
export function artifactAt(reference: string, resource: Resource): ResourceLocation | undefined {
  const location = parse(reference);
  const digest = signedDigest(resource, artifactAlgorithms);
  return location && digest ? { ...location, digest } : location;
}

/** A blob that was split in parts lists several digests, and so has no one address. */
function blobAt(reference: string, digest: string, signed: string | undefined): ResourceLocation | undefined {
  const repository = parse(reference)?.repository;
  return repository && isDigest(digest) ? { repository, digest: signed ?? digest } : undefined;
}

/** Returns "" for a chart in a classic repository. Helm writes a version's `+` as `_` in tags. */
function chartReference(repository: string, chart: string, version: string): string {
  if (!repository.startsWith("oci://")) return "";
  const path = [repository.replace(/\/$/, ""), chart].filter(Boolean).join("/");
  const isVersioned = path.slice(path.lastIndexOf("/")).includes(":");
  return (isVersioned || !version ? path : `${path}:${version}`).replaceAll("+", "_");
}

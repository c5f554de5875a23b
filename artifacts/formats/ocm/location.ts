// This file finds the address that a resource can be pulled from, whatever its type of access.
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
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
      return blobAt(field("ref"), field("digest"));
    case "localblob":
    case "localociblob": {
      if (!home) return undefined;
      const repository = `oci://${home.registry}/${componentPath(home, node.descriptor.component.name)}`;
      return blobAt(repository, (field("localReference") || field("digest")).replace(".", ":"));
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

export function artifactAt(reference: string, { digest }: Resource): ResourceLocation | undefined {
  const location = parse(reference);
  if (!location || location.digest || digest?.normalisationAlgorithm !== "ociArtifactDigest/v1")
    return location;
  const algorithm = digest.hashAlgorithm.toLowerCase().replace("-", "");
  return parse(`${reference.trim()}@${algorithm}:${digest.value.toLowerCase()}`) ?? location;
}

/** A blob that was split in parts lists several digests, and so has no one address. */
function blobAt(reference: string, digest: string): ResourceLocation | undefined {
  const location = parse(reference);
  return location && parse(`oci://${location.repository}@${digest}`);
}

/** Returns "" for a chart in a classic repository. Helm writes a version's `+` as `_` in tags. */
function chartReference(repository: string, chart: string, version: string): string {
  if (!repository.startsWith("oci://")) return "";
  const path = [repository.replace(/\/$/, ""), chart].filter(Boolean).join("/");
  const isVersioned = path.slice(path.lastIndexOf("/")).includes(":");
  return (isVersioned || !version ? path : `${path}:${version}`).replaceAll("+", "_");
}

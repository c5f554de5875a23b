import { ApiError } from "../registry/generic/errors.ts";

export interface MediaRange {
  type: string;
  parameters: Record<string, string | undefined>;
}

/** Returns the entries of an Accept header, most wanted first. */
export function parseAccept(header: string | undefined): MediaRange[] {
  const quality = ({ parameters }: MediaRange): number => Number(parameters.q ?? 1);
  return (header?.trim() || "*/*")
    .split(",")
    .map(parseMediaType)
    .filter((range) => quality(range) > 0)
    .sort((a, b) => quality(b) - quality(a));
}

export function parseMediaType(text: string): MediaRange {
  const [type = "", ...parameters] = text.split(";").map((part) => part.trim());
  return {
    type: type.toLowerCase(),
    parameters: Object.fromEntries(parameters.map((part) => part.split("="))),
  };
}

export const allowsJson = ({ type }: MediaRange): boolean =>
  ["application/json", "application/*", "*/*"].includes(type);

export interface Format {
  as: "Object" | "Table" | "Metadata";
  /** The Table or the PartialObjectMetadata has this version. */
  apiVersion: string;
  /** JSON is YAML, so a request for YAML changes only the content type. */
  contentType: string;
}

/** Returns the first format in the Accept header that this reply can take. */
export function negotiate(header: string | undefined, reply: "object" | "list" | "watch" | "plain"): Format {
  const metadataKind = reply === "list" ? "PartialObjectMetadataList" : "PartialObjectMetadata";
  for (const range of parseAccept(header)) {
    const isYaml = range.type === "application/yaml" && reply !== "watch";
    if (!isYaml && !allowsJson(range)) continue;
    const { as, g: group, v: version } = range.parameters;
    const format = {
      apiVersion: `meta.k8s.io/${version}`,
      contentType: isYaml ? range.type : "application/json",
    };
    if (as === undefined) return { as: "Object", ...format };
    if (reply === "plain" || group !== "meta.k8s.io" || (version !== "v1" && version !== "v1beta1")) continue;
    if (as === "Table" || as === metadataKind) return { as: as === "Table" ? as : "Metadata", ...format };
  }
  const accepted = "application/json, application/yaml";
  throw new ApiError("NotAcceptable", `only the following media types are accepted: ${accepted}`);
}

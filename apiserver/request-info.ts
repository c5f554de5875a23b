import { badRequest } from "../registry/generic/errors.ts";
import { type Access, apiVersionName, type Subresource } from "../registry/generic/kind.ts";
import { selectedName } from "../registry/generic/selectors/selection.ts";

export interface ResourceRequest extends Access {
  version: string;
  /** The namespace is "" at the cluster scope. */
  namespace: string;
}

/** Authorization and the handlers both go by a RequestInfo, and never by the URL again. */
export interface RequestInfo {
  method: string;
  path: string;
  parameters: URLSearchParams;
  /** Discovery, health checks and the like are about no resource. */
  resource?: ResourceRequest;
}

const verbs: Record<string, [named: string, collection: string]> = {
  GET: ["get", "list"],
  HEAD: ["get", "list"],
  POST: ["create", "create"],
  PUT: ["update", "update"],
  PATCH: ["patch", "patch"],
  DELETE: ["delete", "deletecollection"],
};

export function parseRequest(method: string, url: string, subresources: readonly Subresource[]): RequestInfo {
  const queryStart = url.includes("?") ? url.indexOf("?") : url.length;
  const path = decodePath(url.slice(0, queryStart));
  const parameters = new URLSearchParams(url.slice(queryStart));
  const segments = path.replace(/\/$/, "").split("/").slice(1);
  const target = parseResourcePath(segments) ?? parseDirectPath(segments, subresources);
  if (!target) return { method, path, parameters };

  const verb = verbs[method]?.[target.name ? 0 : 1] ?? method.toLowerCase();
  const resource = {
    verb: verb === "list" && booleanParameter(parameters, "watch") ? "watch" : verb,
    ...target,
  };
  if (verb === "list") resource.name = selectedName(parameters.get("fieldSelector") ?? "");
  return { method, path, parameters, resource };
}

/** A parameter that is given is true unless it is `false` or `0`. */
export function booleanParameter(parameters: URLSearchParams, name: string): boolean | undefined {
  const value = parameters.get(name);
  return value === null ? undefined : !/^(false|0)$/i.test(value);
}

export function integerParameter(parameters: URLSearchParams, name: string): number | undefined {
  const value = parameters.get(name);
  if (value === null) return undefined;
  if (!/^-?\d{1,19}$/.test(value))
    throw badRequest(`the parameter ${name} must be an integer, not ${JSON.stringify(value)}`);
  return Number(value);
}

function decodePath(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    throw badRequest("the path of the URL has a malformed % escape");
  }
}

type Target = Omit<ResourceRequest, "verb">;

function parseResourcePath([root, ...segments]: string[]): Target | undefined {
  if (root !== "api" && root !== "apis") return undefined;
  const [group = "", version = "", ...rest] = root === "api" ? ["", ...segments] : segments;
  const namespace = rest[0] === "namespaces" && rest.length > 2 ? (rest[1] ?? "") : "";
  const [resource, name, ...subresource] = rest.slice(namespace ? 2 : 0);
  if (!resource) return undefined;
  return {
    group,
    version,
    namespace,
    resource,
    name: name || undefined,
    subresource: subresource.join("/") || undefined,
  };
}

function parseDirectPath(segments: string[], subresources: readonly Subresource[]): Target | undefined {
  for (const { of, name: subresource, directPath } of subresources) {
    const pattern = directPath?.split("/").slice(1) ?? [];
    const name = segments[pattern.indexOf(":name")];
    if (!name || pattern.length !== segments.length) continue;
    if (!pattern.every((part, at) => part === ":name" || part === segments[at])) continue;
    return {
      group: of.group,
      version: apiVersionName,
      namespace: "",
      resource: of.plural,
      name,
      subresource,
    };
  }
  return undefined;
}

import { ApiError, badRequest, notFound, resourceName } from "../../registry/generic/errors.ts";
import { type Access, apiVersionName, hasStatusSubresource, type Kind } from "../../registry/generic/kind.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { Authorizer } from "../auth/authorization.ts";
import type { App, Reply, Request } from "../http.ts";
import type { RequestInfo, ResourceRequest } from "../request-info.ts";
import type { Traffic } from "../traffic.ts";
import type { Call } from "./call.ts";
import { get, list } from "./reads.ts";
import { readSubresource, runAction } from "./subresources.ts";
import { watch } from "./watch.ts";
import { ask, create, patch, remove, removeCollection, update } from "./writes.ts";

type Handlers = Record<string, (call: never) => Promise<void>>;

/** These tables give each resource type its verbs, here and in discovery and OpenAPI. */
export const handlersByResourceType: Record<Kind["resourceType"], Handlers> = {
  stored: { create, delete: remove, deletecollection: removeCollection, get, list, patch, update, watch },
  view: { get, list, watch },
  query: { create: ask },
};

export const statusHandlers: Handlers = { get, patch, update };

export const unknownPath = (): ApiError =>
  new ApiError("NotFound", "the server could not find the requested resource");

/** Returns the function that finds the kind and subresource of a request. */
export function servedFinder({ groups }: Registry): (info: RequestInfo) => Request["served"] {
  const byPath = new Map<string, Request["served"]>();
  const add = (kind: Kind, subresource: string): void =>
    void byPath.set(`${kind.group}/${apiVersionName}/${kind.plural}/${subresource}`, { kind, subresource });
  for (const { kinds, subresources, actions = [] } of groups) {
    for (const kind of kinds) add(kind, "");
    for (const kind of kinds.filter(hasStatusSubresource)) add(kind, "status");
    for (const { of, name } of [...subresources, ...actions]) add(of, name);
  }
  return ({ resource: asked }) =>
    asked && byPath.get(`${asked.group}/${asked.version}/${asked.resource}/${asked.subresource ?? ""}`);
}

export function resourceRoutes(app: App, registry: Registry, authorizer: Authorizer, traffic: Traffic): void {
  const subresources = registry.groups.flatMap((group) => group.subresources);
  const actions = registry.groups.flatMap((group) => group.actions ?? []);

  function findHandlers(kind: Kind, name: string | undefined): Handlers {
    if (name === undefined) return handlersByResourceType[kind.resourceType];
    const action = actions.find((other) => other.of === kind && other.name === name);
    if (action) return { create: (call: Call) => runAction(call, action) };
    const subresource = subresources.find((other) => other.of === kind && other.name === name);
    return subresource ? { get: (call: Call) => readSubresource(call, subresource) } : statusHandlers;
  }

  app.all("/*", async (request: Request, reply: Reply) => {
    const { resource, parameters } = request.info;
    const [kind, ticket] = [request.served?.kind, request.ticket];
    if (!resource || !kind || !ticket || (resource.namespace && !kind.namespaced)) throw unknownPath();
    const { verb, namespace } = resource;
    const isCollectionRead = verb === "list" || verb === "watch";
    const name = isCollectionRead ? "" : (resource.name ?? "");
    if (kind.namespaced && !namespace && name) throw unknownPath();
    if (/%|^\.\.?$/.test(name))
      throw badRequest(`the name ${JSON.stringify(name)} may not be . or .., or contain %`);

    const handlers = findHandlers(kind, resource.subresource);
    const fitsPath =
      verb === "create"
        ? !name === !resource.subresource
        : isCollectionRead || verb === "deletecollection" || name !== "";
    const fitsScope = isCollectionRead || !kind.namespaced || namespace !== "";
    if (!Object.hasOwn(handlers, verb) || !fitsPath || !fitsScope) throw unsupportedVerb(kind, resource);
    const authorize = (access: Access): Promise<void> => authorizer.authorize(request.user, access);
    const target = { namespace, name };
    const call: Call = { request, reply, kind, target, parameters, registry, traffic, ticket, authorize };
    await ticket.run(async () => handlers[verb]?.(call as never));
  });
}

function unsupportedVerb(kind: Kind, { verb, name = "" }: ResourceRequest): ApiError {
  if (kind.resourceType === "query" && verb === "get") return notFound(kind, name);
  const what = resourceName(kind);
  if (kind.resourceType === "query" && verb === "list")
    return new ApiError("NotFound", `${what} are not kept: create one, and read the answer in its status`);
  const hint = kind.resourceType === "view" ? `: they are computed from ${kind.source.plural}` : "";
  const details = { group: kind.group, kind: kind.plural };
  return new ApiError("MethodNotAllowed", `${verb} is not supported on this URL of ${what}${hint}`, details);
}

// Discovery documents tell clients which groups, resources and verbs exist.
import { apiVersionName, type Group, hasStatusSubresource, type Kind } from "../../registry/generic/kind.ts";
import type { App } from "../http.ts";
import { allowsJson, parseAccept } from "../negotiation.ts";
import { handlersByResourceType, statusHandlers } from "../resources/routes.ts";
import { sendText } from "../responses.ts";

const aggregatedType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const aggregatedList = { kind: "APIGroupDiscoveryList", apiVersion: "apidiscovery.k8s.io/v2", metadata: {} };

export function discoveryRoutes(app: App, groups: readonly Group[]): void {
  app.get("/apis", (request, reply) => {
    const wanted = parseAccept(request.headers.accept)
      .filter(allowsJson)
      .find(
        ({ parameters: { as, v } }) => as === undefined || (as === "APIGroupDiscoveryList" && v === "v2"),
      );
    const [type, document] = wanted?.parameters.as
      ? [aggregatedType, { ...aggregatedList, items: groups.map(aggregatedGroup) }]
      : ["application/json", { kind: "APIGroupList", apiVersion: "v1", groups: groups.map(groupSummary) }];
    return sendText(reply.header("vary", "Accept"), type, [JSON.stringify(document)]);
  });
  for (const group of groups) {
    const summary = { kind: "APIGroup", apiVersion: "v1", ...groupSummary(group) };
    app.get(`/apis/${group.name}`, async () => summary);
    app.get(`/apis/${group.name}/${apiVersionName}`, async () => resourceList(group));
  }
}

function groupSummary({ name }: Group): object {
  const version = { groupVersion: `${name}/${apiVersionName}`, version: apiVersionName };
  return { name, versions: [version], preferredVersion: version };
}

function describeUsage(kind: Kind): object {
  const categories = kind.resourceType === "stored" ? ["chandler"] : undefined;
  return {
    verbs: Object.keys(handlersByResourceType[kind.resourceType]),
    shortNames: kind.shortNames,
    categories,
  };
}

function listSubresources(group: Group, kind: Kind): { name: string; kind: string; verbs: string[] }[] {
  const declared = group.subresources
    .filter(({ of }) => of === kind)
    .map(({ name, returns }) => ({
      name,
      kind: typeof returns === "string" ? kind.kind : returns.kind,
      verbs: ["get"],
    }));
  for (const { of, name } of group.actions ?? [])
    if (of === kind) declared.push({ name, kind: kind.kind, verbs: ["create"] });
  return hasStatusSubresource(kind)
    ? [...declared, { name: "status", kind: kind.kind, verbs: Object.keys(statusHandlers) }]
    : declared;
}

function resourceList(group: Group): object {
  const resources = group.kinds.flatMap((kind) => {
    const { plural, namespaced } = kind;
    return [
      {
        name: plural,
        singularName: kind.kind.toLowerCase(),
        namespaced,
        kind: kind.kind,
        ...describeUsage(kind),
      },
      ...listSubresources(group, kind).map((sub) => ({
        ...sub,
        name: `${plural}/${sub.name}`,
        singularName: "",
        namespaced,
      })),
    ];
  });
  return {
    kind: "APIResourceList",
    apiVersion: "v1",
    groupVersion: `${group.name}/${apiVersionName}`,
    resources,
  };
}

function aggregatedGroup(group: Group): object {
  const responseKind = (kind: string): object => ({ group: group.name, version: apiVersionName, kind });
  const resources = group.kinds.map((kind) => ({
    resource: kind.plural,
    singularResource: kind.kind.toLowerCase(),
    scope: kind.namespaced ? "Namespaced" : "Cluster",
    responseKind: responseKind(kind.kind),
    ...describeUsage(kind),
    subresources: listSubresources(group, kind).map((sub) => ({
      subresource: sub.name,
      responseKind: responseKind(sub.kind),
      verbs: sub.verbs,
    })),
  }));
  return {
    metadata: { name: group.name },
    versions: [{ version: apiVersionName, freshness: "Current", resources }],
  };
}

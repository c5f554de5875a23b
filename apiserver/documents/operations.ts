// This module describes the operations and schemas of a group, in terms that both OpenAPI versions can express.
import {
  type Action,
  apiVersionName,
  type Group,
  hasStatusSubresource,
  type Kind,
} from "../../registry/generic/kind.ts";
import { listMeta, objectMeta } from "../../registry/generic/object-meta.ts";
import type { Schema } from "../../registry/generic/schema/fields.ts";
import { handlersByResourceType, statusHandlers } from "../resources/routes.ts";
import { objectMediaTypes, patchTypes } from "../resources/write-options.ts";

interface Parameter {
  name: string;
  in: "path" | "query";
  type: "string" | "integer" | "boolean";
  description: string;
}

export interface Operation {
  path: string;
  method: string;
  parameters: Parameter[];
  /** Without a definition's name, the body is a patch or DeleteOptions. */
  body?: { mediaTypes: string[]; definition?: string; isRequired: boolean };
  response: { code: string; mediaType: string; definition?: string };
  /** Both OpenAPI versions spell these members alike. */
  common: { operationId: string; description: string; [extension: `x-${string}`]: unknown };
}

const query = (name: string, type: Parameter["type"], description: string): Parameter => ({
  name,
  in: "query",
  type,
  description,
});

const dryRun = query("dryRun", "string", "All: check everything and store nothing.");
const selectors = [
  query("labelSelector", "string", "Only objects with these labels."),
  query("fieldSelector", "string", "Only objects with these field values."),
];
const writing = [
  dryRun,
  query("fieldManager", "string", "Who makes the change. Required for server-side apply."),
  query(
    "fieldValidation",
    "string",
    "What unknown and repeated fields cause: Ignore, Warn (the default) or Strict.",
  ),
];
const deleting = [
  dryRun,
  query("propagationPolicy", "string", "What becomes of dependents: Background, Foreground or Orphan."),
];
const listing = [
  ...selectors,
  query("limit", "integer", "The most objects in one page."),
  query("continue", "string", "The token from the previous page."),
  query("resourceVersion", "string", "The version to read at, or to watch from."),
  query("resourceVersionMatch", "string", "How resourceVersion is meant: NotOlderThan or Exact."),
  query("watch", "boolean", "Stream changes in place of a list."),
  query("allowWatchBookmarks", "boolean", "Let the watch send BOOKMARK events."),
  query("sendInitialEvents", "boolean", "Begin the watch with the current objects and a closing bookmark."),
  query("timeoutSeconds", "integer", "End the watch after this long."),
];

const verbs: Record<string, { method: string; isNamed: boolean; parameters: Parameter[] }> = {
  list: { method: "get", isNamed: false, parameters: listing },
  create: { method: "post", isNamed: false, parameters: writing },
  deletecollection: { method: "delete", isNamed: false, parameters: [...selectors, ...deleting] },
  get: { method: "get", isNamed: true, parameters: [] },
  update: { method: "put", isNamed: true, parameters: writing },
  patch: {
    method: "patch",
    isNamed: true,
    parameters: [...writing, query("force", "boolean", "Let an apply take fields from other managers.")],
  },
  delete: { method: "delete", isNamed: true, parameters: deleting },
};

/** The group makes the name unique in the cluster's v2 document, into which Chandler's is merged. */
const definitionName = (group: string, kind: string): string =>
  `${group.split(".").reverse().join(".")}.${apiVersionName}.${kind}`;

const groupVersionKind = (group: string, kind: string): object => ({ group, version: apiVersionName, kind });

export function buildOperations({ kinds, subresources, actions = [] }: Group): Operation[] {
  return kinds.flatMap((kind) => [
    ...Object.keys(handlersByResourceType[kind.resourceType]).flatMap((verb) =>
      operation(kind, verb, kind.namespaced),
    ),
    ...(kind.namespaced && kind.resourceType !== "query" ? operation(kind, "list", false) : []),
    ...(kind.resourceType === "query" ? validationHint(kind) : []),
    ...(hasStatusSubresource(kind)
      ? Object.keys(statusHandlers).flatMap((verb) => operation(kind, verb, kind.namespaced, "status"))
      : []),
    ...actions.filter(({ of }) => of === kind).flatMap(actionOperation),
    ...subresources
      .filter(({ of }) => of === kind)
      .flatMap(({ name, description, parameters = {}, returns }) =>
        operation(kind, "get", kind.namespaced, name).map((base) => ({
          ...base,
          parameters: [
            ...base.parameters,
            ...Object.entries(parameters).map(([key, text]) => query(key, "string", text)),
          ],
          response:
            typeof returns === "string"
              ? { code: "200", mediaType: returns }
              : { ...base.response, definition: definitionName(returns.group, returns.kind) },
          common: { ...base.common, description },
        })),
      ),
  ]);
}

function actionOperation({ of: kind, name, description }: Action): Operation[] {
  return operation(kind, "get", kind.namespaced, name).map((get) => ({
    ...get,
    method: "post",
    body: { mediaTypes: objectMediaTypes, isRequired: true },
    response: { code: "200", mediaType: "application/json" },
    common: {
      ...get.common,
      operationId: get.common.operationId.replace(/^get/, "create"),
      description,
      "x-kubernetes-action": "post",
    },
  }));
}

/**
 * kubectl leaves validation to the server only for a kind whose PATCH operation lists `fieldValidation`.
 * For any other it validates by itself and lists the cluster's CRDs, which few users may do.
 */
function validationHint(kind: Kind): Operation[] {
  const description = "Not served: a query cannot be patched. It tells kubectl that the server validates.";
  return operation(kind, "patch", kind.namespaced).map((patch) => ({
    ...patch,
    common: { ...patch.common, description },
  }));
}

function operation(kind: Kind, verb: string, inNamespace: boolean, subresource?: string): Operation[] {
  // A watch is a list with a parameter.
  if (!verbs[verb]) return [];
  const { method, isNamed, parameters } = verbs[verb];
  const segments = [
    kind.apiVersion,
    inNamespace && "namespaces/{namespace}",
    kind.plural,
    isNamed && "{name}",
    subresource,
  ];
  const pathNames = [inNamespace && "namespace", isNamed && "name"].filter((name) => name !== false);
  const definition = definitionName(kind.group, kind.kind);
  const bodies: Record<string, Operation["body"]> = {
    post: { mediaTypes: objectMediaTypes, definition, isRequired: true },
    put: { mediaTypes: objectMediaTypes, definition, isRequired: true },
    patch: { mediaTypes: Object.keys(patchTypes), isRequired: true },
    delete: { mediaTypes: objectMediaTypes, isRequired: false },
  };
  const scope = inNamespace ? "namespaced" : "";
  const words = [...kind.group.split("."), apiVersionName, scope, kind.kind, subresource ?? ""];
  return [
    {
      path: `/apis/${segments.filter(Boolean).join("/")}`,
      method,
      parameters: [
        ...pathNames.map(
          (name): Parameter => ({ name, in: "path", type: "string", description: `The object's ${name}.` }),
        ),
        ...parameters,
      ],
      body: bodies[method],
      response: {
        code: verb === "create" ? "201" : "200",
        mediaType: "application/json",
        definition:
          verb === "delete" ? undefined : isNamed || verb === "create" ? definition : `${definition}List`,
      },
      common: {
        operationId: verb + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join(""),
        description: `${verb} ${kind.plural}${subresource ? `/${subresource}` : ""}`,
        "x-kubernetes-action": { create: "post", update: "put" }[verb] ?? verb,
        "x-kubernetes-group-version-kind": groupVersionKind(kind.group, kind.kind),
      },
    },
  ];
}

/** Builds the schemas of a group, by name. `refer` makes a reference to one of them. */
export function buildDefinitions(
  { name: group, kinds, subresources }: Group,
  refer: (name: string, description?: string) => object,
): Record<string, Schema> {
  const objectMetaName = definitionName("meta.chandler.dev", "ObjectMeta");
  const listMetaName = definitionName("meta.chandler.dev", "ListMeta");
  const definitions: Record<string, Schema> = {
    [objectMetaName]: objectMeta as unknown as Schema,
    [listMetaName]: listMeta,
  };
  const define = (kind: string, schema: Schema): void => {
    definitions[definitionName(group, kind)] = {
      ...schema,
      "x-kubernetes-group-version-kind": [groupVersionKind(group, kind)],
    } as Schema;
  };
  for (const { returns } of subresources)
    if (typeof returns !== "string") define(returns.kind, returns.schema);
  for (const { kind, schema, resourceType } of kinds) {
    define(kind, {
      ...schema,
      properties: { ...schema.properties, metadata: refer(objectMetaName, "Standard object metadata.") },
    });
    if (resourceType === "query") continue;
    const properties: Record<string, Schema> = {
      apiVersion: { ...schema.properties?.apiVersion },
      kind: { type: "string", description: `Always ${kind}List.` },
      metadata: refer(listMetaName, "Standard list metadata."),
      items: {
        type: "array",
        description: `The ${kind} objects.`,
        items: refer(definitionName(group, kind)),
      },
    };
    define(`${kind}List`, {
      type: "object",
      description: `A list of ${kind} objects.`,
      required: ["items"],
      properties,
    });
  }
  return definitions;
}

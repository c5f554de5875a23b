import { createHash } from "node:crypto";
import type { OpenAPIV2, OpenAPIV3 } from "openapi-types";
import { apiVersionName, type Group } from "../../registry/generic/kind.ts";
import type { Schema } from "../../registry/generic/schema/fields.ts";
import type { App, Reply } from "../http.ts";
import { allowsJson, parseAccept } from "../negotiation.ts";
import { sendText } from "../responses.ts";
import { buildDefinitions, buildOperations, type Operation } from "./operations.ts";

const info = { title: "Chandler", version: apiVersionName };

export function openApiRoutes(app: App, groups: readonly Group[]): void {
  const v2 = lazyDocument(() => v2Document(groups));
  const v3 = groups.map((group) => ({
    path: `apis/${group.name}/${apiVersionName}`,
    document: lazyDocument(() => v3Document(group)),
  }));
  const index = lazyDocument(() => ({
    paths: Object.fromEntries(
      v3.map(({ path, document }) => [
        path,
        { serverRelativeURL: `/openapi/v3/${path}?hash=${document().hash}` },
      ]),
    ),
  }));

  app.get("/openapi/v3", (_, reply) => sendDocument(reply, index()));
  for (const { path, document } of v3)
    app.get(`/openapi/v3/${path}`, (_, reply) => sendDocument(reply, document()));
  app.get("/openapi/v2", (request, reply) => {
    if (parseAccept(request.headers.accept).some(allowsJson)) return sendDocument(reply, v2());
    // kubectl takes v2 only as protobuf. Zero bytes are a valid empty document, which leaves validation to the server.
    return sendText(reply, "application/com.github.proto-openapi.spec.v2.v1.0+protobuf", []);
  });
}

interface Document {
  json: string;
  hash: string;
}

function lazyDocument(build: () => object): () => Document {
  let document: Document | undefined;
  return () => {
    const json = document?.json ?? JSON.stringify(build());
    document ??= { json, hash: createHash("sha256").update(json).digest("hex") };
    return document;
  };
}

async function sendDocument(reply: Reply, { json, hash }: Document): Promise<void> {
  reply.header("etag", `"${hash}"`);
  if (reply.request.headers["if-none-match"] === `"${hash}"`) await reply.code(304).send();
  else await sendText(reply, "application/json", [json]);
}

function groupByPath<T>(
  operations: Operation[],
  render: (operation: Operation) => T,
): Record<string, Record<string, T>> {
  const paths: Record<string, Record<string, T>> = {};
  for (const operation of operations)
    paths[operation.path] = { ...paths[operation.path], [operation.method]: render(operation) };
  return paths;
}

function v3Document(group: Group): OpenAPIV3.Document {
  const refer = (name: string): OpenAPIV3.ReferenceObject => ({ $ref: `#/components/schemas/${name}` });
  const content = (mediaTypes: string[], definition?: string): Record<string, OpenAPIV3.MediaTypeObject> =>
    Object.fromEntries(mediaTypes.map((type) => [type, { schema: definition ? refer(definition) : {} }]));
  const paths = groupByPath<OpenAPIV3.OperationObject>(
    buildOperations(group),
    ({ common, parameters, body, response }) => ({
      ...common,
      parameters: parameters.map(({ type, ...parameter }) => ({
        ...parameter,
        required: parameter.in === "path",
        schema: { type },
      })),
      requestBody: body && { required: body.isRequired, content: content(body.mediaTypes, body.definition) },
      responses: {
        [response.code]: {
          description: "Success",
          content: content([response.mediaType], response.definition),
        },
      },
    }),
  );
  const schemas = buildDefinitions(group, (name, description) => ({ description, allOf: [refer(name)] }));
  return {
    openapi: "3.0.0",
    info,
    paths,
    components: { schemas: schemas as Record<string, OpenAPIV3.SchemaObject> },
  };
}

function v2Document(groups: readonly Group[]): OpenAPIV2.Document {
  const refer = (name: string, description?: string): OpenAPIV2.ReferenceObject =>
    ({ description, $ref: `#/definitions/${name}` }) as OpenAPIV2.ReferenceObject;
  const bodyParameter = ({ isRequired, definition }: NonNullable<Operation["body"]>): OpenAPIV2.Parameter => {
    const schema = definition ? refer(definition) : { type: "object" };
    return { name: "body", in: "body", required: isRequired, schema };
  };
  const paths = groupByPath<OpenAPIV2.OperationObject>(
    groups.flatMap(buildOperations),
    ({ common, parameters, body, response }) => ({
      ...common,
      consumes: body?.mediaTypes,
      produces: [response.mediaType],
      parameters: [
        ...parameters.map((parameter) => ({ ...parameter, required: parameter.in === "path" })),
        ...(body ? [bodyParameter(body)] : []),
      ],
      responses: {
        [response.code]: {
          description: "Success",
          schema: response.definition ? refer(response.definition) : undefined,
        },
      },
    }),
  );
  const definitions = groups.flatMap((group) => Object.entries(buildDefinitions(group, refer)));
  return {
    swagger: "2.0",
    info,
    paths,
    definitions: Object.fromEntries(
      definitions.map(([name, schema]) => [name, simplifyForV2(schema)]),
    ) as OpenAPIV2.DefinitionsObject,
  };
}

/** The v2 document is merged into the cluster's own and read by old clients, so it says no more than it must. */
function simplifyForV2({ properties, items, additionalProperties, ...rest }: Schema): Schema {
  const isOpen = rest["x-kubernetes-preserve-unknown-fields"];
  return {
    ...rest,
    default: undefined,
    properties:
      properties && !isOpen
        ? Object.fromEntries(
            Object.entries(properties).map(([name, schema]) => [name, simplifyForV2(schema)]),
          )
        : undefined,
    items: items && simplifyForV2(items),
    additionalProperties: additionalProperties && simplifyForV2(additionalProperties),
  };
}

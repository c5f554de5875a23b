import { resourceLocation } from "../../../artifacts/formats/ocm/location.ts";
import { indexNestedDigests, withNestedDigests } from "../../../artifacts/formats/ocm/nested-digests.ts";
import type { Descriptor, GraphNode, Resource } from "../../../artifacts/formats/ocm/types.ts";
import type { Budget } from "../../../lib/cel/budget.ts";
import { FieldExpression } from "../../../lib/cel/field-expression.ts";
import { cloneJson } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, setOwn } from "../../../lib/json/object.ts";
import { compilePath } from "../../../lib/json/path.ts";
import type { Graph } from "../graph-file.ts";
import type { Criteria } from "../question.ts";
import { variables } from "./variables.ts";

type Field = [key: string, read: (bindings: JsonObject) => unknown];
type Describe = (node: GraphNode) => Descriptor;

/** A Projection gives the results for one selected node: rows of fields, or its whole descriptor. */
export type Projection = (node: GraphNode) => Iterable<object>;

export function compileProjection(
  graph: Graph,
  { discoveryFields = {}, extract = {} }: Criteria,
  budget: Budget,
): Projection {
  for (const mode of ["byResources", "byComponents"] as const) {
    if (!extract[mode]) continue;
    const fields = Object.entries(extract[mode]).map(([key, source]): Field => {
      const expression = compileExtract(`${mode}.${key}`, source, variables[mode]);
      return [key, (bindings) => expression.optionalValue(bindings, budget)];
    });
    const located = locateFor(graph, Object.values(extract[mode]));
    return mode === "byResources"
      ? perResource(fields, located ?? completeDigests(graph), !located)
      : perComponent(fields, located ?? asWritten);
  }
  const paths = Object.entries(discoveryFields);
  if (paths.length === 0) return ({ descriptor }) => [descriptor];
  const fields = paths.map(([key, path]): Field => [key, compilePath(path)]);
  const reads = (pattern: RegExp): boolean => paths.some(([, path]) => pattern.test(path));
  return reads(/^resource\./)
    ? perResource(fields, completeDigests(graph), reads(/^resource($|\.location)/))
    : perComponent(fields, asWritten);
}

/** Returns the results of extract.expression, which sees all selected nodes at once. */
export function evaluateList(graph: Graph, nodes: GraphNode[], source: string, budget: Budget): JsonObject[] {
  if (nodes.length === 0) return [];
  const expression = compileExtract("expression", source, variables.expression);
  const rows = expression.value({ components: nodes.map(locateFor(graph, [source]) ?? asWritten) }, budget);
  if (!Array.isArray(rows) || !rows.every(isJsonObject))
    throw expression.failure("the expression must give a list of objects");
  return rows;
}

function compileExtract(field: string, source: string, names: string[]): FieldExpression {
  return new FieldExpression(`spec.extract.${field}`, source, names, "ExtractFailed");
}

function buildRow(fields: Field[], bindings: JsonObject): JsonObject {
  const row: JsonObject = {};
  for (const [key, read] of fields) setOwn(row, key, read(bindings) ?? undefined);
  return row;
}

/** Only a ComponentFeed reads the repository, because a user's path or expression cannot name it. */
function perComponent(fields: Field[], describe: Describe): Projection {
  return (node) => [buildRow(fields, { component: describe(node).component, repository: node.repository })];
}

function perResource(fields: Field[], describe: Describe, addsLocation: boolean): Projection {
  return function* (node) {
    const { component } = describe(node);
    for (const resource of component.resources)
      yield buildRow(fields, { component, resource: addsLocation ? withLocation(resource, node) : resource });
  };
}

const asWritten: Describe = ({ descriptor }) => descriptor;

/** The root's nestedDigests are proven only in a verified graph, and are then the resources' signed digests. */
function completeDigests({ verified, nodes: [root] }: Graph): Describe {
  const signed = verified && root && indexNestedDigests(root.descriptor);
  return signed ? ({ descriptor }) => withNestedDigests(descriptor, signed) : asWritten;
}

function withLocation(resource: Resource, node: GraphNode): Resource {
  const location = resourceLocation(resource, node);
  return location ? { ...resource, location: cloneJson(location) } : resource;
}

/** A descriptor's own list of resources gets locations only for expressions that look for one there. */
function locateFor(graph: Graph, sources: string[]): Describe | undefined {
  if (!sources.some((source) => /\bresources\b/.test(source) && /\blocation\b/.test(source)))
    return undefined;
  const complete = completeDigests(graph);
  return (node) => {
    const descriptor = complete(node);
    const resources = descriptor.component.resources.map((resource) => withLocation(resource, node));
    return { ...descriptor, component: { ...descriptor.component, resources } };
  };
}

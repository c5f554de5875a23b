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

/** Returns the results for the selected nodes: rows of fields, an expression's list, or whole descriptors. */
export function project(
  graph: Graph,
  nodes: Iterable<GraphNode>,
  { discoveryFields = {}, extract = {} }: Criteria,
  budget: Budget,
): Iterable<object> {
  const sources = [extract.expression, ...Object.values({ ...extract.byComponents, ...extract.byResources })];
  // A whole descriptor stays as it was written, unless an expression looks for a location in it.
  const seen = sources.some(looksForLocation) ? withLocations(graph, nodes) : nodes;
  if (extract.expression !== undefined) return evaluateList([...seen], extract.expression, budget);
  for (const mode of ["byResources", "byComponents"] as const) {
    if (!extract[mode]) continue;
    const fields = Object.entries(extract[mode]).map(([key, source]): Field => {
      const expression = compileExtract(`${mode}.${key}`, source, variables[mode]);
      return [key, (bindings) => expression.optionalValue(bindings, budget)];
    });
    return buildRows(graph, seen, fields, mode === "byResources");
  }
  const paths = Object.entries(discoveryFields);
  if (paths.length === 0) return listDescriptors(nodes);
  const fields = paths.map(([key, path]): Field => [key, compilePath(path)]);
  const reads = (pattern: RegExp): boolean => paths.some(([, path]) => pattern.test(path));
  return buildRows(graph, nodes, fields, reads(/^resource\./), reads(/^resource($|\.location)/));
}

/** The root's nestedDigests are proven only in a verified graph, and are then the resources' signed digests. */
function completeDigests({ verified, nodes: [root] }: Graph): (node: GraphNode) => Descriptor {
  const signed = verified && root && indexNestedDigests(root.descriptor);
  return ({ descriptor }) => (signed ? withNestedDigests(descriptor, signed) : descriptor);
}

function withLocation(resource: Resource, node: GraphNode): Resource {
  const location = resourceLocation(resource, node);
  return location ? { ...resource, location: cloneJson(location) } : resource;
}

function looksForLocation(source = ""): boolean {
  return /\bresources\b/.test(source) && /\blocation\b/.test(source);
}

function* withLocations(graph: Graph, nodes: Iterable<GraphNode>): Iterable<GraphNode> {
  const complete = completeDigests(graph);
  for (const node of nodes) {
    const descriptor = complete(node);
    const resources = descriptor.component.resources.map((resource) => withLocation(resource, node));
    yield { ...node, descriptor: { ...descriptor, component: { ...descriptor.component, resources } } };
  }
}

function* listDescriptors(nodes: Iterable<GraphNode>): Iterable<object> {
  for (const { descriptor } of nodes) yield descriptor;
}

function* buildRows(
  graph: Graph,
  nodes: Iterable<GraphNode>,
  fields: Field[],
  isPerResource: boolean,
  readsLocation = true,
): Iterable<JsonObject> {
  const buildRow = (bindings: JsonObject): JsonObject => {
    const row: JsonObject = {};
    for (const [key, read] of fields) setOwn(row, key, read(bindings) ?? undefined);
    return row;
  };
  const complete = isPerResource && completeDigests(graph);
  for (const node of nodes) {
    const { component } = complete ? complete(node) : node.descriptor;
    // Only a ComponentFeed reads the repository, because a user's path cannot start with it.
    if (!isPerResource) yield buildRow({ component, repository: node.repository });
    for (const resource of isPerResource ? component.resources : [])
      yield buildRow({ component, resource: readsLocation ? withLocation(resource, node) : resource });
  }
}

function compileExtract(field: string, source: string, names: string[]): FieldExpression {
  return new FieldExpression(`spec.extract.${field}`, source, names, "ExtractFailed");
}

function evaluateList(nodes: GraphNode[], source: string, budget: Budget): JsonObject[] {
  if (nodes.length === 0) return [];
  const expression = compileExtract("expression", source, variables.expression);
  const rows = expression.value({ components: nodes.map((node) => node.descriptor) }, budget);
  if (!Array.isArray(rows) || !rows.every(isJsonObject))
    throw expression.failure("the expression must give a list of objects");
  return rows;
}

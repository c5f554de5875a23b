import type { Reference } from "../../artifacts/formats/ocm/types.ts";
import type { Connection } from "../connection.ts";
import type { Diagram, Edge, Node } from "../diagrams/diagram.ts";
import type { Graph } from "../diagrams/graph.ts";
import { paint } from "../terminal/style.ts";
import { safeLine } from "../terminal/text.ts";
import type { Branch } from "../terminal/tree.ts";
import { type Answered, askComponent, type ComponentVersion } from "./ask.ts";

type Row = ComponentVersion & { references?: Reference[] };
type Answer = Answered<Row>["status"];

const keyOf = ({ name, version }: ComponentVersion): string => `${name}:${version}`;
const targetOf = ({ componentName, version }: Reference): ComponentVersion => ({
  name: componentName,
  version,
});

export async function componentGraph(connection: Connection, name: string): Promise<Graph> {
  const { status } = await askComponent<Row>(connection, {
    componentRef: { name },
    discoveryFields: {
      name: "component.name",
      version: "component.version",
      references: "component.componentReferences",
    },
  });
  return { asTree: () => buildTree(status), asDiagram: () => buildDiagram(name, status) };
}

/** Returns the alias of a reference, if it says more than the component's name does. */
function aliasOf({ name, componentName }: Reference): string | undefined {
  return componentName.endsWith(`/${name}`) ? undefined : name;
}

/** A component's references are shown once, where it is nearest to the root. */
function buildTree({ component: root, results, unresolved = [] }: Answer): Branch {
  const rows = new Map(results.map((row) => [keyOf(row), row]));
  const faults = new Map(unresolved.map((missing) => [keyOf(missing), missing.message]));
  const firstReference = new Map<string, Reference | undefined>([[keyOf(root), undefined]]);
  for (const key of firstReference.keys())
    for (const reference of rows.get(key)?.references ?? [])
      if (!firstReference.has(keyOf(targetOf(reference))))
        firstReference.set(keyOf(targetOf(reference)), reference);

  const buildBranch = (component: ComponentVersion, via?: Reference): Branch => {
    const key = keyOf(component);
    const references = rows.get(key)?.references ?? [];
    const isRepeat = firstReference.get(key) !== via;
    const alias = via && aliasOf(via);
    const parts = [
      `${safeLine(component.name)} ${paint("cyan", safeLine(component.version))}`,
      alias && paint("dim", `as ${safeLine(alias)}`),
      isRepeat && references.length > 0 && paint("dim", "(references shown elsewhere)"),
      !rows.has(key) && paint("red", safeLine(`unresolved: ${faults.get(key) ?? "not found"}`)),
    ];
    return {
      text: parts.filter(Boolean).join("  "),
      children: () =>
        isRepeat ? [] : references.map((reference) => buildBranch(targetOf(reference), reference)),
    };
  };
  return buildBranch(root);
}

function buildDiagram(title: string, { component: root, results }: Answer): Diagram {
  const nodes = new Map<string, Node>(
    results.map((row) => [
      keyOf(row),
      { lines: [row.name, row.version], look: keyOf(row) === keyOf(root) ? "head" : "plain" },
    ]),
  );
  const ensureNode = (component: ComponentVersion): Node => {
    const node = nodes.get(keyOf(component)) ?? {
      lines: [component.name, `${component.version} (unresolved)`],
      look: "missing",
    };
    nodes.set(keyOf(component), node);
    return node;
  };
  const edges = results.flatMap((row) =>
    (row.references ?? []).map(
      (reference): Edge => ({
        from: ensureNode(row),
        to: ensureNode(targetOf(reference)),
        label: aliasOf(reference),
      }),
    ),
  );
  return { title, direction: "LR", sections: [{ nodes: [...nodes.values()], edges }] };
}

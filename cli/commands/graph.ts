import type { Command } from "commander";
import { type ConnectionFlags, withConnection, withConnectionFlags } from "../connection.ts";
import type { Graph } from "../diagrams/graph.ts";
import { repeated } from "../flag-values.ts";
import { outputOption, print } from "../output.ts";

interface GraphFlags extends ConnectionFlags {
  channel?: string[];
  output: string;
}

const formats = ["tree", "mermaid", "dot", "svg"];

export function addGraph(program: Command): void {
  const graph = program
    .command("graph")
    .description("draw a package's upgrades, or a component's references")
    .on("command:*", () => {
      throw new Error('say what to draw, with "graph package NAME" or "graph component NAME"');
    });

  const ofPackage = graph
    .command("package")
    .description("draw the upgrade graph of each channel of a package")
    .argument("<[catalog:]package>", "the package; the catalog may be left out if only one holds it")
    .option("--channel <name>", "only this channel (repeatable)", repeated(String))
    .addOption(outputOption(...formats));
  withConnectionFlags(ofPackage).action(async (name: string, flags: GraphFlags) => {
    const { packageGraph } = await import("../catalog/package-graph.ts");
    await draw(
      await withConnection(flags, (connection) => packageGraph(connection, name, flags.channel)),
      flags,
    );
  });

  const ofComponent = graph
    .command("component")
    .description("draw the component versions that a Component refers to, at any depth")
    .argument("<name>", 'the name of a Component object, as "kubectl get components" lists it')
    .addOption(outputOption(...formats));
  withConnectionFlags(ofComponent, { namespaced: true }).action(async (name: string, flags: GraphFlags) => {
    const { componentGraph } = await import("../discovery/component-graph.ts");
    await draw(await withConnection(flags, (connection) => componentGraph(connection, name)), flags);
  });
}

async function draw(graph: Graph, { output }: GraphFlags): Promise<void> {
  const { render } = await import("../diagrams/graph.ts");
  print(await render(graph, output));
}

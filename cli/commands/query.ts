import { type Command, InvalidArgumentError, Option } from "commander";
import { withConnectionFlags } from "../connection.ts";
import type { Pair, QueryFlags } from "../discovery/question.ts";
import { repeated } from "../flag-values.ts";
import { outputOption } from "../output.ts";

const selectorHelp = `
A selector is a list of clauses, with commas between them, that must all hold:
  name=kro    name!=kro    name in (kro,flux)    name notin (kro)    arch    !arch
  version>=1.2,<2    version^1.2    version~1.2    labels.tier=gold    labels.tier
A resource also has its type, as in --resource type=helmChart.

Example:
  chandler query service-catalog --reference 'version>=2.6' --resource name=image \\
    --field component.version --field resource.location.repository`;

export function addQuery(program: Command): void {
  const projections = ["field", "byResource", "byComponent", "extract"];
  const projection = (flags: string, description: string): Option => {
    const option = new Option(flags, description);
    return option.conflicts(projections.filter((other) => other !== option.attributeName()));
  };
  const command = program
    .command("query")
    .summary("select from an OCM component's graph")
    .description("Select component versions and resources from the graph of a Component.")
    .argument("<component>", "the name of the Component object")
    .optionsGroup("Selecting:")
    .option("--reference <selector>", "components that a matching reference points to", repeated(String))
    .option("--component <selector>", "components that match", repeated(String))
    .option("--resource <selector>", "resources that match", repeated(String))
    .option("--reference-expression <cel>", "as --reference, with CEL over `identity` and `labels`")
    .option("--component-expression <cel>", "the same for components")
    .option("--resource-expression <cel>", "the same for resources")
    .optionsGroup("Columns (choose one sort; the first three repeat):")
    .addOption(
      projection(
        "--field <[key=]path>",
        "a path such as component.version or resource.location.tag",
      ).argParser(repeated(parseField)),
    )
    .addOption(
      projection("--by-resource <key=cel>", "CEL over `component` and `resource`").argParser(
        repeated(parsePair),
      ),
    )
    .addOption(projection("--by-component <key=cel>", "CEL over `component`").argParser(repeated(parsePair)))
    .addOption(projection("--extract <cel>", "CEL over `components` that gives a list of objects"))
    .optionsGroup("Options:")
    .addOption(outputOption("table", "json", "yaml", "discovery"))
    .option("--name <name>", "the name for -o discovery (default: the Component's)")
    .addHelpText("after", selectorHelp);
  withConnectionFlags(command, { namespaced: true }).action(async (component: string, flags: QueryFlags) =>
    (await import("../discovery/query.ts")).query(component, flags),
  );
}

function parsePair(text: string): Pair {
  const [, key, value] = /^([\w./-]+)=(?!=)(.+)$/s.exec(text) ?? [];
  if (!key || !value) throw new InvalidArgumentError("Expected KEY=VALUE.");
  return [key, value];
}

/** The key is "" when it is to be derived from the path. */
function parseField(text: string): Pair {
  return text.includes("=") ? parsePair(text) : ["", text];
}

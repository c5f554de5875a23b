import { type Command, InvalidArgumentError, Option } from "commander";
import type { SearchFlags } from "../catalog/search.ts";
import { type ConnectionFlags, withConnection, withConnectionFlags } from "../connection.ts";
import { parseBundle, parseCount, repeated } from "../flag-values.ts";
import { outputOption } from "../output.ts";

export function addSearch(program: Command): void {
  const command = program
    .command("search")
    .summary("find packages in the catalogs")
    .description("Find packages in the catalogs, best match first, each at its newest matching version.")
    .argument("[words...]", "words that must all occur in a package's names, keywords or descriptions")
    .option("--catalog <name>", "only in this catalog (repeatable)", repeated(String))
    .option("-l, --selector <labels>", "only in catalogs with these labels, such as tier=trusted")
    .option("--package <name>", "only this package")
    .option("--provides-api <api>", "only bundles that provide GROUP/KIND or GROUP/VERSION/KIND", parseApi)
    .addOption(
      new Option("--install-mode <mode>", "only bundles that support this mode").choices([
        "AllNamespaces",
        "OwnNamespace",
        "SingleNamespace",
        "MultiNamespace",
      ]),
    )
    .option("--channel <name>", "only bundles in this channel (repeatable)", repeated(String))
    .option("--version <range>", "only versions in this range, such as '>=1.2, <2'")
    .option(
      "--upgrade-from <bundle>",
      "only what BUNDLE or BUNDLE@VERSION can upgrade to in one step",
      parseBundle,
    )
    .option("--expression <cel>", "only bundles for which this CEL over `bundle` is true")
    .option("--all-versions", "every matching version, not only the newest")
    .option("--limit <count>", "at most this many", parseCount)
    .addOption(outputOption("table", "wide", "json", "yaml"));
  withConnectionFlags(command).action(async (words: string[], flags: SearchFlags & ConnectionFlags) => {
    const { search } = await import("../catalog/search.ts");
    await withConnection(flags, (connection) => search(connection, words, flags));
  });
}

function parseApi(text: string): SearchFlags["providesApi"] {
  const [, group, version, kind] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
  if (!group || !kind)
    throw new InvalidArgumentError(
      "Expected GROUP/KIND or GROUP/VERSION/KIND, such as cert-manager.io/Issuer.",
    );
  return { group, version, kind };
}

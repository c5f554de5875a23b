import { type Command, InvalidArgumentError, Option } from "commander";
import { isRegistryPrefix } from "../../artifacts/formats/oci/reference.ts";
import { withConnectionFlags } from "../connection.ts";
import { repeated } from "../flag-values.ts";
import type { MirrorFlags } from "../mirror/mirror.ts";
import type { PackageRequest } from "../mirror/select.ts";
import { withSourceFlags } from "../source-flags.ts";

const examples = `
Examples:
  chandler mirror --catalog operatorhub --package etcd --package 'argocd-operator@>=0.14' --to-dir usb
  chandler mirror --from-dir usb --to registry.site.example/operators | kubectl apply -f -`;

export function addMirror(program: Command): void {
  const command = program
    .command("mirror")
    .summary("copy packages and their images to a disconnected site")
    .description(
      "Copy bundles of a catalog, their dependencies and every image that they name, with a catalog of just those bundles. With --to, print a ClusterCatalog that uses the copy. Only what is missing is copied, so after an interruption, run it again. The exit code is 2 if a bundle was left out.",
    )
    .optionsGroup("What to copy:")
    .option("--catalog <name>", "the ClusterCatalog to copy from")
    .option(
      "--package <name[@range]>",
      "the versions in the range, or without one the head of each channel (repeatable)",
      repeated(parsePackage),
    )
    .option("--installed", "every upgrade path from what the cluster runs to the head")
    .option(
      "--default-channel <package=channel>",
      "a new default, for a package whose own is not copied (repeatable)",
      repeated(parseDefaultChannel),
    )
    .addOption(
      new Option("--from-dir <dir>", "what --to-dir wrote there; this needs no server").conflicts([
        "catalog",
        "package",
        "installed",
        "defaultChannel",
        "toDir",
      ]),
    )
    .optionsGroup("Where to:")
    .option("--to <registry/path>", "a registry, or a path in one", parseTarget)
    .addOption(new Option("--to-dir <dir>", "a folder, as an OCI image layout").conflicts("to"))
    .option("--dry-run", "list the images and their size, and copy nothing")
    .optionsGroup("Registries (your Docker logins are used too):")
    .addHelpText("after", examples);
  withConnectionFlags(withSourceFlags(command)).action(async (flags: MirrorFlags) =>
    (await import("../mirror/mirror.ts")).mirror(flags),
  );
}

function parsePackage(text: string): PackageRequest {
  const [, name, range] = /^([^@\s]+)(?:@(.+))?$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Expected NAME or NAME@RANGE, such as etcd@>=0.9.");
  return { name, range };
}

function parseDefaultChannel(text: string): [packageName: string, channel: string] {
  const [, name, channel] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (!name || !channel) throw new InvalidArgumentError("Expected PACKAGE=CHANNEL.");
  return [name, channel];
}

function parseTarget(text: string): string {
  const target = text.replace(/\/+$/, "");
  if (!isRegistryPrefix(target))
    throw new InvalidArgumentError(
      "Expected REGISTRY/PATH in lower case with no scheme or tag, such as registry.example:5000/operators.",
    );
  return target;
}

import { type Command, InvalidArgumentError } from "commander";
import { defaultPrefix } from "../server/etcd-options.ts";

export function withEtcdFlags(command: Command): Command {
  return command
    .optionsGroup("Storage in etcd, for several replicas:")
    .option("--etcd-servers <urls>", "the URLs of the etcd members, separated by commas", parseServers)
    .option(
      "--etcd-cafile <file>",
      "the CA certificates to verify etcd with, in PEM (default: the public CAs)",
    )
    .option("--etcd-certfile <file>", "the client certificate for etcd, in PEM")
    .option("--etcd-keyfile <file>", "the private key of that certificate, in PEM")
    .option(
      "--etcd-prefix <prefix>",
      `the prefix of all of Chandler's keys in etcd (default: ${defaultPrefix})`,
      parsePrefix,
    )
    .optionsGroup("Options:");
}

function parseServers(text: string, earlier: string[] = []): string[] {
  // An InvalidArgumentError would repeat the password in the log.
  if (text.includes("@"))
    throw new Error("--etcd-servers takes no login: use --etcd-certfile and --etcd-keyfile");
  const servers = text.split(",").map((item) => {
    const url = URL.parse(item.trim());
    if (!url || !/^https?:$/.test(url.protocol) || url.href !== `${url.origin}/`)
      throw new InvalidArgumentError("Expected URLs with no path, such as https://etcd-0.example:2379.");
    return url.origin;
  });
  return [...earlier, ...servers];
}

function parsePrefix(text: string): string {
  if (!/[^/\s]/.test(text)) throw new InvalidArgumentError(`Expected a path such as ${defaultPrefix}.`);
  return text;
}

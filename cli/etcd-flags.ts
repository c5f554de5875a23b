import { type Command, InvalidArgumentError } from "commander";
import { defaultPrefix } from "../server/etcd-options.ts";

export function withEtcdFlags(command: Command): Command {
  return command
    .optionsGroup("Storage in etcd, for several replicas:")
    .option("--etcd-servers <urls>", "the members of etcd, separated by commas", parseServers)
    .option("--etcd-cafile <file>", "the CAs of etcd, in PEM (default: the public ones)")
    .option("--etcd-certfile <file>", "the client certificate, in PEM")
    .option("--etcd-keyfile <file>", "its key")
    .option("--etcd-prefix <prefix>", `what all keys start with (default: ${defaultPrefix})`, parsePrefix)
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

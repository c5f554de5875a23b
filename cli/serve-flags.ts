import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { minMemoryLimit } from "../lib/memory/limit.ts";
import { certificateProviders } from "../registry/extension/render/target.ts";
import { type GroupName, groupNames } from "../server/groups.ts";
import { withEtcdFlags } from "./etcd-flags.ts";
import { parseBytes, repeated } from "./flag-values.ts";
import { parseHost, withSourceFlags } from "./source-flags.ts";

export function withServeFlags(command: Command): Command {
  command
    .option(
      "--data-dir <dir>",
      "the folder for stored objects and for content fetched from sources",
      ".chandler",
    )
    .option(
      "--bind-address <address>",
      "the address to listen on (default: 127.0.0.1; all addresses in a pod)",
    )
    .option("--port <port>", "the port to listen on; 0 picks a free one", parsePort, 8443)
    .option(
      "--kubeconfig <file>",
      "serve as an aggregated API of this cluster (default: the pod's cluster, or else standalone)",
    )
    .addOption(
      new Option("--standalone", "run standalone even in a pod that has a service account token").conflicts([
        "kubeconfig",
        "register",
      ]),
    )
    .option(
      "--register <host>",
      "register with the cluster of --kubeconfig, which must be able to reach this server at HOST",
      parseHostName,
    )
    .option(
      "--groups <list>",
      `serve only these API groups, separated by commas: ${groupNames.join(", ")}`,
      parseGroups,
    )
    .option("--source-root <dir>", "allow Directory catalogs and OCM transport archives below this folder")
    .option(
      "--allow-source <host>",
      "let namespaced objects connect only to this host, such as ghcr.io or *.example.com (repeatable)",
      repeated(parseHost),
    )
    .addOption(
      new Option("--webhook-certs <provider>", "who issues the certificates of installed operators' webhooks")
        .choices(certificateProviders)
        .default("chandler"),
    )
    .option(
      "--require-impersonation",
      "require each extension, object deployment and object set to name a service account that its author may impersonate",
    )
    .option(
      "--memory-limit <quantity>",
      "the memory to stay within, such as 2Gi (default: the container's limit, else the machine's memory)",
      parseBytes(minMemoryLimit),
    )
    .option(
      "--namespace-quota <quantity>",
      "the bytes of objects and content that one namespace may hold (default: a quarter of what the store may hold)",
      parseBytes(1),
    )
    .option("--examples", "load the examples, which need no network");
  return withEtcdFlags(withSourceFlags(command));
}

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Expected a number from 0 to 65535.");
  return Number(text);
}

function parseGroups(text: string): GroupName[] {
  const names = text.split(",").map((name) => name.trim().replace(/\.chandler\.dev$/, ""));
  const unknown = names.find((name) => !groupNames.includes(name as GroupName));
  if (unknown !== undefined)
    throw new InvalidArgumentError(`There is no group "${unknown}"; choose from ${groupNames.join(", ")}.`);
  return groupNames.filter((name) => names.includes(name));
}

function parseHostName(text: string): string {
  if (isIP(text) !== 4 && !/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/i.test(text)) {
    throw new InvalidArgumentError("Expected a host name or an IPv4 address; the port is that of --port.");
  }
  return text.toLowerCase();
}

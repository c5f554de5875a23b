// Every client command shares this file. `--help` loads it too, so the client is imported late.
import { type Command, Option } from "commander";
import type { ClusterClient } from "../cluster/client.ts";

export interface ConnectionFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface Connection {
  client: ClusterClient;
  server: string;
  /** The namespace comes from `-n`, or else from the context, or else is "default". */
  namespace: string;
  /** Returns the path of a Chandler group, such as "catalog". Throws, saying why, unless the group is served. */
  groupPath(group: string): Promise<string>;
}

export function withConnectionFlags(command: Command, { namespaced = false } = {}): Command {
  // As in kubectl, -n is accepted where it means nothing, so that an alias may hold it.
  const namespace = new Option("-n, --namespace <name>", "the namespace (default: that of the context)");
  return command
    .optionsGroup("Connection:")
    .addOption(namespace.hideHelp(!namespaced))
    .option("--kubeconfig <file>", "the kubeconfig (default: $KUBECONFIG, or ~/.kube/config)")
    .option("--context <name>", "the context in it (default: the current one)")
    .optionsGroup("Options:");
}

/** kubectl takes these flags before the command too. */
export function withLeadingFlagsLast(args: string[]): string[] {
  let count = 0;
  while (/^(-n|--(namespace|kubeconfig|context)(=|$))/.test(args[count] ?? ""))
    count += /^(-n|--\w+)$/.test(args[count] ?? "") ? 2 : 1;
  const end = args.includes("--", count) ? args.indexOf("--", count) : args.length;
  return [...args.slice(count, end), ...args.slice(0, count), ...args.slice(end)];
}

/** Runs `work` against the server that the flags choose, and rewords the refusals that any command may meet. */
export async function withConnection<T>(
  flags: ConnectionFlags,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const { ClusterClient, ClusterError } = await import("../cluster/client.ts");
  const { chooseContext } = await import("../cluster/kubeconfig.ts");
  const context = await chooseContext(flags.kubeconfig, flags.context);
  const { server } = context.cluster;
  const client = new ClusterClient(context);

  const groupPath = async (group: string): Promise<string> => {
    const name = `${group}.chandler.dev`;
    const path = `/apis/${name}/v1alpha1`;
    try {
      await client.request("GET", path);
      return path;
    } catch (error) {
      if (ClusterError.is(error, 404))
        throw new Error(
          `${server} does not serve ${name}: Chandler is not installed there, or its --groups flag leaves that group out; check that your kubeconfig and context name the right cluster`,
        );
      if (ClusterError.is(error, 503))
        throw new Error(
          `${server} cannot reach Chandler: see "kubectl describe apiservice v1alpha1.${name}"`,
        );
      throw error;
    }
  };

  try {
    return await work({
      client,
      server,
      namespace: flags.namespace || context.namespace || "default",
      groupPath,
    });
  } catch (error) {
    if (ClusterError.is(error, 401))
      throw new Error(
        `${server} does not accept your credentials: log in again, or choose another --context`,
      );
    if (ClusterError.is(error, 0))
      throw new Error(`${(error as Error).message}; ${adviseOnConnection(error as Error)}`);
    throw error;
  } finally {
    client.close();
  }
}

function adviseOnConnection({ message }: Error): string {
  return /certificate/.test(message)
    ? "check that the kubeconfig holds this server's current CA and address"
    : "check that the server is running, and that your kubeconfig and context name the right one";
}

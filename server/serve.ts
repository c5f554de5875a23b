import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { inspectFolder } from "../storage/folder/inspect.ts";
import type { ServeFlags } from "./flags.ts";
import { apiGroups, groupNames } from "./groups.ts";
import type { Server } from "./server.ts";

/** Serves until SIGTERM or SIGINT. */
export async function serve(flags: ServeFlags): Promise<void> {
  const signalled = Promise.race(["SIGTERM", "SIGINT"].map((signal) => once(process, signal)));
  // A stop during a slow start need not wait for it: nothing is acknowledged before it is on disk.
  const server = await Promise.race([start(flags), signalled.then(() => undefined)]);
  if (!server) return;
  // On a machine with memory to spare, V8 lets garbage grow to three times what is live before it collects.
  // Set this flag after startup, which makes little garbage.
  setFlagsFromString("--heap-growing-percent=20");
  console.log(formatGreeting(server, flags));
  await signalled;
  // npm passes on a signal that the terminal has sent already; the second must not cut the drain short.
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => {});
  await server.stop();
}

/** Verifying the log takes longest, so its thread begins before the rest of the program loads. */
async function start(flags: ServeFlags): Promise<Server> {
  const inspection = flags.etcdServers ? undefined : inspectFolder(flags.dataDir);
  // A failure is reported when the log is opened, after any mistake in the flags.
  inspection?.catch(() => {});
  const [{ createLogger }, { startServer }] = await Promise.all([
    import("./logger.ts"),
    import("./server.ts"),
  ]);
  return startServer(flags, createLogger(), {}, inspection);
}

function formatGreeting({ url, kubeconfig = "" }: Server, { examples, groups }: ServeFlags): string {
  const quoted = /^[\w./-]+$/.test(kubeconfig) ? kubeconfig : `'${kubeconfig.replaceAll("'", `'\\''`)}'`;
  const commands = [
    ...(kubeconfig ? [`export KUBECONFIG=${quoted}`] : []),
    ...(examples
      ? (groups ?? groupNames).flatMap((name) => apiGroups[name].commandsToTry ?? [])
      : ["kubectl api-resources | grep chandler.dev"]),
  ];
  return `Chandler is ready at ${url}. Try, in another terminal:\n\n${commands.map((line) => `  ${line}\n`).join("")}`;
}

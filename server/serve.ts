import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import type { ServeFlags } from "./flags.ts";
import { apiGroups, groupNames } from "./groups.ts";
import { createLogger } from "./logger.ts";
import { type Server, startServer } from "./server.ts";

/** Serves until SIGTERM or SIGINT. */
export async function serve(flags: ServeFlags): Promise<void> {
  const logger = createLogger();
  const signalled = Promise.race(["SIGTERM", "SIGINT"].map((signal) => once(process, signal)));
  // A stop during a slow start need not wait for it: nothing is acknowledged before it is on disk.
  const server = await Promise.race([startServer(flags, logger), signalled.then(() => undefined)]);
  if (!server) return;
  // On a machine with memory to spare, V8 lets garbage grow to three times what is live before it collects.
  // Set this flag after startup, which makes little garbage.
  setFlagsFromString("--heap-growing-percent=30");
  console.log(formatGreeting(server, flags));
  await signalled;
  // npm passes on a signal that the terminal has sent already; the second must not cut the drain short.
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => {});
  await server.stop();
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

import { join } from "node:path";
import { pino } from "pino";
import { apiClient, CATALOG, connectionOf, discoveryPath } from "./api.ts";
import { freePort, projectRoot, scratch, until } from "./environment.ts";
import { withSharedKeys } from "./keys.ts";
import { kubectlFor } from "./kubectl.ts";
import { launch } from "./processes.ts";

export const chandlerBin = join(projectRoot, "dist/cli/main.js");

function clientsFor(kubeconfig) {
  return { kubeconfig, api: apiClient(connectionOf(kubeconfig)), kubectl: kubectlFor(kubeconfig) };
}

/** Waits for a launched `chandler serve` to say that it is ready, and returns its URL. */
export async function readyUrl(running) {
  let hasExited = false;
  running.exited.then(() => {
    hasExited = true;
  });
  const url = () => /is ready at (\S+)\. /.exec(running.stdout)?.[1];
  await until("chandler to be ready", () => url() || hasExited, 400_000);
  if (!url()) throw new Error(`chandler ended before it was ready: ${running.stderr}`);
  return url();
}

/**
 * Runs the real program, standalone or registered with `cluster`, in which case `api` and `kubectl` go
 * through the aggregator. `restart(signal?)` gives the next run, on the same folder and port.
 */
export async function startChandler({ flags = [], nodeFlags = [], dataDir, port, cluster } = {}) {
  dataDir ??= cluster ? scratch() : await withSharedKeys(scratch());
  port ??= await freePort();
  const hosting = cluster ? ["--kubeconfig", cluster.kubeconfig, "--register", "127.0.0.1"] : [];
  const running = launch(process.execPath, [
    ...nodeFlags,
    chandlerBin,
    "serve",
    "--data-dir",
    dataDir,
    "--port",
    String(port),
    ...hosting,
    ...flags,
  ]);
  const url = await readyUrl(running);
  const clients = clientsFor(cluster?.kubeconfig ?? join(dataDir, "kubeconfig"));
  if (cluster) await untilAggregated(clients.api);
  const stop = async (signal) => {
    const code = await running.stop(signal);
    clients.api.close();
    return code;
  };
  const restart = async (signal) => {
    await stop(signal);
    return startChandler({ flags, nodeFlags, dataDir, port, cluster });
  };
  return { ...clients, url, port, dataDir, process: running, stop, restart };
}

export async function untilAggregated(api) {
  const { items } = await api.get("/apis/apiregistration.k8s.io/v1/apiservices");
  for (const { metadata, spec } of items.filter((item) => item.spec.group?.endsWith(".chandler.dev"))) {
    const groupVersion = `${spec.group}/${spec.version}`;
    await until(`${metadata.name} to be served`, async () => {
      const discovery = await api.get("/apis", {
        accept: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
      });
      const { freshness } = discovery.items.find((group) => group.metadata.name === spec.group).versions[0];
      const { paths } = JSON.parse((await api.request("GET", "/openapi/v3")).bytes);
      return (
        freshness === "Current" && paths[`apis/${groupVersion}`] && (await api.get(`/apis/${groupVersion}`))
      );
    });
  }
}

/** Starts a standalone server in this process, for the settings that have no flag: see `Tuning` in server/wiring.ts. */
export async function startInProcess({ dataDir, ...flags } = {}, tuning = {}) {
  dataDir ??= await withSharedKeys(scratch());
  const { startServer } = await import("../../server/server.ts");
  const server = await startServer({ dataDir, port: 0, ...flags }, pino({ level: "silent" }), tuning);
  const clients = clientsFor(join(dataDir, "kubeconfig"));
  const stop = async () => {
    await server.stop();
    clients.api.close();
  };
  const restart = async () => {
    await stop();
    return startInProcess({ dataDir, ...flags }, tuning);
  };
  return { ...clients, url: server.url, dataDir, stop, restart };
}

const manifestBuilder = (group, kind) => (name, spec, metadata) => ({
  apiVersion: `${group}.chandler.dev/v1alpha1`,
  kind,
  metadata: { name, ...metadata },
  spec,
});

/** Each of these builders takes (name, spec, further metadata). */
export const manifests = {
  catalog: manifestBuilder("catalog", "ClusterCatalog"),
  catalogQuery: manifestBuilder("catalog", "CatalogQuery"),
  repository: manifestBuilder("discovery", "Repository"),
  component: manifestBuilder("discovery", "Component"),
  discovery: manifestBuilder("discovery", "Discovery"),
  discoveryQuery: manifestBuilder("discovery", "DiscoveryQuery"),
};

export const paths = {
  catalogs: `${CATALOG}/clustercatalogs`,
  repositories: `${discoveryPath()}/repositories`,
  components: `${discoveryPath()}/components`,
  discoveries: `${discoveryPath()}/discoveries`,
  results: `${discoveryPath()}/discoveryresults`,
};

// All packages share one control plane and one Chandler.
import { ClusterClient } from "../../cluster/client.ts";
import { ResourceMapper } from "../../cluster/resource-mapper.ts";
import { joinNames } from "../../registry/extension/render/target.ts";
import type { Run } from "../run.ts";
import { harness } from "../support.ts";
import { startWebhookStandIn } from "./webhooks.ts";

export interface World {
  client: ClusterClient;
  mapper: ResourceMapper;
  /** Writes a file below the folder from which Chandler reads catalogs. */
  writeCatalog(this: void, path: string, documents: object[]): void;
  stop(): Promise<void>;
}

export async function startWorld({ start }: Pick<Run, "start">): Promise<World> {
  const webhooks = await startWebhookStandIn();
  const { env } = process;
  const proxy = { HTTPS_PROXY: webhooks.url, https_proxy: webhooks.url, NO_PROXY: "", no_proxy: "" };
  process.env = { ...env, ...proxy };
  // No step needs the controller manager, which would only spend time on watching every new CRD.
  const cluster = await harness.startCluster({ controllerManager: false }).finally(() => {
    process.env = env;
  });
  const folders = harness.catalogFolders();
  const flags = ["--groups", "catalog,objectdeployment,extension", "--source-root", folders.root];
  const chandler = await start({ cluster, flags });
  const kubelet = await harness.runDeployments(cluster.api);
  const client = await ClusterClient.connect(cluster.kubeconfig);
  webhooks.findCertificate = async (service, namespace) => {
    const secret = await client.find<{ data?: Record<string, string> }>(
      `/api/v1/namespaces/${namespace}/secrets/${joinNames(service, "cert")}`,
    );
    const [cert, key] = ["tls.crt", "tls.key"].map((file) =>
      Buffer.from(secret?.data?.[file] ?? "", "base64"),
    );
    return cert?.length && key ? { cert, key } : undefined;
  };
  return {
    client,
    mapper: new ResourceMapper(client),
    writeCatalog: (path, documents) => folders.write(path, documents),
    async stop() {
      kubelet.stop();
      client.close();
      await chandler.stop();
      await cluster.stop();
      webhooks.stop();
    },
  };
}

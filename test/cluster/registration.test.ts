import { pino } from "pino";
import t from "tap";
import { ClusterClient, ClusterError } from "../../cluster/client.ts";
import { createNamespace, Registration } from "../../controllers/system/registration.ts";
import { startCluster } from "../support/cluster.ts";
import { freePort, needs, until } from "../support/environment.ts";

t.test(
  "a start that is tried again keeps one watch",
  needs({ tools: ["etcd", "kube-apiserver"] }),
  async (t) => {
    const cluster = await startCluster({ controllerManager: false });
    const client = await ClusterClient.connect(cluster.kubeconfig);
    await createNamespace(client, "chandler-system");
    let [failures, watches] = [2, 0];
    const [request, stream] = [client.request.bind(client), client.stream.bind(client)];
    client.request = async (method, path, options) => {
      if (options?.body?.metadata?.annotations && failures-- > 0) throw new ClusterError(503, "overloaded");
      return request(method, path, options);
    };
    client.stream = (...args) => {
      watches++;
      return stream(...args);
    };
    const registration = new Registration({
      client,
      namespace: "chandler-system",
      groups: ["catalog.chandler.dev"],
      external: { host: "127.0.0.1", port: await freePort() },
      bundle: async () => cluster.clientCa.certificate,
      logger: pino({ level: "silent" }),
    });
    t.teardown(async () => {
      await registration.stop();
      client.close();
      await cluster.stop();
    });

    await t.rejects(registration.start(), /overloaded/);
    await t.rejects(registration.start(), /overloaded/);
    await registration.start();
    await until("the watch", () => watches > 0);
    t.equal(watches, 1);
  },
);

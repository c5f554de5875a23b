// This test stands in for kube-apiserver, since the real one cannot be made to expire a watch or withhold an event.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import t from "tap";
import { ClusterClient } from "../../cluster/client.ts";
import { SharedWatches } from "../../cluster/shared-watches.ts";
import { scratch, until } from "../support/environment.ts";

t.test("a shared watch outlasts an expired version and a lost kind, and ends with its users", async (t) => {
  const streams = new Set();
  let [code, resourceVersion] = [429, "1"];
  const server = createServer((request, response) => {
    response.writeHead(code);
    if (code === 429) code = 200;
    if (response.statusCode === 200 && request.url.includes("watch=true")) {
      streams.add(response.on("close", () => streams.delete(response)));
      response.flushHeaders();
    } else {
      const items = [{ metadata: { name: "one", resourceVersion } }];
      response.end(JSON.stringify({ metadata: { resourceVersion }, items }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const kubeconfig = join(scratch(), "kubeconfig");
  const cluster = { server: `http://127.0.0.1:${server.address().port}`, "insecure-skip-tls-verify": true };
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      "current-context": "test",
      contexts: [{ name: "test", context: { cluster: "test" } }],
      clusters: [{ name: "test", cluster }],
    }),
  );
  const client = await ClusterClient.connect(kubeconfig);
  const [woken, errors] = [[], []];
  const watches = new SharedWatches(client, {
    labelSelector: "",
    onChange: (subscriber) => woken.push(subscriber),
    onError: (error) => errors.push(error),
  });
  t.teardown(() => {
    watches.stop();
    client.close();
    server.close();
  });
  const follow = (subscriber) => watches.follow(subscriber, { collectionPath: "/widgets", key: "one" });
  /** Ends the watch with this text, and gives the version that the subscribers see once they are woken. */
  const versionAfter = async (last) => {
    await until("one watch", () => streams.size === 1);
    woken.length = 0;
    for (const stream of streams) stream.end(last);
    await until("both to be woken", () => woken.includes("a") && woken.includes("b"));
    return follow("a");
  };

  t.same(
    await Promise.all([follow("a"), follow("b")]),
    ["1", "1"],
    "a first list that is refused is retried",
  );
  resourceVersion = "2";
  t.equal(await versionAfter('{"type":"ERROR","object":{"code":410,"message":"too old"}}\n'), "2");
  await until("one watch", () => streams.size === 1);
  code = 404;
  t.equal(await versionAfter(""), undefined, "a kind that has gone has no objects");
  [code, resourceVersion] = [200, "3"];
  await until("the kind to be back", async () => (await follow("a")) === "3");

  watches.unfollow("a");
  await until("the watch to go on for the other", () => streams.size === 1);
  watches.unfollow("b");
  await until("the watch to end", () => streams.size === 0);
  t.same(errors, []);
});

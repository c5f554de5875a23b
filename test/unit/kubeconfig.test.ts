import { writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { ClusterClient } from "../../cluster/client.ts";
import { scratch } from "../support/environment.ts";
import { setVariables } from "../support/forward-proxy.ts";
import { serve } from "../support/registry.ts";

function writeKubeconfig(server, user, folder = scratch()) {
  const file = join(folder, "kubeconfig");
  const lines = [
    "\ufeff---",
    "current-context: test",
    "contexts: [{name: test, context: {cluster: test, user: test}}]",
    `clusters: [{name: test, cluster: {server: "${server}"}}]`,
    `users: [{name: test, user: ${user}}]`,
    "---",
  ];
  writeFileSync(file, lines.join("\r\n"));
  return file;
}

t.test("the server logs in with tokenFile and as-groups, and ignores $KUBECONFIG", async (t) => {
  const cluster = await serve((request, response) => response.end(JSON.stringify(request.headersDistinct)));
  t.teardown(cluster.stop);
  const folder = scratch();
  writeFileSync(join(folder, "token"), "from-file\n");
  setVariables(t, { KUBECONFIG: writeKubeconfig(`http://${cluster.host}`, "{token: ambient}") });
  const user = "{tokenFile: token, as: alice, as-groups: [red, blue]}";
  const client = await ClusterClient.connect(writeKubeconfig(`http://${cluster.host}`, user, folder));
  t.teardown(() => client.close());
  t.has(await client.request("GET", "/"), {
    authorization: ["Bearer from-file"],
    "impersonate-user": ["alice"],
    "impersonate-group": ["red", "blue"],
  });
  const older = await ClusterClient.connect(
    writeKubeconfig(`http://${cluster.host}`, "{token-file: token}", folder),
  );
  t.teardown(() => older.close());
  t.has(
    await older.request("GET", "/"),
    { authorization: ["Bearer from-file"] },
    "the first release's spelling",
  );
});

t.test("an error names the line, and never quotes a credential", async (t) => {
  const error = await ClusterClient.connect(writeKubeconfig("http://127.0.0.1", "{token: secret]")).catch(
    String,
  );
  t.match(error, /cannot use the kubeconfig .*: line 5: /);
  t.notMatch(error, /secret/);
});

// This test runs examples/watch-discovery.js as its header says.
import { join } from "node:path";
import t from "tap";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient, parentOf, versionsOnly } from "../support/discovery.ts";
import { projectRoot, scratch, until } from "../support/environment.ts";
import { writeArchive } from "../support/ocm.ts";
import { launch } from "../support/processes.ts";

t.test("a service provider's informer sees each change once, also across a crash", async (t) => {
  const folder = scratch();
  const publish = (version) => writeArchive(join(folder, "archive"), [parentOf("example.org/app", version)]);
  await publish("1.0.0");
  let chandler = await startChandler({ flags: ["--source-root", folder] });
  let client = discoveryClient(chandler.api);
  await client.addRepository("registry", { type: "CommonTransportFormat", filePath: "archive" });
  await chandler.api.ready(client.repository("registry"));
  await client.resolve("app", "example.org/app");
  await client.addDiscovery("offers", "app", versionsOnly);
  await client.addDiscovery("unrelated", "app");

  const example = launch(
    process.execPath,
    [join(projectRoot, "examples/watch-discovery.js"), "default", "offers"],
    {
      env: { ...process.env, KUBECONFIG: chandler.kubeconfig },
    },
  );
  t.teardown(() => Promise.all([example.stop(), chandler.stop()]));
  const printed = (text) => until(`"${text}"`, () => example.stdout.includes(text));
  await printed("1.0.0 offers");
  await publish("1.1.0");
  await chandler.api.refresh(client.component("app"));
  await printed("1.1.0 offers");

  await chandler.stop("SIGKILL");
  await until("the informer to fail", () => example.stderr.includes("will be tried again"));
  await publish("1.2.0");
  chandler = await chandler.restart();
  client = discoveryClient(chandler.api);
  await printed("1.2.0 offers");

  await chandler.api.delete(client.component("app"));
  await chandler.api.delete(client.discovery("offers"));
  await printed("was deleted");
  t.strictSame(example.stdout.trim().split("\n"), [
    ...["1.0.0", "1.1.0", "1.2.0"].map(
      (version) => `${version} offers [{"name":"example.org/app","version":"${version}"}]`,
    ),
    "no answer (ComponentNotFound): the Component app does not exist in this namespace; create it",
    "the Discovery was deleted",
  ]);
});

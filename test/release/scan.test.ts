import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { discoveryClient, parentOf } from "../support/discovery.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { writeArchive } from "../support/ocm.ts";
import { run } from "../support/processes.ts";
import { digestOf } from "../support/registry.ts";
import { shop, skippedBy } from "./feed-stories.ts";
import { app, scanStories, startScanning } from "./scan-stories.ts";
import { startWorld, tellTogether } from "./worlds.ts";

const root = scratch();

async function readsArchives(t, world) {
  const client = await world.tenant("archives");
  const folder = join(root, "folder");
  mkdirSync(join(folder, "blobs"), { recursive: true });
  const versionWith = (version, text, stored = text) => {
    const localReference = digestOf(text).replace(":", ".");
    writeFileSync(join(folder, "blobs", localReference), stored);
    const labels = { "opendefense.cloud/helm/values-for": "chart" };
    return shop(
      version,
      {},
      { name: "values", type: "yaml", labels, access: { type: "localBlob", localReference } },
    );
  };
  const versions = [
    versionWith("1.0.0", "of: {{ .Component.Version }}"),
    versionWith("2.0.0", "a: 1", "a: 2"),
    versionWith("3.0.0", `a: ${"x".repeat(2 ** 20)}`),
  ];
  await writeArchive(folder, [...versions, parentOf("example.org/umbrella", "1.0.0", versions)]);
  await run("tar", ["-czf", join(root, "archive.tgz"), "-C", folder, "."]);
  const discovery = discoveryClient(world.api, "archives");
  for (const filePath of ["folder", "archive.tgz"])
    await discovery.addRepository(filePath, { type: "CommonTransportFormat", filePath });
  await discovery.addComponent("all", "example.org/umbrella", { repositoryRef: { name: "folder" } });
  await discovery.addDiscovery("all", "all");
  for (const source of [
    { discoveryRef: { name: "all" } },
    { scan: { repositoryRef: { name: "archive.tgz" }, components: ["*/shop"] } },
  ]) {
    await client.add("ComponentFeed", "feed", { ...source, valuesTemplates: "Render" });
    const feed = await client.ready("ComponentFeed", "feed");
    t.same(skippedBy(feed), ["2.0.0 TemplateUnavailable", "3.0.0 TemplateFailed"]);
    t.match(feed.status.skipped, [{ message: "wrong digest" }, { message: "larger than 1 MiB" }]);
    const { spec } = await client.get("ComponentVersion", "example-org-shop-1-0-0");
    t.equal(spec.resources.chart.helm.valuesTemplate, "of: 1.0.0");
    await client.remove("ComponentFeed", "feed");
    await client.gone("ComponentVersion", "example-org-shop-1-0-0");
  }
}

t.test("scanning", needs({ tools: ["crane", "helm"] }), async (t) => {
  const world = await startWorld(t, { flags: ["--source-root", root] });
  await tellTogether(t, world, {
    ...scanStories,
    "templates are read from transport archives": readsArchives,
  });

  await t.test("a restart fetches no descriptor again, and lost descriptors come back", async (t) => {
    const { client, proxy, push, add, has, requests } = await startScanning(t, world, "restarted");
    await push(app("shop", "1.0.0"), app("shop", "1.1.0"));
    await add({ components: ["example.org/shop"], interval: "1s" });
    await has("shop-1-0-0", "shop-1-1-0");
    const { status } = await client.ready("ComponentFeed", "feed");
    proxy.requests.length = 0;
    await world.restart("SIGKILL");
    await until("two polls", () => requests("/tags/").length >= 2 && requests("/manifests/").length > 0);
    t.same(
      proxy.requests.filter(({ method, url }) => method === "GET" && /blobs|manifests/.test(url)),
      [],
    );

    const file = join(world.chandler.dataDir, "content/sha256", status.scan.digest.slice(7));
    const bytes = readFileSync(file);
    rmSync(file);
    await until("the descriptors", () => requests("/blobs/").length === 4);
    await client.remove("ComponentVersion", "example-org-shop-1-0-0");
    await has("shop-1-0-0", "shop-1-1-0");
    await until("the file", () => existsSync(file));
    t.same(readFileSync(file), bytes);
  });
  t.notMatch(world.chandler.process.stderr, "reconciling failed");
});

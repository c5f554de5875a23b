// Watchers cannot tell an incremental reload from a full one, whatever the source is.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import {
  applyCatalog,
  ask,
  catalogFolders,
  catalogLabels,
  catalogPath,
  folderSource,
  imageSource,
  namesIn,
  viewPath,
} from "../support/catalogs.ts";
import { startChandler } from "../support/chandler.ts";
import { needs, until } from "../support/environment.ts";
import { sampleVersions } from "../support/fbc.ts";
import { startGitServer } from "../support/git-server.ts";
import { pushImage, startRegistry } from "../support/registry.ts";

const views = ["packages", "channels", "bundles"];
const below = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

t.test("reloads", needs({ tools: ["crane", "git"] }), async (t) => {
  const [registry, git] = await Promise.all([startRegistry(), startGitServer()]);
  const folders = catalogFolders();
  const flags = ["--source-root", folders.root, "--plain-http", registry.host, "--plain-http", git.host];
  const [incremental, full] = await Promise.all([startChandler({ flags }), startChandler({ flags })]);
  t.teardown(() => Promise.all([incremental, full, registry, git].map((running) => running.stop())));
  const repository = await git.repository("catalog.git");

  async function publishFolder(name, files) {
    for (const [path, text] of Object.entries(below(name, files))) folders.write(path, text);
    return folderSource(name);
  }
  async function publishImage(name, files) {
    await pushImage(registry.host, `catalog:${name}`, {
      files: below("configs", files),
      labels: catalogLabels,
    });
    return imageSource(`${registry.host}/catalog:${name}`);
  }
  async function publishCommit(name, files) {
    await repository.commit(below(name, files));
    return { type: "Git", git: { url: repository.url, path: name } };
  }
  const indexOf = ({ dataDir }, { contentDigest }) =>
    join(dataDir, "content", `${contentDigest.replace(":", "/")}.index`);
  const loadsOf = ({ process }) =>
    process.stderr
      .split("\n")
      .filter((line) => line.includes("loaded a catalog"))
      .map((line) => JSON.parse(line).files);

  await t.test("give the bytes, problems and watch events of full loads", async (t) => {
    const servers = [incremental, full];
    const watches = await Promise.all(
      servers.flatMap(({ api }) => views.map((view) => api.watch(viewPath(view)))),
    );
    const versions = sampleVersions(20, 7);
    for (const [step, files] of versions.entries()) {
      const publish = [publishFolder, publishImage, publishCommit][step % 3];
      const source = await publish(`v${step}`, files);
      const [actual, expected] = await Promise.all(
        servers.map(async ({ api }) => {
          const { contentDigest, summary, problems } = (await applyCatalog(api, "c", { source })).status;
          const [all, answer] = [await api.get(`${catalogPath("c")}/all`), await ask(api, {})];
          return { contentDigest, summary, problems, all, answer };
        }),
      );
      t.strictSame(actual, expected, `step ${step}, from ${source.type}`);
      // Without the index of this load, the next has nothing to reuse.
      rmSync(indexOf(full, expected));
    }

    // The package z is in every version and sorts last, so its deletion is the last event of each watch.
    for (const { api } of servers) await api.delete(catalogPath("c"));
    const events = [];
    for (const watch of watches) {
      await watch.until(({ type, object }) => type === "DELETED" && object.spec.package === "z");
      watch.close();
      events.push(watch.events.map(({ type, object }) => [type, object.metadata.name, object.spec]));
    }
    t.strictSame(events.slice(0, views.length), events.slice(views.length));
    t.same(new Set(events.flat().map(([type]) => type)), new Set(["ADDED", "MODIFIED", "DELETED"]));

    await until("the logs", () => servers.every((server) => loadsOf(server).length === versions.length));
    t.same(
      servers.map((server) => loadsOf(server).map(({ reused }) => reused > 0)),
      [versions.map((_, step) => step > 0), versions.map(() => false)],
      "one server reused files at each reload, and the other never did",
    );
  });

  await t.test("an index that is damaged while it is served gives 503, and is rebuilt", async (t) => {
    const { api } = incremental;
    const { status } = await applyCatalog(api, "d", { source: folderSource("v0") });
    const path = viewPath("bundles", "spec.package=z").replace("?", "/d:z:z.v1.0.0?");
    const bundle = await api.get(path);
    const index = indexOf(incremental, status);
    writeFileSync(index, readFileSync(index, "latin1").replaceAll("z.v1.0.0", "z.v6.6.6"), "latin1");
    t.match(await api.request("GET", path), {
      status: 503,
      body: { message: /index of the catalog d is damaged/ },
    });
    t.strictSame(await api.get(path), bundle);
    t.same(await namesIn(api, "bundles", "spec.package=z"), ["d:z:z.v1.0.0"]);
  });
});

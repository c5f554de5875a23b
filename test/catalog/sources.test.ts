import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { conditionOf } from "../support/api.ts";
import {
  applyCatalog,
  catalogFolders,
  catalogPath,
  folderSource,
  imageSource,
  namesIn,
  packageOf,
  pushCatalog,
  statesOf,
  streamOf,
  untilFailed,
} from "../support/catalogs.ts";
import { manifests, paths, startInProcess } from "../support/chandler.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { startGitServer } from "../support/git-server.ts";
import { pushBlob, pushImage, pushManifest, startProxy, startRegistry } from "../support/registry.ts";

const settled = { Serving: "True/Available", Progressing: "True/Succeeded", Ready: "True/Succeeded" };
const nameLabel = "olm.operatorframework.io/metadata.name";

t.test("sources", needs({ tools: ["crane", "git"] }), async (t) => {
  const [registry, git] = await Promise.all([startRegistry(), startGitServer()]);
  const proxy = await startProxy(registry.host);
  const folders = catalogFolders();
  let server = await startInProcess({ plainHttp: [proxy.host, git.host], sourceRoot: folders.root });
  t.teardown(() => Promise.all([server, proxy, registry, git].map((running) => running.stop())));
  const packagesOf = (name) => namesIn(server.api, "packages", `spec.catalog=${name}`);
  const untilPackages = (name, ...names) =>
    until(`${name} to hold ${names.join()}`, async () => (await packagesOf(name)).join() === names.join());

  await t.test(
    "an image's tag is followed; an unchanged digest costs one request and no write",
    async (t) => {
      const first = await pushCatalog(registry.host, "catalog:latest", packageOf("one", ["1.0.0"]));
      const before = await applyCatalog(server.api, "image", {
        source: imageSource(`${proxy.host}/catalog:latest`, { pollIntervalMinutes: 60 }),
      });
      t.same(statesOf(before), settled);
      t.has(before.status, {
        resolvedSource: { type: "Image", image: { ref: `${proxy.host}/catalog@${first}` } },
        summary: { packages: 1, channels: 1, bundles: 1 },
        urls: { base: `${server.url}/catalogs/image` },
      });

      const watch = await server.api.watch(
        `${paths.catalogs}?fieldSelector=metadata.name=image&resourceVersion=${before.metadata.resourceVersion}`,
      );
      t.teardown(watch.close);
      proxy.requests.length = 0;
      for (const count of [1, 2]) {
        await server.api.refresh(catalogPath("image"));
        await until("the poll", () => proxy.requests.length >= count);
        // A later reconcile has ended, so a write of this one would have been made too.
        await applyCatalog(server.api, "later", { source: folderSource(`missing-${count}`) }, "False");
      }
      t.same(proxy.requests, Array(2).fill({ method: "HEAD", url: "/v2/catalog/manifests/latest" }));

      await pushCatalog(registry.host, "catalog:latest", packageOf("two", ["1.0.0"]));
      await server.api.refresh(catalogPath("image"));
      const { object: after } = await watch.until(
        ({ object }) => object.status.contentDigest !== before.status.contentDigest,
      );
      t.same(
        watch.events.slice(0, 3).map(({ object }) => object.status),
        Array(3).fill(before.status),
        "three refreshes",
      );
      t.equal(
        new Set(
          watch.events.slice(0, 3).map(({ object }) => object.metadata.annotations["chandler.dev/refresh"]),
        ).size,
        3,
        "and no write between them",
      );
      t.ok(after.status.lastUnpacked > before.status.lastUnpacked);
      t.same(await packagesOf("image"), ["image:two"]);
    },
  );

  await t.test("Unavailable drops the content, and Available brings it back", async (t) => {
    await server.api.patch(catalogPath("image"), { spec: { availabilityMode: "Unavailable" } });
    const off = await server.api.ready(catalogPath("image"));
    t.same(statesOf(off), { ...settled, Serving: "False/UserSpecifiedUnavailable" });
    t.same(Object.keys(off.status).sort(), ["conditions", "observedGeneration"]);
    t.same(await packagesOf("image"), []);
    t.equal((await server.api.request("GET", `${catalogPath("image")}/all`)).status, 404);
    await server.api.patch(catalogPath("image"), { spec: { availabilityMode: "Available" } });
    t.same(statesOf(await server.api.ready(catalogPath("image"))), settled);
    t.same(await packagesOf("image"), ["image:two"]);
  });

  await t.test("a catalog that a finalizer holds stops serving when it is deleted", async (t) => {
    await server.api.patch(catalogPath("image"), { metadata: { finalizers: ["example.com/hold"] } });
    await server.api.delete(catalogPath("image"));
    await server.api.until(
      catalogPath("image"),
      (catalog) => statesOf(catalog).Serving === "False/Unavailable",
    );
    t.same(await packagesOf("image"), []);
  });

  await t.test("a plain OCI artifact needs no label", async (t) => {
    const config = await pushBlob(registry.host, "artifact", "{}", "application/vnd.oci.empty.v1+json");
    const file = await pushBlob(
      registry.host,
      "artifact",
      streamOf(packageOf("plain", ["1.0.0"])),
      "application/json",
    );
    const layers = [{ ...file, annotations: { "org.opencontainers.image.title": "catalog.json" } }];
    const { digest } = await pushManifest(registry.host, "artifact:v1", {
      artifactType: "application/x.catalog",
      config,
      layers,
    });
    await applyCatalog(server.api, "artifact", { source: imageSource(`${proxy.host}/artifact@${digest}`) });
    t.same(await packagesOf("artifact"), ["artifact:plain"]);
  });

  await t.test("an image without the label is retried by tag, and Blocked by digest", async (t) => {
    const digest = await pushImage(registry.host, "other:v1", { files: { "configs/a.json": "" } });
    const byTag = await applyCatalog(
      server.api,
      "unlabelled",
      { source: imageSource(`${proxy.host}/other:v1`) },
      "False",
    );
    t.same(statesOf(byTag), {
      Progressing: "True/Retrying",
      Ready: "False/NotACatalog",
      Reconciling: "True/ProgressingWithRetry",
    });
    const byDigest = await applyCatalog(
      server.api,
      "unlabelled",
      { source: imageSource(`${proxy.host}/other@${digest}`) },
      "False",
    );
    t.same(statesOf(byDigest), {
      Progressing: "False/Blocked",
      Ready: "False/NotACatalog",
      Stalled: "True/NotACatalog",
    });
    t.match(
      conditionOf(byDigest, "Ready").message,
      "lacks the label operators.operatorframework.io.index.configs.v1",
    );
    t.same(await namesIn(server.api, "packages"), ["artifact:plain"], "the others still list");
  });

  await t.test("a Git branch is followed, and a tag or a commit stays", async (t) => {
    const repository = await git.repository("catalog.git");
    const first = await repository.commit({
      "README.md": "Our catalog.",
      "fbc/a.json": streamOf(packageOf("one", ["1.0.0"])),
    });
    await repository.git("tag", "--annotate", "--message=First", "v1");
    const sourceOf = (more) => ({
      source: { type: "Git", git: { url: repository.url, path: "fbc", ...more } },
    });
    const { status } = await applyCatalog(server.api, "git", sourceOf());
    t.strictSame(status.resolvedSource, {
      type: "Git",
      git: { url: repository.url, ref: first, path: "fbc" },
    });
    await repository.commit({ "fbc/a.json": streamOf(packageOf("two", ["1.0.0"])) });
    await server.api.refresh(catalogPath("git"));
    await untilPackages("git", "git:two");
    for (const ref of ["v1", first]) {
      t.equal(
        (await applyCatalog(server.api, "git", sourceOf({ ref }))).status.resolvedSource.git.ref,
        first,
      );
      t.same(await packagesOf("git"), ["git:one"]);
    }
    for (const [more, message] of [
      [{ ref: "nowhere" }, /nowhere/],
      [{ path: "nothing" }, /"nothing"/],
      [{ path: "." }, /README\.md: .*\.indexignore/],
      [
        { url: repository.url.replace("//", "//me:secret@") + "x" },
        /^cannot read http:\/\/127[^@]*: there is no such repository/,
      ],
    ]) {
      t.match(
        conditionOf(await applyCatalog(server.api, "git", sourceOf(more), "False"), "Ready").message,
        message,
      );
      t.same(await packagesOf("git"), ["git:one"]);
    }
  });

  await t.test("a folder is reloaded on change, broken and then mended", async (t) => {
    folders.write("mine/a.json", packageOf("one", ["1.0.0"]));
    await applyCatalog(server.api, "folder", { source: folderSource("mine") });
    folders.write("mine/b.yaml", "schema: olm.package\nname: two\n  defaultChannel: [\n");
    t.match(conditionOf(await untilFailed(server.api, "folder"), "Ready"), {
      status: "False",
      reason: "InvalidContent",
      message: /b\.yaml: line 3/,
    });
    t.same(await packagesOf("folder"), ["folder:one"]);

    folders.write("mine/b.yaml", "\ufeff---\r\nschema: olm.package\r\nname: two\r\n---\r\n");
    const mended = await server.api.ready(catalogPath("folder"));
    t.same(statesOf(mended), settled, "problems do not stop serving");
    t.match(mended.status.problems, [/two/]);
    t.same(await packagesOf("folder"), ["folder:one", "folder:two"]);

    await server.stop();
    rmSync(join(folders.root, "mine/b.yaml"));
    server = await startInProcess({ dataDir: server.dataDir, sourceRoot: folders.root });
    await untilPackages("folder", "folder:one");
    t.equal((await server.api.get(catalogPath("folder"))).status.problems, undefined);
  });

  await t.test("status.problems holds the first 20, and says that a catalog is empty", async (t) => {
    folders.write(
      "bare/a.json",
      Array.from({ length: 30 }, (_, index) => ({ schema: "olm.package", name: `p${index}` })),
    );
    t.equal(
      (await applyCatalog(server.api, "bare", { source: folderSource("bare") })).status.problems.length,
      20,
    );
    rmSync(join(folders.root, "bare/a.json"));
    await untilPackages("bare");
    const { status } = await server.api.get(catalogPath("bare"));
    t.same(status.problems, [
      "the catalog has no packages; check the source's path and its .indexignore files",
    ]);
    t.has(await server.api.request("GET", `${catalogPath("bare")}/all`), { status: 200, body: "" });
  });

  await t.test("a folder must lie below --source-root", async (t) => {
    symlinkSync(scratch(), join(folders.root, "link"));
    for (const [path, message] of [
      ["link", /leaves the source root/],
      ["missing", /"missing" does not exist/],
      ["mine/a.json", /is a file/],
    ])
      t.match(
        conditionOf(
          await applyCatalog(server.api, "astray", { source: folderSource(path) }, "False"),
          "Ready",
        ).message,
        message,
      );
    const rootless = await startInProcess();
    t.teardown(rootless.stop);
    const catalog = await applyCatalog(rootless.api, "folder", { source: folderSource("mine") }, "False");
    t.match(conditionOf(catalog, "Progressing"), { reason: "Blocked", message: "--source-root" });
  });
});

t.test("writes", async (t) => {
  const { api, stop } = await startInProcess({}, { reconcile: false });
  t.teardown(stop);

  await t.test("get defaults and the name label, whatever they say", async (t) => {
    const created = await api.create(
      paths.catalogs,
      manifests.catalog("c", { source: folderSource("c") }, { labels: { [nameLabel]: "x" } }),
    );
    t.has(created, {
      metadata: { labels: { [nameLabel]: "c" } },
      spec: { priority: 0, availabilityMode: "Available" },
    });
    t.same((await api.patch(catalogPath("c"), { metadata: { labels: null } })).metadata.labels, {
      [nameLabel]: "c",
    });
    const { metadata } = await api.create(
      paths.catalogs,
      manifests.catalog(undefined, { source: folderSource("c") }, { generateName: "c-" }),
    );
    t.equal(metadata.labels[nameLabel], metadata.name);
  });

  await t.test("are refused with the field at fault", async (t) => {
    const git = (fields) => ({ type: "Git", git: { url: "https://git.example/c.git", ...fields } });
    const cases = [
      [{ type: "Image" }, "source.image"],
      [{ type: "Helm" }, "source.type"],
      [{ ...folderSource("c"), git: git().git }, "source.git"],
      ...[
        "r.example/c",
        "catalog:v1",
        "https://r.example/c:v1",
        "r.example/Upper:v1",
        "r.example/c@sha256:12",
        "r.example/c:-v",
        "",
      ].map((ref) => [imageSource(ref), "source.image.ref"]),
      [imageSource("r.example/c:v1", { pollIntervalMinutes: 0 }), "source.image.pollIntervalMinutes"],
      [
        imageSource(`r.example/c@sha256:${"a".repeat(64)}`, { pollIntervalMinutes: 1 }),
        "source.image.pollIntervalMinutes",
      ],
      [imageSource("r.example/c:v1", { pullSecretRef: { name: "../x" } }), "source.image.pullSecretRef.name"],
      [git({ url: "ssh://me:secret@git.example/c.git" }), "source.git.url"],
      [git({ ref: "--upload-pack=x" }), "source.git.ref"],
      [git({ path: "a/../.." }), "source.git.path"],
      ...["/etc", "..", ""].map((path) => [folderSource(path), "source.directory.path"]),
      [folderSource("c"), "priority", { priority: 2 ** 31 }],
      [folderSource("c"), "availabilityMode", { availabilityMode: "Off" }],
    ];
    for (const [source, field, more] of cases) {
      const { status, body } = await api.request("POST", `${paths.catalogs}?dryRun=All`, {
        body: manifests.catalog("bad", { source, ...more }),
      });
      t.same(
        [status, body.details?.causes.map((cause) => cause.field.replace(/^spec\./, ""))],
        [422, [field]],
        JSON.stringify(source),
      );
      t.notMatch(body.message, "secret@");
    }
  });
});

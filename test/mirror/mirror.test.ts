import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import fc from "fast-check";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { CatalogPackage } from "../../cli/mirror/catalog-package.ts";
import { coverBundles, leaveOut } from "../../cli/mirror/channels.ts";
import { hostSegment } from "../../cli/mirror/inventory.ts";
import { Report } from "../../cli/mirror/report.ts";
import { startAuthRegistry } from "../support/auth-registry.ts";
import {
  applyCatalog,
  catalogFolders,
  catalogPath,
  documentsIn,
  folderSource,
  packageOf,
} from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";
import { checkMistakes, commandsFor } from "../support/commands.ts";
import { freePort, needs, scratch, until } from "../support/environment.ts";
import { extensionTools, specOf } from "../support/extensions.ts";
import { fetchManifest, publishOperator } from "../support/mirror.ts";
import { digestOf, pushImage, startProxy, startRegistry } from "../support/registry.ts";

t.test("any choice of bundles, and any failures among them, leave a valid channel", async (t) => {
  t.capture(process.stderr, "write", () => true);
  const indices = fc.uniqueArray(fc.nat(7), { maxLength: 4 });
  const faults = [];
  for (const [offChain, wanted, failed, isDirect] of fc.sample(
    fc.tuple(indices, indices, indices, fc.boolean()),
    {
      seed: 1,
      numRuns: 600,
    },
  )) {
    const [declaration, channel, ...bundles] = packageOf(
      "p",
      Array.from({ length: 9 }, (_, index) => `1.0.${index}`),
    );
    const nameOf = (index) => bundles[index].name;
    // Each bundle that is off the chain is skipped by the next one on it, or else by the very next one.
    const onChain = [...bundles.keys()].filter((index) => !offChain.includes(index));
    channel.entries = bundles.map(({ name }, index) => {
      const before = offChain.includes(index - 1) ? [nameOf(index - 1)] : [];
      if (offChain.includes(index)) return { name, skips: isDirect ? [] : before };
      const previous = onChain.findLast((other) => other < index) ?? -1;
      const skips = offChain.filter((other) => other > previous && other < index).map(nameOf);
      return { name, replaces: bundles[previous]?.name, skips: isDirect ? skips : before };
    });
    const source = new CatalogPackage(
      "p",
      [declaration, channel, ...bundles].map((one) => JSON.stringify(one)),
    );
    const kept = coverBundles(source, "stable", new Set([3, ...wanted].map(nameOf)));
    const filtered = source.filter(new Map([["stable", kept]]), "stable");
    const rest = leaveOut(filtered, new Set(failed.map(nameOf)));
    if (leaveOut(filtered, new Set()).bundles.size < filtered.bundles.size)
      faults.push("lost without a failure");
    faults.push(
      ...filtered.findProblems(),
      ...(rest?.findProblems() ?? []),
      ...wanted.filter((index) => !filtered.bundles.has(nameOf(index))),
      ...failed.filter((index) => rest?.bundles.has(nameOf(index))),
    );
  }
  t.same(faults, []);
});

t.test("a host has one path, with or without the default port", async (t) => {
  t.same(["a.example", "a.example:443", "a.example:8443"].map(hostSegment), [
    "a.example",
    "a.example",
    "a.example_8443",
  ]);
});

t.test("progress gives the bytes and the time left", async (t) => {
  const [report, lines] = [new Report(), []];
  const [small, large] = [1, 3].map((count) => ({ digest: String(count), size: count * 2 ** 30 }));
  let [now, tick] = [0, undefined];
  t.capture(performance, "now", () => now);
  t.capture(process.stderr, "write", (line) => lines.push(line));
  t.capture(globalThis, "setInterval", (callback) => void (tick = callback));
  t.intercept(process.stderr, "isTTY", { value: false });
  await report.whileCopying([small, large], async () => {
    report.endBlob(small, true);
    report.setCopied(large.digest, 2 ** 29);
    now = 96_000;
    tick();
  });
  t.same(lines, ["Copied 1.5 GiB of 4.0 GiB at 16.0 MiB/s, 3 min left\n"]);
});

t.test("chandler mirror", needs({ tools: ["crane", "docker-registry"] }), async (t) => {
  const [first, second] = await Promise.all([startRegistry(), startAuthRegistry({ mode: "token" })]);
  const [source, target] = await Promise.all([startProxy(first.host), startProxy(second.host)]);
  const { root, write } = catalogFolders();
  const server = await startInProcess({
    sourceRoot: root,
    plainHttp: ["127.0.0.1"],
    registryAuth: writeConfig(),
  });
  t.teardown(() => Promise.all([server, source, target, first, second].map((one) => one.stop())));
  t.beforeEach(() => {
    for (const proxy of [source, target]) Object.assign(proxy, { intercept: undefined, requests: [] });
  });
  const { api } = server;

  function writeConfig() {
    const file = join(scratch(), "config.json");
    writeFileSync(
      file,
      JSON.stringify({ auths: { [target.host]: { username: second.username, password: second.password } } }),
    );
    return file;
  }

  const publish = (name, versions, properties) =>
    publishOperator(first.host, name, versions, { alias: "one.example", properties });
  const widget = { group: "example.com", version: "v1", kind: "Widget" };
  const app = await publish(
    "app",
    ["1.0.0", "1.1.0", "1.2.0", "2.0.0"],
    [{ type: "olm.package.required", value: { packageName: "lib", versionRange: "<2.0.0" } }],
  );
  app.push(
    { schema: "olm.channel", package: "app", name: "old", entries: [{ name: "app.v1.0.0" }] },
    {
      schema: "olm.deprecations",
      package: "app",
      entries: ["app.v1.1.0", "app.v2.0.0"].map((name) => ({
        reference: { schema: "olm.bundle", name },
        message: name,
      })),
    },
  );
  const lib = await publish(
    "lib",
    ["1.0.0", "1.5.0", "2.0.0"],
    [{ type: "olm.gvk.required", value: widget }],
  );
  const widgets = await publish("widgets", ["1.0.0"], [{ type: "olm.gvk", value: widget }]);
  const plain = await publish("plain", ["1.0.0", "1.1.0", "1.2.0"]);
  const split = await publish("split", ["1.0.0", "2.0.0"]);
  split[1].entries = [{ name: "split.v2.0.0" }];
  split.push({ schema: "olm.channel", package: "split", name: "old", entries: [{ name: "split.v1.0.0" }] });
  const large = await publish("large", ["1.0.0"]);
  const bytes = randomBytes(2 ** 20);
  await pushImage(first.host, "other/large/manager:1.0.0", { bytes });
  large[2].relatedImages = [{ image: "two.example:5000/large/manager:1.0.0" }, { image: "" }];
  write("hub/catalog.json", [...app, ...lib, ...widgets, ...plain, ...split, ...large]);
  await applyCatalog(api, "hub", { source: folderSource("hub"), priority: 7 });

  // Every name of a source leads to the local registry.
  const flags = [
    ...["--plain-http", "127.0.0.1", "--registry-mirror", `one.example=${source.host}`],
    ...["--registry-mirror", `two.example:5000=${source.host}/other`],
  ];
  const chandler = commandsFor(server.kubeconfig);
  const env = { DOCKER_CONFIG: join(writeConfig(), "..") };
  const argsOf = (packages, more) => [
    "mirror",
    "--catalog",
    "hub",
    ...packages.flatMap((one) => ["--package", one]),
    ...flags,
    ...more,
    { env },
  ];
  const mirror = (packages, ...more) => chandler.attempt(...argsOf(packages, more));
  const load = (folder, path, options = { env }) =>
    commandsFor(undefined).attempt(
      "mirror",
      "--from-dir",
      folder,
      "--to",
      `${target.host}/${path}`,
      "--plain-http",
      "127.0.0.1",
      options,
    );
  const uploads = () =>
    target.requests.filter(({ method, url }) => method === "PUT" && url.includes("/blobs/"));

  /** Serves the printed catalog under another name, and returns its documents. */
  async function serve(printed) {
    const [{ spec }] = parseYamlDocuments(printed);
    const { status } = await applyCatalog(api, "site", { ...spec, priority: 100 });
    t.same(status.problems, undefined, "the filtered catalog is valid");
    return documentsIn(await api.get(`${catalogPath("site")}/all`));
  }
  const bundlesIn = (documents) =>
    documents.filter(({ schema }) => schema === "olm.bundle").map(({ name }) => name);

  await t.test(
    "takes each channel's head with its dependencies, and prints a catalog that works",
    async (t) => {
      const { code, stdout, stderr } = await mirror(["app"], "--to", `${target.host}/heads`);
      t.match(
        { code, stderr },
        {
          code: 0,
          stderr:
            /so lib.v1.5.0 is copied too\n(Reading .*\n)*.*so widgets.v1.0.0 is copied too\n((Copied|Reading) .*\n)*Mirrored 4 bundles with 12 images/,
        },
      );
      t.match(parseYamlDocuments(stdout), [
        {
          metadata: { name: "hub" },
          spec: {
            priority: 7,
            imageMirrors: [{ from: "one.example", to: `${target.host}/heads/one.example` }],
          },
        },
      ]);
      const documents = await serve(stdout);
      t.same(bundlesIn(documents), ["app.v1.0.0", "app.v2.0.0", "lib.v1.5.0", "widgets.v1.0.0"]);
      t.same(documents.find(({ name }) => name === "stable").entries, [
        { name: "app.v2.0.0", replaces: "app.v1.2.0" },
      ]);
      t.same(
        documents.find(({ schema }) => schema === "olm.deprecations").entries.map(({ message }) => message),
        ["app.v2.0.0"],
      );
      const digests = uploads().map(({ url }) => url.split("digest=")[1]);
      t.equal(new Set(digests).size, digests.length, "a blob that several repositories share is mounted");

      const { images, warnings } = await extensionTools(api).plan("widgets", specOf("widgets"));
      t.match(images, [
        `${target.host}/heads/one.example/widgets/manager:1.0.0`,
        `${target.host}/heads/one.example/widgets/operand@sha256:`,
      ]);
      t.notMatch(warnings.join(), /no rule/);
      const [{ spec }] = parseYamlDocuments(stdout);
      const imageMirrors = ["bundle", "manager"].map((name) => ({
        from: `one.example/widgets/${name}`,
        to: `${spec.imageMirrors[0].to}/widgets/${name}`,
      }));
      await applyCatalog(api, "site", { ...spec, priority: 100, imageMirrors });
      t.match(
        (await extensionTools(api).plan("widgets", specOf("widgets"))).warnings.filter((text) =>
          text.startsWith("no rule"),
        ),
        [/^no rule in the imageMirrors of the catalog site covers the image one.example\/widgets\/operand@/],
      );
    },
  );

  await t.test("keeps a channel in one piece, and lists it in a dry run", async (t) => {
    const folder = join(scratch(), "out");
    const { stdout, stderr } = await mirror(["plain@1.0.0 || 1.2.0"], "--to-dir", folder, "--dry-run");
    t.match(stderr, /the channel stable of plain also keeps plain.v1.1.0/);
    t.match(
      stdout,
      /one.example\/plain\/manager:1.1.0 +\d+ B\n.*\n9 images of ([\d.]+ KiB) in all; \1 would be copied.\n$/s,
    );
    t.notOk(existsSync(folder));
  });

  await t.test("an image that fails leaves its bundle out", async (t) => {
    source.intercept = ({ url }, res, forward) =>
      url.endsWith("plain/manager/manifests/1.2.0") ? res.writeHead(404).end() : forward();
    const folder = scratch();
    t.match(await mirror(["plain@*"], "--to-dir", folder), {
      code: 2,
      stderr: /error: plain.v1.2.0 is left out: one.example\/plain\/manager:1.2.0: .* was not found/,
    });
    // The folder is then damaged on its way.
    const { digest, size } = (await fetchManifest(first.host, "plain/manager", "1.0.0")).layers[1];
    writeFileSync(join(folder, "blobs", digest.replace(":", "/")), Buffer.alloc(size));
    const { code, stdout, stderr } = await load(folder, "partial");
    t.match({ code, stderr }, { code: 2, stderr: /plain.v1.0.0 is left out: .*has the wrong digest/ });
    t.same(bundlesIn(await serve(stdout)), ["plain.v1.1.0"]);
  });

  await t.test("a run that is killed resumes, and the next copies no blob", async (t) => {
    const folder = scratch();
    const isLarge = ({ url }) => decodeURIComponent(url).endsWith(digestOf(bytes));
    source.intercept = (req, res, forward) =>
      isLarge(req) ? res.write(bytes.subarray(0, 500_000)) : forward();
    const running = chandler.launch(...argsOf(["large"], ["--to-dir", folder]));
    const partial = join(folder, "partial", digestOf(bytes).replace(":", "-"));
    await until("half of the large blob", () => statSync(partial).size === 500_000);
    await running.stop("SIGKILL");
    t.match(await load(folder, "killed"), { code: 1, stderr: /holds no finished mirror/ });

    const ranges = [];
    source.intercept = (req, res, forward) => {
      if (!isLarge(req)) return forward();
      ranges.push(req.headers.range);
      return res
        .writeHead(206, { "content-range": `bytes 500000-${bytes.length - 1}/${bytes.length}` })
        .end(bytes.subarray(500_000));
    };
    t.equal((await mirror(["large"], "--to-dir", folder)).code, 0);
    t.match((await mirror(["large"], "--to-dir", folder)).stderr, /copied 0 blobs, 0 B/);
    t.same([ranges, readdirSync(folder).includes("oci-layout")], [["bytes=500000-"], true]);

    target.intercept = (req, _, forward) => (req.method === "PUT" && isLarge(req) ? undefined : forward());
    const loading = commandsFor(undefined).launch(
      "mirror",
      "--from-dir",
      folder,
      "--to",
      `${target.host}/killed`,
      ...flags,
      { env },
    );
    await until("the other uploads to begin", () => uploads().some(isLarge) && uploads().length >= 9);
    await loading.stop("SIGKILL");
    Object.assign(target, { intercept: undefined, requests: [] });
    const resumed = await load(folder, "killed");
    t.equal(resumed.code, 0);
    t.ok(uploads().some(isLarge));
    t.match(
      parseYamlDocuments(resumed.stdout)[0].spec.imageMirrors.map(({ to }) => to),
      [/killed\/one.example$/, /killed\/two.example_5000$/],
      "source hosts stay apart",
    );
    target.requests = [];
    t.equal((await load(folder, "killed")).stdout, resumed.stdout);
    t.same(
      target.requests.filter(({ method }) => !["GET", "HEAD"].includes(method)),
      [],
    );
  });

  await t.test("a later run keeps the rules that running operators may still need", async (t) => {
    const hostsAfter = async (name) => {
      const { stdout } = await mirror([name], "--to", `${target.host}/again`);
      return parseYamlDocuments(stdout)[0].spec.imageMirrors.map(({ from }) => from);
    };
    t.same(await hostsAfter("widgets"), ["one.example"]);
    for (const name of ["large", "widgets"])
      t.same(await hostsAfter(name), ["one.example", "two.example:5000"]);
  });

  await t.test("follows a catalog's own rules, and then the flags, as the server does", async (t) => {
    const imageMirrors = [{ from: "one.example", to: "site.localhost/copies" }];
    await applyCatalog(api, "copied", { source: folderSource("hub"), priority: -1, imageMirrors });
    const rules = ["--plain-http", "127.0.0.1", "--registry-mirror", `site.localhost/copies=${source.host}`];
    t.match(
      await chandler.attempt(
        "mirror",
        "--catalog",
        "copied",
        "--package",
        "widgets",
        "--to-dir",
        scratch(),
        ...rules,
      ),
      { code: 0, stderr: /Mirrored 1 bundle with 3 images/ },
    );
    await api.delete(catalogPath("copied"));
  });

  await t.test("asks Docker's credential helper, and retries an upload that breaks", async (t) => {
    const bin = scratch();
    const login = JSON.stringify({ Username: second.username, Secret: second.password });
    writeFileSync(
      join(bin, "docker-credential-test"),
      `#!/bin/sh\n[ "$(cat)" = ${target.host} ] && echo '${login}'\n`,
      { mode: 0o755 },
    );
    writeFileSync(join(bin, "config.json"), JSON.stringify({ credHelpers: { [target.host]: "test" } }));
    let breaks = 1;
    target.intercept = (req, res, forward) =>
      req.method === "PUT" && breaks-- > 0 ? res.destroy() : forward();
    const args = argsOf(["widgets"], ["--to", `${target.host}/helped`]).with(-1, {
      env: { DOCKER_CONFIG: bin, PATH: bin + delimiter + process.env.PATH },
    });
    t.match(await chandler.attempt(...args), {
      code: 0,
      stderr: /^((Copied|Reading) .*\n)*Mirrored 1 bundle/,
    });
  });

  await t.test("a mistake gives one line that names it", async (t) => {
    const toDir = ["--to-dir", scratch()];
    await checkMistakes(t, chandler, [
      [["mirror", ...toDir], /say what to copy/],
      [argsOf(["app"], []), /say where to copy to/],
      [argsOf(["app"], ["--to", "https://site.example"]), /no scheme or tag/],
      [argsOf(["app"], ["--to", `127.0.0.1:${await freePort()}`]), /connection refused/],
      [argsOf(["widget"], toDir), /has no package "widget"; did you mean widgets\?/],
      [argsOf(["plain@>9"], toDir), /no version of plain matches ">9"; the newest are 1.2.0, 1.1.0/],
      [argsOf(["split@1.0.0"], toDir), /pass --default-channel split=CHANNEL with one of old/],
    ]);
    t.equal((await mirror(["split@1.0.0"], ...toDir, "--default-channel", "split=old")).code, 0);
  });
});

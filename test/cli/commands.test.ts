// These tests cover search, query and graph, and the habits that every client command shares.
import { chmodSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { instance } from "@viz-js/viz";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { applyCatalog, catalogFolders, folderSource, packageOf } from "../support/catalogs.ts";
import { chandlerBin, paths, startChandler } from "../support/chandler.ts";
import {
  bareEnvironment,
  cellsOf,
  checkMistakes,
  commandsFor,
  hostileText,
  terminalControls,
} from "../support/commands.ts";
import { discoveryClient, parentOf } from "../support/discovery.ts";
import { freePort, needs, projectRoot, scratch, toolPath, until } from "../support/environment.ts";
import { referenceTo, writeArchive } from "../support/ocm.ts";
import { launch, run } from "../support/processes.ts";
import { serve } from "../support/registry.ts";

const folders = catalogFolders();
const server = await startChandler({ flags: ["--examples", "--source-root", folders.root] });
t.teardown(() => server.stop());
const { api, kubeconfig } = server;
const chandler = commandsFor(kubeconfig);
const column = async (index, ...args) =>
  cellsOf(await chandler(...args))
    .slice(1)
    .map((row) => row[index]);

function fileOf(content) {
  const path = join(scratch(), "file");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

t.test("docs/reference/cli.md shows what its commands print", async (t) => {
  const page = readFileSync(join(projectRoot, "docs/reference/cli.md"), "utf8");
  const shown = [...page.matchAll(/^\$ chandler ((?:.*\\\n)*.*)\n((?:(?!\$ |```).*\n)*)/gm)];
  t.ok(shown.length >= 5);
  const env = bareEnvironment({ KUBECONFIG: kubeconfig, NODE: process.execPath, BIN: chandlerBin });
  for (const [, command, output] of shown)
    t.equal(await run("sh", ["-c", `"$NODE" "$BIN" ${command}`], { env, cwd: projectRoot }), output, command);
});

t.test("search passes each filter on", async (t) => {
  const found = async (flags) =>
    JSON.parse(await chandler("search", ...flags.split(" "), "-o", "json")).status.bundles.map(
      ({ bundle }) => bundle,
    );
  for (const [flags, bundles] of [
    ["probes dark", ["lighthouse.v2.0.0-rc.1"]],
    ["--package lighthouse --channel stable --version <1.2", ["lighthouse.v1.1.0"]],
    ["--provides-api drydock.example.com/Backup --all-versions", ["drydock.v0.4.0", "drydock.v0.3.0"]],
    [
      "--install-mode OwnNamespace --catalog examples --upgrade-from lighthouse.v1.0.0",
      ["lighthouse.v1.2.0"],
    ],
    ["--expression bundle.version=='0.3.0'", ["drydock.v0.3.0"]],
    ["-l tier=trusted", []],
  ])
    t.strictSame(await found(flags), bundles, flags);
  t.match(await chandler.attempt("search", "--limit", "1"), { stderr: "These are the first 1 of 2.\n" });
  t.strictSame(await chandler.attempt("search", "lighthose"), {
    code: 0,
    stdout: "",
    stderr: "Nothing matches; did you mean lighthouse?\n",
  });
  t.match(await chandler.attempt("search", "-l", "tier=trusted"), {
    stderr: /^No catalog has the labels tier=trusted: /,
  });
});

t.test("a catalog that has failed to load does not read as an empty one", async (t) => {
  folders.write("broken/catalog.json", '{"schema": ');
  await applyCatalog(api, "broken", { source: folderSource("broken") }, "False");
  t.teardown(() => api.delete(`${paths.catalogs}/broken`));
  const failure = "the catalog broken is not being served: .*catalog.json.*";
  await checkMistakes(t, chandler, [[["graph", "package", "broken:app"], new RegExp(`^error: ${failure}`)]]);
  t.match(await chandler.attempt("graph", "package", "app"), {
    code: 1,
    stderr: new RegExp(`^warning: ${failure}\nerror: no catalog has a package "app"`),
  });
  t.match(await chandler.attempt("search", "--channel", "stabel"), {
    code: 0,
    stderr:
      /^warning: the catalog broken .*\nwarning: there is no channel "stabel"; the channels are candidate, stable\nNothing matches\. Try/,
  });
});

t.test("query", async (t) => {
  const versions = (...flags) => column(1, "query", "service-catalog", ...flags);
  t.strictSame(await versions("--reference", "version>=0.9.1,<2.6"), ["v2.5.1", "v0.9.1", "v0.9.2"]);
  t.strictSame(await versions("--component", "version in (1.0.0, v0.9.0),!arch"), ["1.0.0", "v0.9.0"]);
  t.strictSame(await versions("--reference", "version!=0.9.1,<1"), ["v0.9.0", "v0.9.2"]);
  t.strictSame(await versions("--component", "version!=v0.9.0,!=v0.9.1,version<1"), ["v0.9.2"]);
  t.strictSame(await versions("--component-expression", "identity.version.endsWith('.4')"), ["v2.6.4"]);
  t.strictSame(
    cellsOf(await chandler("query", "service-catalog", "--extract", "[{'n': size(components)}]")),
    [["N"], ["7"]],
  );

  const question = ["query", "service-catalog", "--reference", "version^2.6", "--resource", "name=image"];
  question.push("--field", "component.version", "--field", "at=resource.location.tag");
  const { results } = parseYamlDocuments(await chandler(...question, "-o", "yaml"))[0].status;
  t.strictSame(results, [
    { version: "v2.6.4", at: "v2.6.4" },
    { version: "v2.7.2", at: "v2.7.2" },
  ]);
  const printed = await commandsFor(undefined)(...question, "-o", "discovery", "--name", "kept");
  await api.create(paths.discoveries, parseYamlDocuments(printed)[0]);
  t.strictSame((await api.get(`${paths.results}/kept`)).results, results, "-o discovery asks the same");
});

t.test("graph shows a shared component once, and a missing one", async (t) => {
  const leaf = parentOf("acme.org/leaf", "1.0.0");
  const shared = parentOf("acme.org/shared", "1.0.0", [leaf]);
  const middle = parentOf("acme.org/middle", "1.0.0", [shared]);
  const root = parentOf("acme.org/root", "2.0.0", [middle, shared, parentOf("acme.org/lost", "1.0.0")]);
  await writeArchive(join(folders.root, "diamond"), [leaf, shared, middle, root]);
  const client = discoveryClient(api, "team");
  await client.addRepository("registry", { type: "CTF", filePath: "diamond" });
  await client.resolve("root", "acme.org/root", { onMissingReference: "Ignore" });
  t.equal(
    (await chandler("-n", "team", "graph", "component", "root")).replace(/unresolved: .*/, "unresolved"),
    `acme.org/root 2.0.0
├─ acme.org/middle 1.0.0  as child-0
│  └─ acme.org/shared 1.0.0  as child-0  (references shown elsewhere)
├─ acme.org/shared 1.0.0  as child-1
│  └─ acme.org/leaf 1.0.0  as child-0
└─ acme.org/lost 1.0.0  as child-2  unresolved
`,
  );
  const drawn = (await instance()).renderJSON(
    await chandler("graph", "component", "root", "-nteam", "-odot"),
  );
  t.same([drawn.objects.length, drawn.edges.length], [5, 5]);
  t.match(await chandler.attempt("query", "root", "-n", "team"), {
    code: 0,
    stderr: /^warning: acme.org\/lost 1.0.0 is left out: /,
  });
});

t.test("other people's text stays text", async (t) => {
  const [declared, channel, ...bundles] = packageOf("hostile", ["1.0.0", "1.1.0"], {
    csv: { description: hostileText },
  });
  channel.entries[1].skips = [hostileText];
  channel.entries[0].replaces = hostileText;
  folders.write("hostile/catalog.json", [
    { ...declared, defaultChannel: hostileText },
    { ...channel, name: hostileText },
    ...bundles,
    {
      schema: "olm.deprecations",
      package: "hostile",
      entries: [{ reference: { schema: "olm.bundle", name: "hostile.v1.0.0" }, message: hostileText }],
    },
  ]);
  await applyCatalog(api, "hostile", { source: folderSource("hostile") });
  const child = parentOf("acme.org/child", "1.0.0", [], { labels: [{ name: "l", value: hostileText }] });
  const root = parentOf("acme.org/root", "1.0.0", [], { references: [referenceTo(child, hostileText)] });
  await writeArchive(join(folders.root, "hostile-graph"), [child, root]);
  const client = discoveryClient(api, "hostile");
  await client.addRepository("registry", { type: "CTF", filePath: "hostile-graph" });
  await client.resolve("root", "acme.org/root");

  const shown = async (...args) => {
    const output = await chandler(...args);
    t.notMatch(output, terminalControls, args.join(" "));
    return output;
  };
  t.match(await shown("search", "hostile", "--all-versions", "-o", "wide"), "x\\u001b]0;t\\u0007");
  t.match(await shown("query", "root", "-n", "hostile", "--field", "component.labels"), "\\u202e");
  for (const format of ["json", "yaml"]) {
    const [{ status }] = parseYamlDocuments(await shown("search", "hostile", "-o", format));
    t.strictSame(status.bundles[0].channels, [hostileText], `${format} keeps the value`);
  }

  const graphviz = await instance();
  const label = hostileText.replace("\r", " ").replace(new RegExp(terminalControls, "gu"), (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
  const mermaidLabel = String.raw`"(?:[\w .,/=()+-]|#\d+;|<br>)+"`;
  const mermaidLine = new RegExp(
    String.raw`^\s*(flowchart \w\w|direction \w\w|end|classDef .*|subgraph s\d \[${mermaidLabel}\]|n\d\(${mermaidLabel}\)(:::\w+)?|n\d (-->|-\.->)(\|${mermaidLabel}\|)? n\d)$`,
  );
  for (const [target, edges] of [
    [["package", "hostile"], 2],
    [["component", "root", "-n", "hostile"], 1],
  ]) {
    t.match(await shown("graph", ...target), label);
    const drawn = graphviz.renderJSON(await shown("graph", ...target, "-o", "dot"));
    t.equal(drawn.edges.length, edges);
    const mermaid = await shown("graph", ...target, "-o", "mermaid");
    t.strictSame(
      mermaid.split("\n").filter((line) => line && !mermaidLine.test(line)),
      [],
    );
    const svg = await shown("graph", ...target, "-o", "svg");
    const entities = { quot: '"', lt: "<", gt: ">", amp: "&", "#45": "-" };
    t.match(
      svg.replace(/&([#\w]+);/g, (_, name) => entities[name]),
      `${label}</text>`,
      "it is drawn as written",
    );
    t.notMatch(svg, /<(?!\/?(svg|g|title|polygon|path|text)\b|[!?])/);
  }
  t.notMatch(
    (await chandler.attempt("graph", "package", "hostile", "--channel", "x")).stderr,
    terminalControls,
  );
});

t.test("a mistake gives one line that names it", async (t) => {
  const [config] = parseYamlDocuments(readFileSync(kubeconfig, "utf8"));
  const at = (address) => [
    "--kubeconfig",
    fileOf({ ...config, clusters: [{ ...config.clusters[0], cluster: { server: address } }] }),
  ];
  const stranger = await serve((_, response) => response.writeHead(404).end());
  t.teardown(() => stranger.stop());
  const nowhere = at(`https://127.0.0.1:${await freePort()}`);
  const anonymous = fileOf({ ...config, users: [{ ...config.users[0], user: { token: "stale" } }] });
  await checkMistakes(t, chandler, [
    [["serch"], /^error: unknown command 'serch' \(Did you mean search\?\)/],
    [["install", "lighthouse", "--channel", "stable"], /^(?!.*uninstall).*apply a ClusterExtension/],
    [["graph", "lighthouse"], /"graph package NAME" or "graph component NAME"/],
    [["search", "--catalg", "x"], /Did you mean --catalog\?/],
    [["search", "-o", "xml"], /Allowed choices are table, wide, json, yaml/],
    [["search", "--catalog", "exmples"], /there is no catalog "exmples"; did you mean examples\?/],
    [["search", "--version", "x y"], /^error: --version: Invalid value: "x y"/],
    [["search", "-l", "a b c"], /^error: --selector: /],
    [["graph", "package", "examples:drydok"], /no package "drydok"; did you mean drydock\?/],
    [["graph", "component", "ocm.software/service-catalog"], /did you mean service-catalog\?/],
    [["query", "service-catalog", "-n", "other"], /the namespace other has no Component "service-catalog"/],
    [["query", "service-catalog", "--by-component", "a=1+"], /^error: --by-component: .*syntax error/],
    [["query", "service-catalog", "--resource", "a b"], /^error: --resource: cannot read "a b"/],
    [["query", "service-catalog", "--component", "version=>1"], /write >= or >, not =>/],
    [["query", "service-catalog", "--component", "version=<1"], /write <= or <, not =</],
    [["query", "service-catalog", "--component", "version==>1"], /cannot read "version==>1"/],
    [["query", "x", "-o", "discovery", "--name", "My Tags"], /^error: --name: "My Tags" must be a lowercase/],
    [["query", "x", "-o", "discovery", "-n", "Team"], /the namespace "Team" must be a lowercase/],
    [["graph", "component", "x", "-n", "a/b"], /the namespace "a\/b" must be a lowercase/],
    [["migrate", "olm"], /there is no OLM v1 to take over from/],
    [["search", ...nowhere], /cannot reach the cluster at https:\/\/127.0.0.1:\d+: connect ECONNREFUSED/],
    [["query", "x", ...nowhere], /cannot reach the cluster.*; check that the server is running/],
    [["search", ...at(config.clusters[0].cluster.server)], /certificate; check that the kubeconfig holds/],
    [["search", "--kubeconfig", server.dataDir], /it is a folder, not a file/],
    [["graph", "package", "x", ...nowhere], /cannot reach the cluster/],
    [["search", ...at(`http://${stranger.host}`)], /does not serve catalog.chandler.dev/],
    [["search", "--kubeconfig", anonymous], /does not accept your credentials/],
    [["search", "--kubeconfig", fileOf("a: [")], /cannot use the kubeconfig .*: line \d/],
    [["search", "--context", "prod"], /has no context "prod"; it has /],
    [["search", { env: { KUBECONFIG: "" } }], /there is no kubeconfig at .*\.kube\/config/],
  ]);
});

t.test("kubectl's habits", needs({ tools: ["kubectl"] }), async (t) => {
  const [{ contexts }] = parseYamlDocuments(readFileSync(kubeconfig, "utf8"));
  const team = fileOf({
    contexts: [{ name: "team", context: { ...contexts[0].context, namespace: "team" } }],
  });
  const env = { KUBECONFIG: [team, "/no/such/file", kubeconfig].join(delimiter) };
  t.match(await chandler("--context=team", "query", "root", { env }), "acme.org/leaf", "files are merged");

  const folder = scratch();
  const { bin } = JSON.parse(readFileSync(join(projectRoot, "package.json"), "utf8"));
  symlinkSync(join(projectRoot, bin["kubectl-chandler"]), join(folder, "kubectl-chandler"));
  chmodSync(chandlerBin, 0o755);
  const plugin = (...args) =>
    run(toolPath("kubectl"), ["chandler", ...args], {
      env: bareEnvironment({ PATH: folder + delimiter + process.env.PATH, KUBECONFIG: kubeconfig }),
    });
  t.equal(await plugin("search", "backs"), await chandler("search", "backs"));
  t.match(await plugin("search", "--help"), /^Usage: kubectl chandler search /);
});

t.test("in a terminal", needs({ tools: ["script"] }), async (t) => {
  const inTerminal = (command, env) =>
    launch(toolPath("script"), ["-qec", `stty cols 70; "$NODE" "$BIN" ${command}`, "/dev/null"], {
      env: bareEnvironment({ KUBECONFIG: kubeconfig, NODE: process.execPath, BIN: chandlerBin, ...env }),
    });
  const [coloured, plain] = [inTerminal("search backs"), inTerminal("search backs", { NO_COLOR: "1" })];
  await Promise.all([coloured.exited, plain.exited]);
  t.match(coloured.stdout, "\x1b[36mdrydock\x1b[0m");
  t.match(plain.stdout, /drydock .* Backs up volumes on a sched…\r\n/, "a description is cut to the width");
  t.notOk(plain.stdout.includes("\x1b[36m"));

  // This server answers only once progress shows.
  const waiting = [];
  const slow = await serve((request, response) =>
    request.method === "GET" ? response.end('{"items":[]}') : waiting.push(response),
  );
  t.teardown(() => slow.stop());
  const config = fileOf({
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "c" } }],
    clusters: [{ name: "c", cluster: { server: `http://${slow.host}` } }],
  });
  const running = inTerminal("search", { KUBECONFIG: config });
  await until("progress", () => /Searching \(\d+s\)/.test(running.stdout) && waiting.length > 0);
  waiting[0].end('{"status":{"total":0,"bundles":[]}}');
  t.equal(await running.exited, 0);
  t.match(running.stdout, "s)\r\x1b[KNo catalog holds any package yet", "and is erased");
});

t.test("neither --help nor serve loads what only the client commands need", async (t) => {
  const reached = new Set();
  const visit = (file) => {
    if (reached.has(file)) return;
    reached.add(file);
    if (!file.startsWith("/")) return;
    for (const [, name] of readFileSync(file, "utf8").matchAll(
      /^(?:import|export) (?!type )(?:[^;"]* from )?"(.+)";$/gm,
    ))
      visit(name.startsWith(".") ? join(file, "..", name) : name);
  };
  const packages = () => [...reached].filter((name) => !/^(\/|node:)/.test(name));
  visit(join(projectRoot, "cli/main.ts"));
  t.strictSame(packages(), ["commander"]);
  // The server loads its parts late, so each of its files is an entry of its own.
  const serverFolder = join(projectRoot, "server");
  for (const name of readdirSync(serverFolder)) if (name.endsWith(".ts")) visit(join(serverFolder, name));
  t.ok(packages().includes("fastify"));
  t.strictSame(
    packages().filter((name) => ["yaml", "string-width", "@viz-js/viz"].includes(name)),
    [],
  );
});

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import t from "tap";
import { applyCatalog, catalogFolders, folderSource } from "../support/catalogs.ts";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { checkMistakes, commandsFor, hostileText, terminalControls } from "../support/commands.ts";
import { freePort, needs, scratch } from "../support/environment.ts";
import { extensions, publishPackage, runDeployments } from "../support/extensions.ts";

const extension = (catalog, more) => ({
  apiVersion: "extension.chandler.dev/v1alpha1",
  kind: "ClusterExtension",
  metadata: { name: "buoy" },
  spec: {
    namespace: "harbour",
    source: { sourceType: "Catalog", catalog: { packageName: "buoy", ...catalog } },
    ...more,
  },
});
const mayOnConfigMaps = (...verbs) => [{ apiGroups: [""], resources: ["configmaps"], verbs }];
const mayScale = { apiGroups: ["apps"], resources: ["deployments/scale"], verbs: ["patch"] };
const withSize = (rules) => ({ type: "object", properties: { size: { type: "integer", ...rules } } });
const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "harbour" } };
const fromInput = (...objects) => ["-f", "-", { input: objects.map((object) => dump(object)).join("---\n") }];

t.test("plan", needs({ tools: clusterTools }), async (t) => {
  const folders = catalogFolders();
  const cluster = await startCluster({ controllerManager: false });
  const { api, stop } = await startChandler({ cluster, flags: ["--source-root", folders.root] });
  const kubelet = await runDeployments(api);
  t.teardown(async () => {
    kubelet.stop();
    await stop();
    await cluster.stop();
  });
  const chandler = commandsFor(cluster.kubeconfig);
  folders.write("catalog/buoy.json", [
    ...(await publishPackage(undefined, "buoy", {
      "1.0.0": { rules: mayOnConfigMaps("get", "delete"), crd: withSize() },
      "1.1.0": { rules: [...mayOnConfigMaps("get", "list"), mayScale], crd: withSize({ maximum: 9 }) },
      "2.0.0": { rules: mayOnConfigMaps(hostileText), crd: withSize(), pod: { hostname: hostileText } },
    })),
    {
      schema: "olm.deprecations",
      package: "buoy",
      entries: [{ reference: { schema: "olm.bundle", name: "buoy.v2.0.0" }, message: hostileText }],
    },
  ]);
  await applyCatalog(api, "operators", { source: folderSource("catalog") });

  await t.test("a first install needs its namespace, in the cluster or in the files", async (t) => {
    const first = extension({ version: "1.0.0" });
    t.match(await chandler.attempt("plan", ...fromInput(first)), {
      code: 2,
      stdout:
        /^buoy: install buoy.v1.0.0\n[^]*NamespaceNotFound: [^]*5 to create, 0 to update, 0 to delete. Blocked by 1 problem.\n$/,
    });
    t.match(await chandler.attempt("plan", ...fromInput(namespace, first)), {
      code: 0,
      stdout:
        /\+ Deployment harbour\/buoy\n[^]*does not exist until these files are applied[^]*Nothing blocks it/,
    });
    await cluster.createNamespace("harbour");
    const path = `${extensions}/buoy`;
    await api.apply(path, first);
    await api.ready(path);
    t.match(
      await chandler("plan", ...fromInput(await api.get(path))),
      /^buoy: stays at/,
      "an export is planned",
    );
    t.match(
      await chandler("plan", ...fromInput(first)),
      /^buoy: stays at buoy.v1.0.0\n[^]*No changes. Nothing blocks it.\n$/,
    );
  });

  await t.test("an upgrade shows its path, diff, permissions and blockers", async (t) => {
    const { code, stdout } = await chandler.attempt("plan", ...fromInput(extension({ version: "2.0.0" })));
    t.equal(code, 2);
    for (const part of [
      /^buoy: from buoy.v1.0.0 to buoy.v1.1.0\n {2}Path: +1.0.0 → 1.1.0 → 2.0.0 /,
      /~ Deployment harbour\/buoy\n +\S+\[manager\].image\n +- "registry.example\/buoy:1.0.0"\n +\+ "registry.example\/buoy:1.1.0"\n/,
      /Permissions gained\n {2}ServiceAccount harbour\/buoy\n.*\n +configmaps +\(all\) +list\n +deployments.apps\/scale +\(all\) +patch\n/,
      /Permissions lost\n.*\n.*\n +configmaps +\(all\) +delete\n/,
      /Images\n {2}registry.example\/buoy:1.1.0\n/,
      /Blockers\n {2}UnsafeCRDChange: /,
    ])
      t.match(stdout, part);
    const waive = [/to accept it, waive (\S+)/.exec(stdout)[1]];
    const waived = extension({}, { install: { preflight: { crdUpgradeSafety: { waive } } } });
    t.match(await chandler("plan", ...fromInput(waived)), /waived as [^]*Nothing blocks it/);
  });

  await t.test("flags", async (t) => {
    const flags = ["--installed", "buoy.v1.1.0", "--resolve-only", "-o", "json"];
    const { status } = JSON.parse(
      await chandler("plan", ...flags, ...fromInput(extension({ version: "2.0.0" }))),
    );
    t.strictSame([status.path, status.phases], [[{ name: "buoy.v2.0.0", version: "2.0.0" }], undefined]);
    const unknown = { ...extension({ packageName: "bouy" }), metadata: { name: "other" } };
    const both = await chandler.attempt(
      "plan",
      "-o",
      "json",
      ...fromInput(extension({ version: "1.0.0" }), unknown),
    );
    t.equal(both.code, 2);
    t.strictSame(
      JSON.parse(both.stdout).items.map((item) => item.status.blockers.length),
      [0, 1],
    );
  });

  await t.test("a search in an unknown channel lists the channels that exist", async (t) => {
    for (const more of [[], ["--channel", "stable"]])
      t.match(await chandler.attempt("search", "buoy", "--channel", "beta", ...more), {
        code: 0,
        stderr: /there is no channel "beta"; the channels are stable\n/,
      });
  });

  await t.test("a bundle's text stays text", async (t) => {
    const { stdout } = await chandler.attempt(
      "plan",
      "--installed",
      "buoy.v1.1.0",
      ...fromInput(extension({ version: "2.0.0" })),
    );
    t.ok(stdout.match(/x\\u001b\]0;t/g).length >= 3, "in the diff, the permissions and the warnings");
    t.notMatch(stdout, terminalControls);
  });

  const nowhere = join(scratch(), "kubeconfig");
  writeFileSync(
    nowhere,
    readFileSync(cluster.kubeconfig, "utf8").replace(/127.0.0.1:\d+/, `127.0.0.1:${await freePort()}`),
  );
  await checkMistakes(t, chandler, [
    [["plan", "-f", "-", { input: "kind: [" }], /^error: standard input:\d: /],
    [
      [
        "plan",
        "-f",
        "-",
        {
          input: JSON.stringify(extension({}, { config: { inline: { a: 1 } } })).replace(
            '"a":1',
            '"a":9007199254740993',
          ),
        },
      ],
      /spec.config.inline.a: 9007199254740993 is beyond 2\^53/,
    ],
    [["plan", ...fromInput(namespace)], /there is no ClusterExtension in standard input, and no Release/],
    [
      ["plan", ...fromInput({ ...extension(), apiVersion: "olm.operatorframework.io/v1" })],
      /through "chandler convert"/,
    ],
    [
      ["plan", ...fromInput(extension({ chanels: [] }))],
      /^error: standard input:1: ClusterExtension buoy: unknown field "spec.source.catalog.chanels"/,
    ],
    [
      ["plan", ...fromInput(extension({ version: 1.5 }))],
      /ClusterExtension buoy: spec.source.catalog.version: .*string/,
    ],
    [
      ["plan", ...fromInput({ ...extension(), install: { runtime: "Helm" } })],
      /buoy: unknown field "install"/,
    ],
    [["plan", ...fromInput(extension({}, { resolveOnly: true }))], /unknown field "spec.resolveOnly"/],
    [
      ["plan", ...fromInput({ ...extension(), metadata: { name: "My Buoy" } })],
      /metadata.name: Invalid value/,
    ],
    [
      ["plan", ...fromInput({ ...extension(), metadata: { name: "buoy", labels: { tier: 1 } } })],
      /buoy: metadata.labels.*string/,
    ],
    [["plan", "--kubeconfig", nowhere, ...fromInput(extension())], /cannot reach the cluster/],
  ]);
});

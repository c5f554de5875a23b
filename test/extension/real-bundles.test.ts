// These tests install real operators on a real control plane.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { packageOf } from "../support/catalogs.ts";
import { clusterTools } from "../support/cluster.ts";
import { dataFolder, needs } from "../support/environment.ts";
import { inline, objectsOf, specOf, startExtensionWorld } from "../support/extensions.ts";
import { pushImage } from "../support/registry.ts";
import { definition, namespace, pathOf, sets } from "../support/rollouts.ts";

const olm = join(dataFolder, "olm");

/** Pushes every bundle, and returns the community catalog's documents for them. */
async function pushBundles(host) {
  const documents = [];
  for (const name of readdirSync(join(olm, "bundles"))) {
    const versions = readdirSync(join(olm, "bundles", name));
    const folder = join(olm, "catalogs/community", name);
    const own =
      name === "dbaas-operator"
        ? packageOf(name, versions)
        : readdirSync(folder).flatMap((file) =>
            loadAll(readFileSync(join(folder, file), "utf8")).filter(Boolean),
          );
    for (const version of versions) {
      const image = `community-operator-pipeline-prod/${name}:${version}`;
      await pushImage(host, image, { folder: join(olm, "bundles", name, version) });
      // The sample's files give another digest than the image that some entries pin.
      own.find(
        (document) =>
          document.name === `${name}.v${version}` || document.name === `${name}-operator.v${version}`,
      ).image = `quay.io/${image}`;
    }
    documents.push(...own);
  }
  return documents;
}

function serviceMonitors() {
  const crd = definition("monitoring.coreos.com");
  crd.metadata.name = "servicemonitors.monitoring.coreos.com";
  crd.spec.names = { kind: "ServiceMonitor", plural: "servicemonitors" };
  return crd;
}

t.test("real bundles", needs({ tools: [...clusterTools, "crane"], data: true }), async (t) => {
  const world = await startExtensionWorld(t);
  const { api, apply, install, installed, held, plan, uninstall, leftOf } = world;
  await world.publish(world.host, "community", await pushBundles(world.host));
  const pinned = (name, version, more) => specOf(name, { version }, { namespace: name, ...more });
  const createNamespace = (name) => api.apply(pathOf(namespace(name)), namespace(name));
  const isDefinition = (left) => left.startsWith("CustomResourceDefinition");

  await t.test(
    "an operator waits for the ServiceMonitor CRD, upgrades, and is rolled back by a pin",
    async (t) => {
      const name = "aws-neuron-operator";
      await createNamespace(name);
      await apply(name, pinned(name, "1.1.5", { install: { missingAPIs: "Block" } }));
      await held(name, "APIUnavailable", /does not serve ServiceMonitor in monitoring.coreos.com\/v1/);
      await api.apply(pathOf(serviceMonitors()), serviceMonitors());
      await installed(name, "1.1.5");

      await install(name, pinned(name, "1.2.0"), "1.2.0");
      const crdPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/deviceconfigs.k8s.aws";
      const newer = await api.get(crdPath);
      t.match(await plan(name, pinned(name, "1.1.5")), {
        path: [{ version: "1.1.5" }],
        warnings: [/deviceconfigs.k8s.aws stays/],
      });
      await install(name, pinned(name, "1.1.5"), "1.1.5");
      const { items } = await api.get(`/apis/apps/v1/namespaces/${name}/deployments`);
      t.match(items[0].metadata.annotations, { "chandler.dev/bundle-version": "1.1.5" });
      t.strictSame((await api.get(crdPath)).spec, newer.spec, "the newer CRD stays");
      await uninstall(name);
      t.strictSame(await leftOf(name), []);
    },
  );

  const pairs = [
    ["cat-facts-operator", "1.1.1", "1.1.2", inline({ watchNamespace: "cat-facts-operator" })],
    ["kepler-operator", "0.23.0", "0.24.0"],
    ["kube-green", "0.7.0", "0.7.1"],
  ];
  for (const [name, from, to, more] of pairs) {
    await t.test(`${name} upgrades as its plan says, and leaves nothing behind`, async (t) => {
      await createNamespace(name);
      await install(name, pinned(name, from, more), from);
      const answer = await plan(name, pinned(name, to, more));
      t.strictSame([answer.blockers, answer.crdFindings], [[], []]);
      const { status } = await install(name, pinned(name, to, more), to);

      const { spec } = await api.get(`${sets}/${status.activeRevisions.at(-1).name}`);
      const applied = [];
      for (const { secretRef } of spec.phases.flatMap(({ objects }) => objects)) {
        const { data, immutable } = await api.get(
          `/api/v1/namespaces/chandler-system/secrets/${secretRef.name}`,
        );
        applied.push(immutable && JSON.parse(Buffer.from(data[secretRef.key], "base64").toString()));
      }
      t.strictSame(applied, objectsOf(answer));
      await uninstall(name);
      t.strictSame(await leftOf(name), []);
    });
  }

  await t.test("an operator names its dependency, and brings it in with Install", async (t) => {
    const [topology, cluster] = ["rabbitmq-messaging-topology-operator", "rabbitmq-cluster-operator"];
    await createNamespace(topology);
    await apply(topology, pinned(topology, "1.19.3"));
    const waiting = await held(topology, "DependenciesUnmet");
    t.match(conditionOf(waiting, "Ready").message, /needs the package rabbitmq-cluster-operator/);
    t.match(await plan(topology, pinned(topology, "1.19.3")), {
      bundle: { version: "1.19.3" },
      blockers: [{ reason: "DependenciesUnmet" }],
    });
    const installing = pinned(topology, "1.19.3", { dependencies: { policy: "Install" } });
    t.match(await plan(topology, installing), {
      installs: [{ package: cluster, requiredBy: [topology] }],
      blockers: { length: 0 },
    });
    await install(topology, installing, "1.19.3");
    t.match(await installed(cluster, "2.22.3"), {
      metadata: { labels: { "chandler.dev/installed-as": "dependency" } },
      spec: { namespace: topology },
      status: { requiredBy: [topology] },
    });

    await uninstall(topology);
    await uninstall(cluster);
    t.strictSame([...(await leftOf(topology)), ...(await leftOf(cluster))], []);
  });

  for (const [name, version] of [
    ["infinispan", "2.5.14"],
    ["dbaas-operator", "0.5.0"],
  ]) {
    await t.test(`${name} installs and uninstalls`, async (t) => {
      await createNamespace(name);
      await install(name, pinned(name, version), version);
      t.ok((await leftOf(name)).some(isDefinition));
      await uninstall(name);
      t.strictSame(await leftOf(name), []);
    });
  }
});

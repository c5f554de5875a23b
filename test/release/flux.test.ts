// These tests hand the charts to a model of Flux, and their objects to a real API server with Flux's CRDs.
import t from "tap";
import { conditionOf } from "../support/api.ts";
import { startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, until } from "../support/environment.ts";
import { fluxCrds, fluxModel, strictValidator } from "../support/flux.ts";
import { startProxy, startRegistry } from "../support/registry.ts";
import { GROUP, objectsAt, releaseClient } from "../support/releases.ts";
import { awkwardValues } from "./publishing-stories.ts";
import { randomFleet, waveOf } from "./random-fleet.ts";
import { randomRollout, rolledApplication } from "./random-rollout.ts";

const seed = Number(process.env.SEED ?? 17);
const changeCount = 300;
const flags = ["--groups", "release"];
const awkwardText = Object.values(awkwardValues)
  .filter((value) => typeof value === "string")
  .join(" ");
const offered =
  "releaseName timeout interval serviceAccountName valuesFrom install upgrade test rollback uninstall driftDetection postRenderers";

/** Builds a value with every field that the schema has. Free text is awkward, and names are valid. */
function fill({ type, properties, items, enum: choices, pattern, maxLength }, key) {
  if (properties)
    return Object.fromEntries(Object.entries(properties).map(([name, schema]) => [name, fill(schema, name)]));
  if (items) return [fill(items, key)];
  if (type !== "string") return type === "boolean" ? false : -1;
  if (choices) return choices.at(-1);
  if (pattern) return { valuesKey: "my.yaml", targetPath: "a\\.b[0].c" }[key] ?? "1h30.5m";
  return maxLength ? "no" : awkwardText;
}

async function write(api, client, { kind, name, spec, labels }) {
  const path = client.path(kind, name);
  if (spec)
    return api.apply(path, { apiVersion: `${GROUP}/v1alpha1`, kind, metadata: { name, labels }, spec });
  await api.delete(path);
  return api.gone(path);
}

t.test("with Flux", needs({ tools: [...clusterTools, "crane", "helm", "flux"] }), async (t) => {
  const [registry, crds] = await Promise.all([startRegistry(), fluxCrds()]);
  t.teardown(registry.stop);
  const models = [];
  const follow = (repository) => models[models.push(fluxModel(registry.host, repository)) - 1];

  await t.test("every new field reaches Flux as it was written", async (t) => {
    const chandler = await startChandler({ flags });
    t.teardown(() => chandler.stop("SIGKILL"));
    const client = releaseClient(chandler.api, "fields");
    const { properties } = crds.find(({ spec }) => spec.names.kind === "HelmRelease").spec.versions[0].schema
      .openAPIV3Schema.properties.spec;
    const helmRelease = Object.fromEntries(
      offered.split(" ").map((key) => [key, fill(properties[key], key)]),
    );
    const login = (name) => ({
      targetPullSecretName: `${name}-login`,
      targetCertSecretName: `${name}-ca`,
      targetProvider: "gcp",
      targetServiceAccountName: name,
    });
    const sourceLogin = (name) => ({
      secretRef: { name: `${name}-login` },
      certSecretRef: { name: `${name}-ca` },
      provider: "gcp",
      serviceAccountName: name,
    });
    const database = `database-${"x".repeat(50)}`;
    await client.addTarget(registry.host, login("charts"), { userdata: awkwardValues });
    await client.add("Registry", "vendor", { hostname: "registry.example", ...login("vendor") });
    await client.add("RegistryBinding", "vendor", {
      targetRef: { name: "edge" },
      registryRef: { name: "vendor" },
    });
    const partial = {
      upgrade: { crds: "CreateReplace", timeout: "20m" },
      test: { timeout: "1m" },
      install: { remediation: { remediateLastFailure: true } },
    };
    await client.release(
      "db",
      { uniqueName: database, helmRelease: partial, targetNamespace: "data" },
      { tag: `1@sha256:${"ab".repeat(32)}`, insecure: true },
    );
    await client.release(
      "app",
      { helmRelease, dependsOn: [database], deletionPolicy: "Orphan", values: awkwardValues },
      { helm: { valuesTemplate: awkwardText } },
    );
    const { chartURL } = (await client.ready("ReleaseBinding", "app")).status;
    const flux = await follow("fields/bootstrap-edge").sync();
    const [first, second] = flux.events;
    t.match(
      [first.name, second.name],
      [/^boot-database-/, "boot-app-app"],
      "the dependency is installed first",
    );

    const ownValues = { kind: "ConfigMap", name: "boot-app-app-values", valuesKey: "values.yaml" };
    t.strictSame(flux.applications.get(second.name).spec, {
      ...helmRelease,
      chartRef: { kind: "OCIRepository", name: "boot-app-app" },
      valuesFrom: [ownValues, ...helmRelease.valuesFrom],
      values: awkwardValues,
    });
    t.hasStrict(
      flux.applications.get(first.name).spec,
      {
        interval: "10m",
        install: { createNamespace: true, remediation: { retries: 3, remediateLastFailure: true } },
        upgrade: { crds: "CreateReplace", timeout: "20m", remediation: { retries: 3 } },
        test: { enable: true, timeout: "1m" },
      },
      "what is not set keeps Chandler's setting",
    );

    const bootstrap = await objectsAt(await client.nextBootstrap());
    t.same(
      bootstrap.HelmRelease.map(({ spec }) => spec.timeout),
      ["1h30.5m", "20m"],
      "the longest timeout reaches the outer HelmRelease",
    );
    t.strictSame(bootstrap.HelmRelease[0].spec.dependsOn, [{ name: bootstrap.HelmRelease[1].metadata.name }]);
    t.hasStrict(bootstrap.OCIRepository[0].spec, sourceLogin("charts"));
    t.hasStrict((await objectsAt(chartURL)).OCIRepository[0].spec, sourceLogin("vendor"));
  });

  await t.test(
    `in ${changeCount} random changes, only what nothing claims is uninstalled, and no wave goes early (SEED=${seed})`,
    async (t) => {
      const proxy = await startProxy(registry.host);
      let chandler = await startChandler({ flags });
      t.teardown(() => Promise.all([chandler.stop("SIGKILL"), proxy.stop()]));
      const client = () => releaseClient(chandler.api, "fleet");
      const fleet = randomFleet(seed, proxy.host);
      const rollout = randomRollout(seed + 1);
      const send = (object) => write(chandler.api, client(), object);
      const sites = Object.keys(waveOf).map((name) => ({
        name,
        flux: follow(`fleet/bootstrap-${name}`),
        moments: [fleet.claimsOn(name)],
      }));
      const counts = {};
      const count = (what) => (counts[what] = (counts[what] ?? 0) + 1);
      const mayClaim = (claims, name) =>
        name === rolledApplication || claims.some(({ application = name }) => application === name);
      const log = [];

      /** Throws unless the site runs what is asked for. An unresolved claim leaves open which Release that is. */
      function checkConverged({ name, flux }) {
        const edits = flux.history
          .filter((one) => one.name === rolledApplication)
          .map((one) => one.values.edit);
        if (String(edits) !== String(rollout.editsOf(name)))
          throw new Error(
            `${name} got the edits ${edits}, not ${rollout.editsOf(name)}, after ${log.slice(-8).join("; ")}`,
          );
        const claims = fleet.claimsOn(name);
        for (const application of flux.applications.keys())
          if (!mayClaim(claims, application)) throw new Error(`${name} still runs ${application}`);
        for (const { application } of claims.filter(({ version }) => version)) {
          const running = flux.applications.get(application);
          const { release, version } = claims.find((claim) => claim.application === application);
          const isExact = running?.ref.tag === version && running?.spec.values.from === release;
          if (!running || (!isExact && claims.every((claim) => claim.version)))
            throw new Error(`${name} should run ${version} of ${release}, after ${log.slice(-8).join("; ")}`);
        }
      }

      async function settle() {
        await until("the fleet to converge", async () => {
          const isPushed = (await client().list("RenderTask")).every(
            (task) => conditionOf(task, "Ready")?.status === "True",
          );
          rollout.checkStatus(await client().get("Profile", "web"));
          await Promise.all(sites.map(({ flux }) => flux.sync()));
          sites.forEach(checkConverged);
          return isPushed;
        });
        for (const site of sites) {
          for (const { action, name } of site.flux.events.splice(0)) {
            count(action);
            if (action === "uninstall" && site.moments.every((claims) => mayClaim(claims, name)))
              t.fail(`${site.name} lost ${name} while it was claimed`, {
                log: log.slice(-8),
                claims: site.moments,
              });
          }
          site.moments = [fleet.claimsOn(site.name)];
        }
      }

      async function applyAll() {
        for (const object of fleet.shuffled(rollout.objects())) await send(object);
      }

      await applyAll();
      await settle();
      const wipesAt = [100, 220];
      for (let done = 0; done < changeCount; ) {
        const luck = fleet.random();
        if (luck < 0.08) {
          // The registry is down, or takes everything but the last step of a push.
          const isCut = ({ method, url }) => luck < 0.04 || (method === "PUT" && url.includes("/manifests/"));
          proxy.intercept = (req, res, forward) =>
            req.headers["user-agent"] === "chandler" && isCut(req) ? res.writeHead(503).end() : forward();
          log.push("outage");
          count("outage");
        }
        // After a wipe, a held Target without the rolled Release would rightly keep what nothing claims.
        if (done >= wipesAt[0] && rollout.editsOf("west").length > 0) {
          wipesAt.shift();
          await chandler.stop("SIGKILL");
          chandler = await startChandler({ flags });
          rollout.loseData();
          await applyAll();
          log.push("wipe");
          count("wipe");
        } else if (rollout.random() < 0.4) {
          const sort = await rollout.change(chandler.api, client(), send);
          log.push(sort);
          count(sort);
        }
        // Most changes are judged alone, and the others come in a burst.
        for (let left = luck < 0.2 ? 3 : 1; left > 0; left--, done++) {
          const { sort, object } = fleet.change();
          log.push(JSON.stringify(object));
          count(sort);
          await send(object);
          for (const site of sites) site.moments.push(fleet.claimsOn(site.name));
        }
        if (fleet.random() < 0.035) {
          chandler = await chandler.restart("SIGKILL");
          log.push("restart");
          count("restart");
        }
        proxy.intercept = undefined;
        await settle();
      }
      t.comment(JSON.stringify(counts));
      for (const what of [
        "label",
        "profile",
        "version",
        "priority",
        "outage",
        "restart",
        "wipe",
        "install",
        "upgrade",
        "uninstall",
        "edit",
        "going back",
        "pause",
        "approval",
        "report Succeeded",
        "report Failed",
      ])
        t.ok(counts[what] > 1, `the run had several of: ${what}`);
      const [first, last] = ["north", "west"].map((name) => rollout.editsOf(name).length);
      t.ok(last > 2 && first > last, `some rollouts completed, and some did not: ${first} and ${last} edits`);
      t.notMatch(chandler.process.stderr, "reconciling failed");
    },
  );

  await t.test("every object that those charts gave passes strict validation", async (t) => {
    const cluster = await startCluster({ controllerManager: false });
    t.teardown(() => cluster.stop());
    const complain = await strictValidator(cluster, crds);
    const objects = [...new Set(models.flatMap(({ rendered }) => [...rendered]))].map((text) =>
      JSON.parse(text),
    );
    t.same(new Set(objects.map(({ kind }) => kind)), new Set(["OCIRepository", "HelmRelease", "ConfigMap"]));
    t.same((await Promise.all(objects.map(complain))).filter(Boolean), [], `${objects.length} objects`);
    t.same(
      models.flatMap(({ waiting }) => waiting),
      [],
      "and no HelmRelease waited for a dependency in vain",
    );
    t.match(
      await complain({ ...objects[0], spec: { ...objects[0].spec, misspelt: true } }),
      /unknown field "spec.misspelt"/,
    );
  });
});

// ResourceQuotas must hold Chandler's kinds as they hold a CRD, with the real controller manager counting both.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { APPLY_PATCH, apiClient, connectionOf } from "../support/api.ts";
import { chandlerBin, readyUrl, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, projectRoot, scratch, until } from "../support/environment.ts";
import { etcdTools, startEtcd } from "../support/etcd.ts";
import { folderOf } from "../support/pod.ts";
import { launch } from "../support/processes.ts";
import { buildObject, collectionPath, createPolicy, groups, installTwin, matchCase } from "./support.ts";

const [ours] = groups;
const countKey = (group) => `count/discoveries.${group}`;
const quotaPath = (namespace, name = "") => `/api/v1/namespaces/${namespace}/resourcequotas/${name}`;
const create = (client, namespace, name, query = "", group = ours) =>
  client.request("POST", collectionPath(group, namespace) + query, { body: buildObject(group, name) });

t.test(
  "with a real cluster and two replicas",
  needs({ tools: [...clusterTools, ...etcdTools] }),
  async (t) => {
    const [cluster, etcd] = await Promise.all([startCluster({ controllerManager: false }), startEtcd(t)]);
    const { api, kubectl } = cluster;
    const flags = ["--etcd-servers", etcd.servers.join(), "--groups", "discovery"];
    const servers = [await startChandler({ cluster, flags })];
    t.teardown(() => Promise.all([...servers.map((server) => server.stop("SIGKILL")), cluster.stop()]));
    await installTwin(api);
    await cluster.startControllerManager();

    /** Applies the shipped rights, without cluster-admin and without the resources that `lacking` matches. */
    async function applyRights(lacking = /^$/) {
      const items = parseYamlDocuments(
        readFileSync(join(projectRoot, "manifests/base/server-rights.yaml"), "utf8"),
      ).filter(({ metadata }) => metadata.name !== "chandler-installer");
      for (const item of items.filter(({ rules }) => rules)) {
        item.rules = item.rules
          .map((rule) => ({
            ...rule,
            resources: rule.resources.filter((resource) => !lacking.test(resource)),
          }))
          .filter(({ resources }) => resources.length > 0);
      }
      await kubectl("apply", "-f", "-", { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
    }

    // The second replica runs under the service account, and is reached directly.
    await applyRights(/validatingadmissionpolic|resourcequotas/);
    const config = JSON.parse(readFileSync(cluster.kubeconfig, "utf8"));
    config.users[0].user = {
      token: (await kubectl("create", "token", "-n", "chandler-system", "chandler")).trim(),
    };
    const kubeconfig = join(folderOf({ config: JSON.stringify(config) }), "config");
    servers.push(await startReplica([...flags, "--kubeconfig", kubeconfig]));
    const { spec } = await api.get(`/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.${ours}`);
    const second = apiClient({
      ...connectionOf(cluster.kubeconfig),
      server: servers[1].url,
      ca: Buffer.from(spec.caBundle, "base64"),
    });
    t.teardown(second.close);

    const readUsed = async (namespace, name, group = ours) =>
      (await api.get(quotaPath(namespace, name))).status.used[countKey(group)];
    /** Makes a namespace with quotas that limit both groups alike, and waits until every server heeds them. */
    async function limit(namespace, quotas) {
      await cluster.createNamespace(namespace);
      const add = (name, count, more) =>
        api.create(quotaPath(namespace), {
          metadata: { name },
          spec: { hard: Object.fromEntries(groups.map((group) => [countKey(group), count])), ...more },
        });
      for (const [name, [count, more]] of Object.entries(quotas)) {
        await add(name, count, more);
        await until(
          `${name} to be counted`,
          async () => (await readUsed(namespace, name)) && readUsed(namespace, name, groups[1]),
        );
      }
      await add("probe", 0);
      const everyServer = (test) =>
        Promise.all(
          [
            [api, ours],
            [second, ours],
            [api, groups[1]],
          ].map(([client, group]) =>
            until("the probe", async () =>
              test((await create(client, namespace, "x", "?dryRun=All", group)).body.message ?? ""),
            ),
          ),
        );
      await everyServer((message) => message.includes("exceeded quota: probe"));
      await api.delete(quotaPath(namespace, "probe"));
      await everyServer((message) => !message.includes("probe"));
    }

    await t.test(
      "with the rights of an older install, it serves reads and says why it refuses writes",
      async (t) => {
        t.equal(await second.get("/readyz"), "ok");
        t.same((await second.get(collectionPath(ours))).items, []);
        const refusal = (resource) =>
          new RegExp(`${resource}.* is forbidden.*apply the ClusterRole chandler-server`);
        const reply = await create(second, "default", "early");
        t.match(reply.body, { code: 503, message: refusal("validatingadmissionpolicies") });
        t.notOk(reply.headers["retry-after"], "kubectl does not keep trying");
        t.match(servers[1].process.stderr, refusal("resourcequotas"));

        await applyRights(/resourcequotas\/status/);
        await until(
          "writes to work without a restart",
          async () => (await create(second, "default", "early")).status === 201,
        );
        await limit("rights", { q: [1] });
        t.match((await create(second, "rights", "a")).body, { code: 503, message: refusal("cannot charge") });
        await applyRights();
        await until(
          "the quota to be charged",
          async () => (await create(second, "rights", "a")).status === 201,
        );
      },
    );

    await t.test("the shipped rights read a policy's ConfigMaps, and a missing right is named", async (t) => {
      await api.create("/api/v1/namespaces/default/configmaps", { metadata: { name: "p" } });
      for (const [kind, message] of [
        ["ConfigMap", "denied request: p"],
        ["Pod", "pods is forbidden"],
      ]) {
        const name = kind.toLowerCase();
        const validations = [{ expression: "false", messageExpression: "string(params.metadata.name)" }];
        const policy = {
          matchConstraints: matchCase(name),
          paramKind: { apiVersion: "v1", kind },
          validations,
        };
        await createPolicy(api, name, policy, [
          { paramRef: { selector: {}, parameterNotFoundAction: "Allow" } },
        ]);
        const tryCreate = async () => (await create(second, "default", name, "?dryRun=All")).body.message;
        t.match(await until(`the policy ${name}`, tryCreate), message);
      }
    });

    await t.test("a quota gives the same verdicts and counts as on a CRD", async (t) => {
      const scopeSelector = { matchExpressions: [{ scopeName: "PriorityClass", operator: "Exists" }] };
      await limit("story", { two: [2], wide: ["1k"], scoped: [0, { scopeSelector }] });
      async function story(group) {
        const steps = [];
        const note = async (request) => {
          const { status, body } = await request;
          const used = [await readUsed("story", "two", group), await readUsed("story", "wide", group)];
          steps.push({
            status,
            used,
            refusal: status < 300 ? "" : JSON.stringify(body).replaceAll(group, "GROUP"),
          });
        };
        const path = collectionPath(group, "story");
        const apply = (name, label) =>
          api.request("PATCH", `${path}/${name}?fieldManager=m`, {
            body: buildObject(group, name, label),
            type: APPLY_PATCH,
          });
        await note(create(api, "story", "a", "?dryRun=All", group));
        await note(create(api, "story", "a", "", group));
        await note(apply("b"));
        await note(create(api, "story", "c", "", group));
        await note(create(api, "story", "c", "?dryRun=All", group));
        await note(apply("c"));
        await note(apply("b", "changed"));
        await api.delete(`${path}/a`);
        for (const name of ["two", "wide"])
          await until("the delete to be counted", async () => (await readUsed("story", name, group)) === "1");
        await note(
          until("room", async () => {
            const reply = await create(api, "story", "c", "", group);
            return reply.status !== 403 && reply;
          }),
        );
        return steps;
      }
      const steps = await story(ours);
      t.same(steps, await story(groups[1]));
      t.same(
        steps.map(({ status, used }) => `${status} ${used.join()}`),
        ["201 0,0", "201 1,1", "201 2,2", "403 2,2", "403 2,2", "403 2,2", "200 2,2", "201 2,2"],
      );
      t.match(
        steps[3].refusal,
        "exceeded quota: two, requested: count/discoveries.GROUP=1, used: count/discoveries.GROUP=2",
      );
    });

    await t.test("concurrent creates fill a quota exactly", async (t) => {
      for (const [namespace, hard, count, clients] of [
        ["five", 2, 5, [api]],
        ["replicas", 25, 60, [api, second]],
      ]) {
        await limit(namespace, { q: [hard] });
        const replies = await Promise.all(
          Array.from({ length: count }, (_, index) =>
            create(clients[index % clients.length], namespace, `o${index}`),
          ),
        );
        const codes = replies.map(({ status }) => status).sort();
        t.same(
          codes,
          [...Array(hard).fill(201), ...Array(count - hard).fill(403)],
          `${count} under a quota of ${hard}`,
        );
        t.equal((await api.get(collectionPath(ours, namespace))).items.length, hard);
        t.equal(await readUsed(namespace, "q"), String(hard));
      }
    });

    await t.test("a create that a policy refuses is not counted", async (t) => {
      await limit("policed", { q: [1] });
      await createPolicy(api, "no", {
        matchConstraints: matchCase("no"),
        validations: [{ expression: "false" }],
      });
      await until(
        "the policy",
        async () => (await create(api, "policed", "no", "?dryRun=All")).status === 422,
      );
      t.equal((await create(api, "policed", "no")).status, 422);
      t.equal(await readUsed("policed", "q"), "0");
    });

    await t.test("a quota that is not counted yet refuses creates as it does for a CRD", async (t) => {
      await limit("unknown", { q: [1] });
      await api.patch(quotaPath("unknown", "q/status"), { status: { used: null } });
      for (const group of groups) {
        const tryCreate = async () => (await create(api, "unknown", "a", "?dryRun=All", group)).body.message;
        const why = `status unknown for quota: q, resources: ${countKey(group)}`;
        t.equal(await until("a refusal", tryCreate), `discoveries.${group} "a" is forbidden: ${why}`);
      }
    });
  },
);

async function startReplica(flags) {
  const running = launch(process.execPath, [
    chandlerBin,
    "serve",
    "--data-dir",
    scratch(),
    "--port",
    "0",
    ...flags,
  ]);
  return { url: await readyUrl(running), process: running, stop: (signal) => running.stop(signal) };
}

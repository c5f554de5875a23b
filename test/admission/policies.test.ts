// The cluster's policies must treat Chandler's kinds as kube-apiserver has them treat a CRD.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { APPLY_PATCH, conditionOf, MERGE_PATCH } from "../support/api.ts";
import { manifests, paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, scratch, until } from "../support/environment.ts";
import { configMap, deployment, deployments, rollout } from "../support/rollouts.ts";
import { cases, configMaps } from "./policy-cases.ts";
import {
  bindings,
  buildObject,
  collectionPath,
  createPolicy,
  groups,
  installTwin,
  matchCase,
  withoutWatchCache,
} from "./support.ts";

const withoutGroup = (value) =>
  JSON.parse(JSON.stringify(value).replace(/\w+\.chandler\.dev|twin\.example/g, "GROUP"));

t.test("with a real cluster", needs({ tools: clusterTools }), async (t) => {
  const [auditPolicy, auditLog] = ["policy.json", "log"].map((name) => join(scratch(), name));
  const rules = [{ level: "Metadata", verbs: ["create"], resources: [{ group: groups[1] }] }];
  writeFileSync(
    auditPolicy,
    JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", omitStages: ["RequestReceived"], rules }),
  );
  const apiserverFlags = {
    ...withoutWatchCache,
    "audit-policy-file": auditPolicy,
    "audit-log-path": auditLog,
  };
  const cluster = await startCluster({ controllerManager: false, apiserverFlags });
  const { api } = cluster;
  await installTwin(api);
  await installTwin(api, "ClusterCatalog", "clustercatalogs", "Cluster");
  const chandler = await startChandler({ cluster });
  t.teardown(() => Promise.all([chandler.stop(), cluster.stop()]));

  /** Returns once both servers know of every policy and binding that was created before. */
  async function settle(name) {
    await createPolicy(api, name, {
      matchConstraints: matchCase(name),
      validations: [{ expression: "false" }],
    });
    for (const group of groups) {
      const body = buildObject(group, name);
      const create = () => api.request("POST", `${collectionPath(group)}?dryRun=All`, { body });
      await until(`${name} to apply to ${group}`, async () => (await create()).status === 422);
    }
  }

  async function readAnnotations(group, auditId) {
    const line = await until("the audit line", () =>
      (group === groups[1] ? readFileSync(auditLog, "utf8") : chandler.process.stderr)
        .split("\n")
        .find((text) => text.includes(auditId) && text.endsWith("}")),
    );
    return Object.entries(JSON.parse(line).annotations ?? {})
      .filter(([key]) => !/^(authorization|apiserver\.latency)\.k8s\.io/.test(key))
      .map(([key, value]) => `${key}=${value.replaceAll("\\u003e", ">").trim()}`)
      .sort();
  }

  async function createIn(isTwin, name, isClusterScoped) {
    const group = isClusterScoped && !isTwin ? "catalog.chandler.dev" : groups[Number(isTwin)];
    const source = { type: "Directory", directory: { path: "none" } };
    const [path, body] = isClusterScoped
      ? [
          `/apis/${group}/v1alpha1/clustercatalogs`,
          manifests.catalog(name, { source }, { labels: { case: name } }),
        ]
      : [collectionPath(group), buildObject(group, name)];
    const reply = await api.request("POST", path, { body: { ...body, apiVersion: `${group}/v1alpha1` } });
    return withoutGroup({
      code: reply.status,
      refusal: reply.status === 201 ? undefined : reply.body,
      warning: reply.headers.warning,
      audit: await readAnnotations(group, reply.headers["audit-id"]),
      isKept: (await api.request("GET", `${path}/${name}`)).status === 200,
    });
  }

  await t.test("a create ends as it does on a CRD", async (t) => {
    for (const [namespace, name, labels, data] of configMaps)
      await api.create(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name, labels }, data });
    await api.create(paths.discoveries, buildObject(groups[0], "param"));
    // The cluster prunes the fields of a case that a policy's spec does not have.
    for (const [name, { bindings, rule, match, ...spec }] of Object.entries(cases))
      await createPolicy(
        api,
        name,
        { ...spec, matchConstraints: { ...matchCase(name, rule), ...match } },
        bindings,
      );
    await settle("cases");
    for (const [name, { code = 422, isClusterScoped, message, warning, audit }] of Object.entries(cases)) {
      const [ours, theirs] = await Promise.all(
        [false, true].map((isTwin) => createIn(isTwin, name, isClusterScoped)),
      );
      t.same(ours, theirs, `${name}: as on a CRD`);
      t.same([ours.code, ours.isKept], [code, code === 201], name);
      if (message) t.match(ours.refusal?.message, message, name);
      if (warning) t.match(ours.warning, warning, name);
      if (audit) t.match(ours.audit.join(), audit, name);
    }
    t.match(
      chandler.process.stderr,
      /"policy":"fails-ignored"[^\n]*no such key: nope[^\n]*lets the write pass/,
    );
  });

  await t.test("policies are told the same of every sort of write", async (t) => {
    const describe = (object) => `${object}.?metadata.?labels.?step.orValue('-')`;
    const messageExpression = `'%s %s %s: %s to %s'.format([request.operation, request.?subResource.orValue(''),
      request.options.kind, ${describe("oldObject")}, ${describe("object")}])`;
    const spec = {
      matchConstraints: matchCase("told", { resources: ["*/*"] }),
      validations: [{ expression: "false", messageExpression }],
    };
    await createPolicy(api, "told", spec, [{ validationActions: ["Warn"] }]);
    await settle("told-all");
    async function story(group) {
      const warnings = [];
      const send = async (method, path, body, type = MERGE_PATCH) => {
        const { headers } = await api.request(method, collectionPath(group) + path, { body, type });
        warnings.push(headers.warning?.replace(/.*'told-0': (.*)"/, "$1"));
      };
      await send("PATCH", "/told?fieldManager=m", buildObject(group, "told"), APPLY_PATCH);
      await send("PATCH", "/told", { metadata: { labels: { step: "a" } } });
      await send("PATCH", "/told/status", { status: { observedGeneration: 7 } });
      await send("DELETE", "/told?dryRun=All");
      await send("PATCH", "/told", { metadata: { labels: { case: null, step: "b" } } });
      await send("DELETE", "/told");
      return warnings;
    }
    const ours = await story(groups[0]);
    t.same(ours, await story(groups[1]));
    t.same(ours.slice(2), [
      "UPDATE status UpdateOptions: a to a",
      "DELETE  DeleteOptions: a to -",
      "UPDATE  UpdateOptions: a to b",
      undefined,
    ]);
  });

  await t.test("a changed parameter holds for the next write", async (t) => {
    await api.patch("/api/v1/namespaces/default/configmaps/more", { data: { size: "1Mi" } });
    t.ok(await api.create(paths.discoveries, buildObject(groups[0], "params-all")));
  });

  await t.test("an expression that Chandler cannot compile is an error of the policy", async (t) => {
    const validations = [{ expression: `!request.name.matches('${"x".repeat(1025)}')` }];
    await createPolicy(api, "beyond", { matchConstraints: matchCase("beyond"), validations });
    await settle("beyond-all");
    await t.rejects(
      api.create(paths.discoveries, buildObject(groups[0], "beyond")),
      /Chandler cannot compile it/,
    );
  });

  await t.test("what a controller creates is judged too, but not its status or finalizers", async (t) => {
    const refuse = (name, rule) =>
      createPolicy(api, name, {
        matchConstraints: { ...matchCase(name, rule), objectSelector: {} },
        validations: [{ expression: "false", messageExpression: "'not by ' + request.userInfo.username" }],
      });
    await refuse("sets", { resources: ["clusterobjectsets"], operations: ["CREATE"] });
    await settle("own");
    await api.create(deployments, deployment("policed", rollout({ all: [configMap("a")] })));
    const refused = await api.ready(`${deployments}/policed`, "False");
    t.match(conditionOf(refused, "Progressing").message, "denied request: not by admin");
    await api.delete(`${bindings}/sets-0`);
    await api.ready(`${deployments}/policed`);

    await refuse("frozen", { resources: ["clusterobjectdeployments/*"], operations: ["UPDATE"] });
    await settle("late");
    await t.rejects(api.patch(`${deployments}/policed`, { metadata: { finalizers: null } }), /'frozen'/);
    await api.delete(`${deployments}/policed`);
    await api.gone(`${deployments}/policed`);
  });

  await t.test("what a namespace left behind can be deleted under a policy", async (t) => {
    const namespace = await cluster.createNamespace("gone");
    await api.create(collectionPath(groups[0], "gone"), buildObject(groups[0], "left"));
    const validations = [{ expression: "namespaceObject.metadata.name == 'gone'" }];
    await createPolicy(api, "left", { matchConstraints: matchCase("left"), validations });
    await settle("left-all");
    await api.delete("/api/v1/namespaces/gone");
    const body = {
      ...namespace,
      metadata: { ...(await api.get("/api/v1/namespaces/gone")).metadata },
      spec: {},
    };
    await api.request("PUT", "/api/v1/namespaces/gone/finalize", { body });
    await api.gone("/api/v1/namespaces/gone");
    t.match(await api.delete(`${collectionPath(groups[0], "gone")}/left`), { status: "Success" });
  });
});

// The cluster's webhooks must treat Chandler's kinds as kube-apiserver has them treat a CRD.
import t from "tap";
import { APPLY_PATCH, conditionOf, MERGE_PATCH } from "../support/api.ts";
import { manifests, paths, startChandler } from "../support/chandler.ts";
import { clusterTools, startCluster } from "../support/cluster.ts";
import { needs, until } from "../support/environment.ts";
import { configMap, deployment, deployments, rollout } from "../support/rollouts.ts";
import { patchResponse, startWebhooks } from "../support/webhooks.ts";
import { buildObject, collectionPath, groups, installTwin, withoutWatchCache } from "./support.ts";
import { cases } from "./webhook-cases.ts";

t.test("with a real cluster", needs({ tools: clusterTools }), async (t) => {
  const address = "127.0.100.77";
  const [cluster, hooks] = await Promise.all([
    startCluster({ controllerManager: false, apiserverFlags: withoutWatchCache }),
    startWebhooks(address, ["by-ip.default.svc", "by-name.default.svc"]),
  ]);
  const chandler = await startChandler({ cluster });
  t.teardown(() => Promise.all([chandler, cluster, hooks].map(async (part) => part.stop())));
  const { api } = cluster;
  await installTwin(api);
  const external = { type: "ExternalName", externalName: address };
  for (const [name, spec] of Object.entries({
    "by-ip": { clusterIP: address, ports: [{ port: hooks.port }] },
    "by-name": external,
    alias: external,
  }))
    await api.create("/api/v1/namespaces/default/services", { metadata: { name }, spec });

  const declare = (label, name, { rule, ...fields }) =>
    hooks.declare(name, {
      objectSelector: { matchLabels: { case: label } },
      rules: [{ apiGroups: groups, apiVersions: ["*"], resources: ["*"], operations: ["*"], ...rule }],
      ...fields,
    });
  const configurations = (type) => `/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations`;
  /** Returns once both servers call these webhooks. */
  async function configure(type, name, webhooks) {
    const probe = `${name}-${type}`;
    await api.create(configurations(type), {
      metadata: { name },
      webhooks: [...webhooks, declare(probe, probe, { handle: () => ({ allowed: false }) })],
    });
    for (const group of groups) {
      const body = buildObject(group, probe);
      await until(`${probe} to apply to ${group}`, async () =>
        (await api.request("POST", `${collectionPath(group)}?dryRun=All`, { body })).body.message?.includes(
          "denied",
        ),
      );
    }
  }

  await t.test("a create ends as it does on a CRD", async (t) => {
    for (const type of ["mutating", "validating"]) {
      const webhooks = Object.entries(cases).flatMap(([name, given]) =>
        (given[type] ?? []).map((fields, index) => declare(name, `${name}-${type[0]}${index}`, fields)),
      );
      await configure(type, "cases", webhooks);
    }
    const createIn = async (group, name) => {
      const { status, headers, body } = await api.request("POST", collectionPath(group), {
        body: buildObject(group, name),
      });
      const kept = await api.request("GET", `${collectionPath(group)}/${name}`);
      const trail = kept.body.metadata.annotations?.trail;
      return [
        { status, reason: body.reason, warning: headers.warning, trail, isKept: kept.status === 200 },
        body,
      ];
    };
    await Promise.all(
      Object.entries(cases).map(async ([name, { code = 201, trail, warning, message = "" }]) => {
        const [[ours, body], [theirs]] = await Promise.all(groups.map((group) => createIn(group, name)));
        t.same(ours, theirs, `${name}: as on a CRD`);
        t.same(ours, { status: code, reason: ours.reason, warning, trail, isKept: code === 201 }, name);
        if (message) t.match(body.message, message, name);
      }),
    );
    t.match(chandler.process.stderr, /"webhook":"condition-beyond-us-v0[^\n]*it counts as met/);
    t.match(chandler.process.stderr, /"webhook":"times-out-ignored-m0[^\n]*did not answer within 1 s/);
  });

  await t.test("webhooks are told the same of every type of write", async (t) => {
    const rule = { resources: ["*/*"] };
    const stamp = ({ object }) =>
      object && patchResponse({ op: "add", path: "/metadata/annotations", value: { stamped: "yes" } });
    await configure("mutating", "told", [declare("told", "told-m", { rule, handle: (r) => stamp(r) ?? {} })]);
    await configure("validating", "told", [declare("told", "told-v", { rule })]);
    const digest = (object) =>
      object && {
        ...object.metadata,
        spec: object.spec,
        name: object.metadata.generateName ? !!object.metadata.name : object.metadata.name,
        ...Object.fromEntries(
          ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "managedFields"].map((key) => [
            key,
            !!object.metadata[key],
          ]),
        ),
      };

    async function story(group) {
      const collection = collectionPath(group);
      const send = async (method, path, body, type) => {
        const { status } = await api.request(method, collection + path, { body, type });
        if (status >= 300) throw new Error(`${method} ${path} gave ${status}`);
      };
      const [one, two] = [buildObject(group, "one", "told"), buildObject(group, "two", "told")];
      const start = hooks.calls.length;
      await send("POST", "?fieldManager=m&dryRun=All", {
        ...one,
        metadata: { ...one.metadata, name: "", generateName: "g-" },
      });
      await send("POST", "?fieldManager=m&fieldValidation=Strict", one);
      // Its status must not change under the later writes, which would then be tried, and admitted, twice.
      if (group === groups[0]) await api.ready(`${collection}/one`, "False");
      await send("PUT", "/one?fieldManager=m", await api.get(`${collection}/one`));
      await send("PATCH", "/one/status?fieldManager=m", { status: { observedGeneration: 7 } }, MERGE_PATCH);
      await send(
        "PATCH",
        "/one?fieldManager=m",
        { metadata: { finalizers: ["test.example/hold"] } },
        MERGE_PATCH,
      );
      await send("DELETE", "/one?dryRun=All&propagationPolicy=Background");
      await send(
        "PATCH",
        "/one?fieldManager=m",
        { metadata: { labels: null, finalizers: null } },
        MERGE_PATCH,
      );
      await send("DELETE", "/one");
      await send("PATCH", "/two?fieldManager=m", two, APPLY_PATCH);
      if (group === groups[0]) await api.ready(`${collection}/two`, "False");
      await send("DELETE", "/two");
      return hooks.calls
        .slice(start)
        .map(({ name, apiVersion, request: { object, oldObject, ...request } }) =>
          JSON.parse(
            JSON.stringify({
              webhook: name,
              apiVersion,
              ...request,
              uid: typeof request.uid,
              name: request.name?.replace(/^g-.*/, "generated"),
              object: digest(object),
              oldObject: digest(oldObject),
            }).replaceAll(group, "GROUP"),
          ),
        );
    }
    const [ours, theirs] = [await story(groups[0]), await story(groups[1])];
    t.equal(ours.length, 18, "both webhooks, for all but the write to an object that is no longer selected");
    t.same(ours, theirs);
  });

  await t.test(
    "a refused delete keeps the object, also in a collection and whatever the reason",
    async (t) => {
      const handle = () => ({
        allowed: false,
        status: { code: 404, reason: "NotFound", message: "keep it" },
      });
      await configure("validating", "kept", [
        declare("kept", "kept", { handle, rule: { operations: ["DELETE"] } }),
      ]);
      await api.create(paths.discoveries, buildObject(groups[0], "kept"));
      await t.rejects(api.delete(`${paths.discoveries}/kept`), /keep it/);
      await t.rejects(api.delete(`${paths.discoveries}?labelSelector=case%3Dkept`), /keep it/);
      await api.delete(`${configurations("validating")}/kept`);
      await until("the webhook to be forgotten", () => api.delete(`${paths.discoveries}/kept`));
    },
  );

  await t.test("what a controller creates is admitted too, but not its status, nor a query", async (t) => {
    const rule = {
      apiGroups: ["*"],
      resources: ["clusterobjectsets", "clusterobjectdeployments/status", "discoveryqueries"],
    };
    const handle = ({ userInfo }) => ({ allowed: false, status: { message: `not by ${userInfo.username}` } });
    await configure("validating", "own", [declare("", "own", { rule, handle, objectSelector: {} })]);
    await api.create(deployments, deployment("policed", rollout({ all: [configMap("a")] })));
    const refused = await api.ready(`${deployments}/policed`, "False");
    t.match(conditionOf(refused, "Progressing").message, "denied the request: not by admin");
    const query = manifests.discoveryQuery("q", { componentRef: { name: "c" } });
    t.ok(await api.create(paths.discoveries.replace(/ies$/, "yqueries"), query));
    await api.delete(`${configurations("validating")}/own`);
    await api.ready(`${deployments}/policed`);

    await configure("validating", "late", [declare("", "late", { rule, handle, objectSelector: {} })]);
    await api.delete(`${deployments}/policed`);
    const events = "/api/v1/events?fieldSelector=reason%3DAdmissionFailed,involvedObject.name%3Dpoliced";
    const { items } = await api.until(events, (list) => list.items.length > 0);
    t.match(
      items,
      [{ type: "Warning", message: "not by admin" }],
      "a refusal that no condition shows is an Event",
    );
    await api.delete(`${configurations("validating")}/late`);
    await api.gone(`${deployments}/policed`);
  });
});

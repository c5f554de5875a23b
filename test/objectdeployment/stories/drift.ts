// These stories meet objects that others have made, edited or deleted.
import { conditionOf } from "../../support/api.ts";
import { until } from "../../support/environment.ts";
import {
  configMap,
  definition,
  deployments,
  pathOf,
  rollout,
  sets,
  widget,
  workload,
} from "../../support/rollouts.ts";

export async function driftStories(
  t,
  { api, kubectl, apply, deploy, reason, live, exists, uids, states, createByHand },
) {
  await t.test("drift is repaired, and what others added stays", async (t) => {
    const [config, app] = [configMap("drifting"), workload("Deployment", "drifting")];
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "drifting" },
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    };
    const spec = rollout({ first: [app], second: [config, role] });
    await deploy("drift", spec);
    await kubectl("rollout", "restart", "deployment/drifting");
    await api.patch(pathOf(config), {
      data: { key: "edited", extra: "theirs" },
      metadata: { labels: null, annotations: null },
    });
    await api.patch(pathOf(role), {
      rules: [...role.rules, { apiGroups: [""], resources: ["secrets"], verbs: ["get"] }],
    });
    await kubectl("scale", "deployment/drifting", "--replicas=3");
    t.strictSame((await api.until(pathOf(config), ({ data }) => data.key === "value")).data, {
      key: "value",
      extra: "theirs",
    });
    await api.until(pathOf(role), ({ rules }) => rules.length === 1);
    t.ok(
      (await api.until(pathOf(app), ({ spec }) => spec.replicas === 1)).spec.template.metadata.annotations[
        "kubectl.kubernetes.io/restartedAt"
      ],
    );

    await deploy("drift", spec, { suspend: true });
    await api.delete(pathOf(config));
    await reason(
      `${sets}/drift-1`,
      "Ready",
      "ObjectsNotReady",
      /ConfigMap default\/drifting: it is missing, and spec.suspend is set/,
    );
    t.equal(await exists(config), false);
    await deploy("drift", spec);
    t.strictSame((await live(config)).data, { key: "value" });
  });

  await t.test("each collision mode adopts what it should, and no more", async (t) => {
    const anchor = await createByHand(configMap("anchor"));
    const controller = {
      apiVersion: "v1",
      kind: "ConfigMap",
      name: "anchor",
      uid: anchor.metadata.uid,
      controller: true,
    };
    const outcomes = {};
    for (const collisionProtection of ["Prevent", "IfNoController", "None"]) {
      for (const holder of ["nobody", "controller", "group"]) {
        const name = `${collisionProtection.toLowerCase()}-${holder}`;
        const [existing, sibling] = [configMap(name, { key: "theirs" }), configMap(`${name}-sibling`)];
        if (holder === "group")
          await deploy(`${name}-first`, rollout({ all: [existing] }, { collisionProtection: "None" }));
        else
          await createByHand({
            ...existing,
            metadata: { ...existing.metadata, ownerReferences: holder === "controller" ? [controller] : [] },
          });
        await apply(
          name,
          rollout({ all: [configMap(name, { key: "ours" }), sibling] }, { collisionProtection }),
        );
        const settled = await api.until(
          `${deployments}/${name}`,
          (object) => conditionOf(object, "Progressing")?.status === "False",
        );
        outcomes[name] = [
          conditionOf(settled, "Progressing").reason,
          (await live(existing)).data.key,
          await exists(sibling),
        ];
      }
    }
    const [refused, adopted] = [
      ["RevisionObjectCollision", "theirs", false],
      ["NewClusterObjectSetProgressed", "ours", true],
    ];
    t.strictSame(outcomes, {
      "prevent-nobody": refused,
      "prevent-controller": refused,
      "prevent-group": refused,
      "ifnocontroller-nobody": adopted,
      "ifnocontroller-controller": refused,
      "ifnocontroller-group": refused,
      "none-nobody": adopted,
      "none-controller": adopted,
      "none-group": adopted,
    });
    await reason(
      `${sets}/none-group-first-1`,
      "Ready",
      "ObjectCollision",
      /belongs to the object deployment none-group;/,
    );
    t.match(await reason(`${sets}/prevent-nobody-1`, "Ready", "ObjectCollision"), {
      message: /: it exists already; set collisionProtection to IfNoController to adopt it$/,
    });
    await kubectl("delete", "clusterobjectdeployment", "prevent-controller", "none-group-first");
    t.same(
      [await exists(configMap("prevent-controller")), await exists(configMap("none-group"))],
      [true, true],
      "teardown leaves what is not its own",
    );
    await api.delete(pathOf(configMap("prevent-nobody")));
    await api.ready(`${deployments}/prevent-nobody`);

    const overridden = rollout(
      {
        all: [
          {
            type: "InlineManifest",
            inlineManifest: configMap("anchor"),
            collisionProtection: "IfNoController",
          },
        ],
      },
      { collisionProtection: "None" },
    );
    overridden.phases[0].collisionProtection = "Prevent";
    await t.resolves(deploy("overridden", overridden), "an object's mode overrides its phase's");
  });

  await t.test("an object that cannot be read holds up no repair, revision or orphaning", async (t) => {
    const crd = definition("d.example.com");
    crd.spec.versions.push({ ...crd.spec.versions[0], name: "v1alpha1", storage: false });
    await createByHand(crd);
    const stored = widget("d.example.com", "one");
    const [converted, server] = [{ ...stored, apiVersion: "d.example.com/v1alpha1" }, configMap("converter")];
    await deploy("unread", rollout({ all: [server, converted] }));
    const service = { namespace: "default", name: "absent" };
    await api.patch(pathOf(crd), {
      spec: {
        conversion: {
          strategy: "Webhook",
          webhook: { conversionReviewVersions: ["v1"], clientConfig: { service } },
        },
      },
    });
    await until("conversion to fail", async () => !(await exists(converted)));
    await api.patch(pathOf(stored), { metadata: { labels: { touched: "yes" } } });
    await apply("unread", rollout({ all: [server, converted], more: [] }));
    await reason(`${sets}/unread-2`, "Ready", "PreconditionsNotMet", /Widget default\/one: /);
    await api.delete(pathOf(server));
    t.same((await api.until(pathOf(server), () => true)).data, server.data);

    await api.delete(`${deployments}/unread`);
    await reason(`${deployments}/unread`, "Ready", "Deleting", /Widget default\/one: /);
    await api.delete(`${deployments}/unread`, { propagationPolicy: "Orphan" });
    await until("the revisions to go", async () => (await states("unread")).length === 0);
    t.equal(await exists(stored), true);
    await api.delete(pathOf(crd));
  });

  await t.test("a deleted CRD comes back with its object, which is watched again", async (t) => {
    const [crd, made] = [definition("e.example.com"), widget("e.example.com", "one", { size: "small" })];
    await deploy("reborn", rollout({ crds: [crd], objects: [made] }));
    const [before] = await uids([crd]);
    await api.delete(pathOf(crd));
    await api.until(pathOf(crd), ({ metadata }) => metadata.uid !== before);
    await until("the object to be edited", () => api.patch(pathOf(made), { spec: { size: "large" } }));
    t.same((await api.until(pathOf(made), ({ spec }) => spec.size !== "large")).spec, made.spec);
  });
}

// These stories change immutable fields, and ask beforehand what the cluster would say.
import { ClusterClient } from "../../../cluster/client.ts";
import { ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { dryRunManifests } from "../../../registry/objectdeployment/dry-run.ts";
import { until } from "../../support/environment.ts";
import {
  configMap,
  definition,
  deployments,
  named,
  objectSet,
  rollout,
  sets,
  widget,
  workload,
} from "../../support/rollouts.ts";

const replacing = { onImmutableChange: "Replace" };

const binding = (name, role) =>
  named("rbac.authorization.k8s.io/v1", "RoleBinding", name, {
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
  });
const service = (name, clusterIP, nodePort) =>
  named("v1", "Service", name, {
    spec: { clusterIP, type: nodePort && "NodePort", ports: [{ port: 80, nodePort }] },
  });

export async function replacingStories(
  t,
  { cluster, api, apply, deploy, reason, live, uids, states, createByHand },
) {
  const client = await ClusterClient.connect(cluster.kubeconfig);
  t.teardown(() => client.close());
  const preview = (...manifests) =>
    dryRunManifests({ client, mapper: new ResourceMapper(client) }, manifests);
  const outcomes = async (...manifests) => (await preview(...manifests)).map(({ outcome }) => outcome);

  await t.test(
    "Block stalls, Replace goes on in the same revision, and going back replaces again",
    async (t) => {
      const bystander = configMap("bystander");
      const old = [
        workload("Deployment", "swap"),
        binding("swap", "view"),
        service("swap", "127.0.100.10", 30010),
      ];
      const next = [
        workload("Deployment", "swap", { label: "next", strategy: { type: "Recreate" } }),
        binding("swap", "edit"),
        service("swap", "127.0.100.11", 30010),
      ];
      const fixedFields = async () => {
        const [app, granted, served] = await Promise.all(old.map(live));
        return [app.spec.selector.matchLabels.app, granted.roleRef.name, served.spec.clusterIP];
      };
      await deploy("swap", rollout({ all: [...old, bystander] }));
      const before = await uids([...old, bystander]);
      t.same(await outcomes(...next, bystander), [
        "NeedsReplace",
        "NeedsReplace",
        "NeedsReplace",
        "Accepted",
      ]);

      await apply("swap", rollout({ all: [...next, bystander] }));
      await reason(
        `${deployments}/swap`,
        "Stalled",
        "RevisionPreconditionsNotMet",
        /RoleBinding default\/swap: set onImmutableChange to Replace.*cannot change roleRef/,
      );
      t.same(await uids([...old, bystander]), before);

      await deploy("swap", rollout({ all: [...next, bystander] }), replacing);
      await reason(`${sets}/swap-1`, "Ready", "Archived");
      t.same(
        [await fixedFields(), await states("swap")],
        [
          ["next", "edit", "127.0.100.11"],
          ["1 Archived", "2 Active"],
        ],
      );
      await deploy("swap", rollout({ all: [...old, bystander] }), replacing);
      t.same(
        [await fixedFields(), await uids([bystander])],
        [["swap", "view", "127.0.100.10"], before.slice(-1)],
      );
    },
  );

  await t.test("a set has the setting too", async (t) => {
    await api.create(sets, objectSet("lone", 1, rollout({ all: [binding("lone", "view")] })));
    await api.ready(`${sets}/lone-1`);
    await api.create(sets, objectSet("lone", 2, rollout({ all: [binding("lone", "edit")] }, replacing)));
    await api.ready(`${sets}/lone-2`);
    t.equal((await live(binding("lone"))).roleRef.name, "edit");
  });

  await t.test("an object is kept if it holds data, or its replacement would be refused", async (t) => {
    const fixed = {
      type: "object",
      properties: {
        size: {
          type: "integer",
          "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "is immutable" }],
        },
      },
    };
    const crd = (scope) => {
      const manifest = definition("kept.example.com", fixed);
      return { ...manifest, spec: { ...manifest.spec, scope } };
    };
    const claim = (storageClassName) =>
      named("v1", "PersistentVolumeClaim", "kept", {
        spec: {
          storageClassName,
          accessModes: ["ReadWriteOnce"],
          resources: { requests: { storage: "1Gi" } },
        },
      });
    const secret = (type) => ({ ...named("v1", "Secret", "kept"), type });
    const database = (label) =>
      workload("StatefulSet", "kept", {
        label,
        persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" },
      });
    const owner = (label) => workload("Deployment", "kept-owner", { label });
    const cases = [
      [crd("Namespaced"), crd("Cluster"), /may hold data/],
      [claim("a"), claim("b"), /may hold data/],
      [secret("Opaque"), secret("example.com/other"), /may hold data/],
      [
        widget("kept.example.com", "kept", { size: 1 }),
        widget("kept.example.com", "kept", { size: 2 }),
        /may hold data/,
      ],
      [database("a"), database("b"), /its PersistentVolumeClaims would be deleted/],
      [owner("a"), owner("b"), /secrets\/kept-owned, which it owns/],
      [service("kept", "127.0.100.12"), service("kept", "127.0.100.10"), /another Service has the address/],
      [
        workload("Deployment", "kept"),
        workload("Deployment", "kept", { label: "b", replicas: -1 }),
        /would refuse that.*spec.replicas/,
      ],
    ];
    const [old, next] = [0, 1].map((side) => cases.map((one) => one[side]));
    const inline = (manifests) =>
      rollout({ all: manifests.map((inlineManifest) => ({ type: "InlineManifest", inlineManifest })) });
    await deploy("kept", inline(old));
    const before = await uids(old);
    const ownerReferences = [
      { apiVersion: "apps/v1", kind: "Deployment", name: "kept-owner", uid: before[5] },
    ];
    await api.create("/api/v1/namespaces/default/secrets", {
      metadata: { name: "kept-owned", ownerReferences },
    });
    t.match(
      await preview(...next),
      cases.map(([, , message]) => ({ outcome: "Refused", message })),
    );
    await apply("kept", inline(next), replacing);
    await reason(
      `${deployments}/kept`,
      "Stalled",
      "RevisionPreconditionsNotMet",
      /cannot be replaced, because it may hold data/,
    );
    t.same(await uids(old), before);
  });

  await t.test(
    "a dry run foresees admission, also in a namespace that is yet to come, and evades no policy",
    async (t) => {
      const admission = "/apis/admissionregistration.k8s.io/v1";
      const guarded = (namespace, key) => configMap("policed", { key }, namespace);
      await createByHand(guarded("default", "first"));
      await api.create(`${admission}/validatingadmissionpolicies`, {
        metadata: { name: "policed" },
        spec: {
          matchConstraints: {
            resourceRules: [
              {
                apiGroups: [""],
                apiVersions: ["v1"],
                operations: ["CREATE", "UPDATE"],
                resources: ["configmaps"],
                resourceNames: ["policed", "banned"],
              },
            ],
          },
          validations: [
            {
              expression: "oldObject == null && object.metadata.name != 'banned'",
              message: "field is immutable",
            },
          ],
        },
      });
      await api.create(`${admission}/validatingadmissionpolicybindings`, {
        metadata: { name: "policed" },
        spec: { policyName: "policed", validationActions: ["Deny"] },
      });
      const isRefused = async () => (await outcomes(configMap("banned")))[0] === "Refused";
      await until("the policy to take effect", isRefused);
      t.match(
        await preview(
          guarded("default", "second"),
          guarded("unborn", "second"),
          configMap("banned", {}, "unborn"),
          configMap("invalid", { "not a key": "" }, "unborn"),
          widget("unborn.example.com", "one"),
          { ...named("v1", "Secret", "hidden"), data: { password: 12345 } },
        ),
        [
          { outcome: "Refused", message: /ValidatingAdmissionPolicy 'policed'/ },
          { outcome: "Accepted" },
          { outcome: "Refused", message: /ValidatingAdmissionPolicy 'policed'/ },
          { outcome: "Refused", fields: ["data[not a key]"] },
          { outcome: "Unknown", message: /does not serve Widget/ },
          { outcome: "Refused", message: /^the cluster refuses its content \(500\)$/ },
        ],
      );
    },
  );
}

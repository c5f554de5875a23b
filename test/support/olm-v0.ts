// These helpers lay a cluster out as OLM v0 leaves it, and judge what then happens to it.
import { X509Certificate } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { createAuthority, issueServing } from "../../lib/pki/certificates.ts";
import { until } from "./environment.ts";
import { defineKind, definitions } from "./olm.ts";
import { pathOf } from "./rollouts.ts";

const group = "operators.coreos.com";
const rbac = "rbac.authorization.k8s.io";
const versions = {
  CatalogSource: "v1alpha1",
  ClusterServiceVersion: "v1alpha1",
  InstallPlan: "v1alpha1",
  Subscription: "v1alpha1",
  Operator: "v1",
  OperatorGroup: "v1",
  OperatorCondition: "v2",
};

export const olmV0Definitions = Object.keys(versions).map(
  (kind) => `${definitions}/${kind.toLowerCase()}s.${group}`,
);

export const defineOlmV0 = (api) =>
  Promise.all(
    Object.entries(versions).map(([kind, version]) =>
      defineKind(api, group, kind, kind === "Operator" ? "Cluster" : "Namespaced", version),
    ),
  );

export const olmObject = (kind, namespace, name, rest, metadata) => ({
  apiVersion: `${group}/${versions[kind]}`,
  kind,
  metadata: { namespace, name, ...metadata },
  ...rest,
});

let sharedAuthority;

/**
 * Creates the objects, owners first, with their managedFields and status, and with new certificates.
 * The certificates of the Secrets in `due` lack a DNS name, as those of older releases of OLM do.
 */
export async function replay(api, objects, due = []) {
  const authority = await (sharedAuthority ??= createAuthority("olm-selfsigned"));
  const caBundle = btoa(authority.certificate);
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  const created = new Map();
  const create = (object) => created.get(object) ?? created.set(object, createNow(object)).get(object);

  async function createNow(original) {
    let text = JSON.stringify(original).replace(/"caBundle":"[^"]*"/g, `"caBundle":"${caBundle}"`);
    for (const { uid } of original.metadata.ownerReferences ?? [])
      text = text.replaceAll(uid, (await create(byUid.get(uid))).metadata.uid);
    const { metadata: given, ...object } = JSON.parse(text);
    const { uid: _uid, resourceVersion: _version, managedFields, ...metadata } = given;
    // The cluster then picks an address from its loopback range.
    if (object.kind === "Service")
      object.spec = { ...object.spec, clusterIP: undefined, clusterIPs: undefined };
    if (object.data?.olmCAKey) {
      const host = `${metadata.name.replace(/-cert$/, "")}.${metadata.namespace}`;
      const hosts = [host, `${host}.svc`, `${host}.svc.cluster.local`];
      const { certificate, key } = await issueServing(
        authority,
        hosts.slice(0, due.includes(metadata.name) ? 2 : 3),
      );
      object.data = { olmCAKey: caBundle, "tls.crt": btoa(certificate), "tls.key": btoa(key) };
    }
    const path = pathOf({ ...object, metadata });
    const live = await api.create(`${path.replace(/\/[^/]+$/, "")}?fieldManager=olm`, {
      ...object,
      metadata,
    });
    if (!object.apiVersion.startsWith(group))
      return managedFields ? api.patch(path, { metadata: { managedFields } }) : live;
    return object.status ? api.patch(`${path}/status`, { status: object.status }) : live;
  }

  await Promise.all(objects.filter(({ kind }) => kind === "Namespace").map(create));
  const rest = objects.filter(
    ({ kind, metadata }) => kind !== "ServiceAccount" || metadata.name !== "default",
  );
  await inParallel(rest, create);
}

/**
 * Returns what OLM v0 makes of the objects of `operator`, worked out without Chandler's renderer.
 * `subscription` is laid over the Subscription's spec.
 */
export function installedByOlmV0([shippedCsv, ...shipped], options) {
  const { namespace, target = "", catalog, subscription, isGenerated, properties = [] } = options;
  const { name } = shippedCsv.metadata;
  const { install, webhookdefinitions: webhooks = [] } = shippedCsv.spec;
  const { permissions, clusterPermissions, deployments } = install.spec;
  const [{ name: packageName, spec }] = deployments;
  const service = `${packageName}-service`;
  const annotations = {
    ...shippedCsv.metadata.annotations,
    "olm.operatorGroup": "operators",
    "olm.operatorNamespace": namespace,
    "olm.targetNamespaces": target,
    "operatorframework.io/properties": JSON.stringify({
      properties: [{ type: "olm.package", value: { packageName } }, ...properties],
    }),
  };
  const record = (kind, place, rest, metadata) =>
    olmObject(kind, place, name, rest, { uid: `uid of ${kind} ${place}/${name}.`, ...metadata });
  const content = { spec: shippedCsv.spec, status: { phase: "Succeeded" } };
  const finalizers = [`${group}/csv-cleanup`];
  const csv = record("ClusterServiceVersion", namespace, content, { annotations, finalizers });
  const copy = record("ClusterServiceVersion", target || "default", content, {
    labels: { "olm.copiedFrom": namespace },
  });
  const managed = { "olm.managed": "true", [`${group}/${packageName}.${namespace}`]: "" };
  const referenceTo = ({ apiVersion, kind, metadata }, controller = false) => ({
    namespace: metadata.namespace,
    labels: managed,
    ownerReferences: [{ apiVersion, kind, name, uid: metadata.uid, controller }],
  });
  const labelled = ({ kind, metadata }) => ({
    labels: {
      ...managed,
      "olm.owner": name,
      "olm.owner.kind": kind,
      "olm.owner.namespace": metadata.namespace,
    },
  });
  const owned = (owner) => ({ ...referenceTo(owner), ...labelled(owner) });
  const condition = record("OperatorCondition", namespace, { spec: {} }, referenceTo(csv, true));
  const grant = (suffix, rules, owner) => {
    const kind = owner.namespace ? "Role" : "ClusterRole";
    const common = { apiVersion: `${rbac}/v1`, metadata: { name: `${name}-${suffix}`, ...owner } };
    return [
      { ...common, kind, rules },
      {
        ...common,
        kind: `${kind}Binding`,
        roleRef: { apiGroup: rbac, kind, name: common.metadata.name },
        subjects: [{ kind: "ServiceAccount", name: packageName, namespace }],
      },
    ];
  };
  const clientConfig = (path) => ({ caBundle: "", service: { namespace, name: service, path, port: 9443 } });
  const certificates = webhooks.length > 0 ? ["apiservice", "webhook"] : [];
  const files = { apiservice: "apiserver", webhook: "tls" };
  const folders = {
    apiservice: "/apiserver.local.config/certificates",
    webhook: "/tmp/k8s-webhook-server/serving-certs",
  };
  const [container] = spec.template.spec.containers;
  const template = {
    metadata: {
      ...spec.template.metadata,
      annotations: { ...spec.template.metadata.annotations, ...annotations },
    },
    spec: {
      ...spec.template.spec,
      containers: [
        {
          ...container,
          env: [
            ...(container.env ?? []),
            ...(subscription?.config?.env ?? []),
            { name: "OPERATOR_CONDITION_NAME", value: name },
          ],
          volumeMounts: certificates.map((one) => ({ name: `${one}-cert`, mountPath: folders[one] })),
        },
      ],
      volumes: certificates.map((one) => ({
        name: `${one}-cert`,
        secret: {
          secretName: `${service}-cert`,
          items: ["crt", "key"].map((part) => ({ key: `tls.${part}`, path: `${files[one]}.${part}` })),
        },
      })),
    },
  };
  const core = (kind, objectName, rest) => ({
    apiVersion: "v1",
    kind,
    metadata: { name: objectName, ...referenceTo(csv) },
    ...rest,
  });
  const alongside = { "operatorframework.io/installed-alongside-1": `${namespace}/${name}` };
  const conversion = webhooks.some(({ type }) => type === "ConversionWebhook")
    ? { strategy: "Webhook", webhook: { clientConfig: clientConfig("/"), conversionReviewVersions: ["v1"] } }
    : undefined;
  return [
    olmObject(
      "Subscription",
      namespace,
      `${packageName}-stable`,
      {
        spec: { name: packageName, source: catalog, sourceNamespace: "olm", ...subscription },
        status: { installedCSV: name, currentCSV: name },
      },
      { annotations: isGenerated ? { "olm.generated-by": "install-abcde" } : {} },
    ),
    csv,
    copy,
    condition,
    olmObject("Operator", undefined, `${packageName}.${namespace}`),
    ...shipped.map((object) =>
      object.kind === "CustomResourceDefinition"
        ? {
            ...object,
            metadata: { ...object.metadata, labels: managed, annotations: alongside },
            spec: { ...object.spec, conversion },
          }
        : { ...object, metadata: { ...object.metadata, labels: { "olm.managed": "true" } } },
    ),
    core("ServiceAccount", packageName),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: packageName, ...owned(csv) },
      spec: { ...spec, revisionHistoryLimit: 1, template },
    },
    ...clusterPermissions.flatMap(({ rules }) => grant("cluster", rules, labelled(csv))),
    ...(permissions ?? []).flatMap(({ rules }) => [
      ...grant("own", rules, owned(csv)),
      ...grant("own", rules, target ? owned(copy) : labelled(csv)),
    ]),
    ...grant(
      "condition",
      [{ apiGroups: [group], resources: ["operatorconditions"], verbs: ["get"] }],
      referenceTo(condition, true),
    ),
    ...(webhooks.length > 0
      ? [
          core("Service", service, {
            spec: { selector: spec.selector.matchLabels, ports: [{ name: "9443", port: 9443 }] },
          }),
          core("Secret", `${service}-cert`, { type: "kubernetes.io/tls", data: { olmCAKey: "new" } }),
        ]
      : []),
    ...webhooks
      .filter(({ type }) => type !== "ConversionWebhook")
      .map(({ type, generateName, rules, sideEffects, admissionReviewVersions }) => ({
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: type.replace("AdmissionWebhook", "WebhookConfiguration"),
        metadata: {
          name: `${generateName}-x7k2p`,
          labels: { ...labelled(csv).labels, "olm.webhook-description-generate-name": generateName },
        },
        webhooks: [
          { name: generateName, clientConfig: clientConfig(), rules, sideEffects, admissionReviewVersions },
        ],
      })),
  ];
}

const collections = [
  "/apis/apps/v1/deployments",
  definitions,
  ...["secrets", "services", "serviceaccounts"].map((plural) => `/api/v1/${plural}`),
  ...["validating", "mutating"].map(
    (sort) => `/apis/admissionregistration.k8s.io/v1/${sort}webhookconfigurations`,
  ),
  ...["roles", "rolebindings", "clusterroles", "clusterrolebindings"].map(
    (plural) => `/apis/${rbac}/v1/${plural}`,
  ),
];

const itemsOf = ({ apiVersion, kind, items }) =>
  items.map((item) => ({ apiVersion, kind: kind.replace(/List$/, ""), ...item }));

export const listInstalled = async (api) =>
  (await Promise.all(collections.map((path) => api.get(path)))).flatMap(itemsOf);

/**
 * Records each state that the cluster passes through. The function that it returns ends that, and lists each
 * harm that an operator suffered in any of those states.
 */
export async function watchForHarm(api) {
  const lists = await Promise.all(collections.map((path) => api.get(path)));
  const watches = await Promise.all(
    collections.map((path, index) =>
      api.watch(`${path}?resourceVersion=${lists[index].metadata.resourceVersion}`),
    ),
  );
  const first = new Map(lists.flatMap(itemsOf).map((object) => [pathOf(object), object]));
  return async () => {
    // Only versions are compared here, which spares reading the large CRDs again.
    const accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    const replies = await Promise.all(
      collections.map((path) => api.request("GET", path, { headers: { accept } })),
    );
    const last = replies.flatMap(({ body }) => body.items ?? []);
    const statesSoFar = () =>
      new Set([...first.values(), ...events().map(({ object }) => object)].map(versionOf));
    const events = () => watches.flatMap((watch) => watch.events);
    await until("the watches to catch up", () => {
      const seen = statesSoFar();
      const deleted = events().flatMap(({ type, object }) => (type === "DELETED" ? object : []));
      const accounted = new Set([...last, ...deleted].map(({ metadata }) => metadata.uid));
      return (
        last.every((object) => seen.has(versionOf(object))) &&
        [...first.values()].every(({ metadata }) => accounted.has(metadata.uid))
      );
    });
    for (const watch of watches) watch.close();

    const [state, rights] = [new Map(first), rightsIn(first)];
    const harms = new Set();
    // All kinds share one etcd, so resourceVersions give the order across them.
    for (const { type, object } of events().sort((a, b) => versionOf(a.object) - versionOf(b.object))) {
      const [path, old] = [pathOf(object), state.get(pathOf(object))];
      if (type === "DELETED") state.delete(path);
      else state.set(path, object);
      for (const harm of harmsTo(first.get(path), state.get(path))) harms.add(`${path} ${harm}`);
      if (/^(Secret|CustomResourceDefinition|\w+WebhookConfiguration)$/.test(object.kind))
        for (const harm of webhookHarms(first, state)) harms.add(harm);
      const grantOf = (one) => [one?.rules, one?.subjects];
      if (
        !old ||
        !object.apiVersion.startsWith(rbac) ||
        isDeepStrictEqual(grantOf(old), grantOf(state.get(path)))
      )
        continue;
      const held = rightsIn(state);
      for (const right of rights)
        if (!held.has(right) && !held.has(right.replace(/ in \S+$/, " in *"))) harms.add(`lost: ${right}`);
    }
    return [...harms];
  };
}

const versionOf = ({ metadata }) => Number(metadata.resourceVersion);

function* harmsTo(before, now) {
  if (!before || before.apiVersion.startsWith(rbac) || before.metadata.name.endsWith(group)) return;
  if (before.metadata.namespace === "chandler-system") return;
  if (!now) return yield "was deleted";
  if (!isDeepStrictEqual(before.spec?.template, now.spec?.template)) yield "changed its pod template";
  if (before.spec?.conversion?.strategy !== now.spec?.conversion?.strategy) yield "changed its conversion";
}

const hooksIn = (state) =>
  [...state.values()].flatMap(({ kind, metadata, webhooks, spec }) =>
    (webhooks ?? [spec?.conversion?.webhook ?? []].flat()).map(({ name = metadata.name, clientConfig }) => ({
      id: `${kind} ${name}`,
      ...clientConfig,
    })),
  );

function* webhookHarms(first, state) {
  const hooks = hooksIn(state);
  for (const { id, service: firstService, caBundle: firstBundle } of hooksIn(first)) {
    const found = hooks.filter((hook) => hook.id === id);
    if (found.length !== 1) yield `${id} is registered ${found.length} times`;
    // A webhook that OLM left without a CA counts from the moment that it is pointed elsewhere.
    const judged = found.filter(({ service }) => firstBundle || !isDeepStrictEqual(service, firstService));
    if (judged.some((hook) => !isTrusted(hook, state))) yield `${id} is not trusted`;
  }
}

const verdicts = new Map();

function isTrusted({ service: { namespace, name }, caBundle = "" }, state) {
  const served = state.get(`/api/v1/namespaces/${namespace}/secrets/${name}-cert`)?.data?.["tls.crt"];
  const key = `${namespace} ${name} ${served} ${caBundle}`;
  if (served && !verdicts.has(key)) {
    const certificate = new X509Certificate(atob(served));
    const authorities = atob(caBundle).match(/-----BEGIN[^]+?END CERTIFICATE-----/g) ?? [];
    verdicts.set(
      key,
      certificate.checkHost(`${name}.${namespace}.svc`) &&
        authorities.some((pem) => certificate.verify(new X509Certificate(pem).publicKey)),
    );
  }
  return verdicts.get(key);
}

/** Lists what each service account outside kube-system may do, one verb at a time. */
function rightsIn(state) {
  const rights = new Set();
  for (const { metadata, roleRef, subjects = [] } of state.values()) {
    if (!roleRef) continue;
    const namespace = roleRef.kind === "Role" ? metadata.namespace : undefined;
    const role = state.get(
      pathOf({ apiVersion: `${rbac}/v1`, ...roleRef, metadata: { ...roleRef, namespace } }),
    );
    for (const { kind, name, namespace: home = metadata.namespace } of subjects)
      for (const rule of (kind === "ServiceAccount" && home !== "kube-system" && role?.rules) || []) {
        const { verbs, apiGroups = [""], resources = rule.nonResourceURLs, resourceNames = ["*"] } = rule;
        for (const verb of verbs)
          for (const apiGroup of apiGroups)
            for (const resource of resources)
              for (const one of resourceNames)
                rights.add(
                  `${home}/${name} ${verb} ${resource}.${apiGroup}/${one} in ${metadata.namespace ?? "*"}`,
                );
      }
  }
  return rights;
}

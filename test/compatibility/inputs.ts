// The inputs whose rendered objects and charts are recorded. They share nothing with other tests, because
// editing one changes its digest. To cover more, add an input.

const host = "registry.example";
const podReader = { apiGroups: [""], resources: ["pods"], verbs: ["get", "list"] };

const crd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "widgets.example.com", labels: { shipped: "yes" } },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets" },
    versions: ["v1", "v2"].map((name) => ({
      name,
      served: true,
      storage: name === "v2",
      schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object" } } } },
    })),
  },
};

const shippedObjects = [
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data: { text: "<a> & é\n" } },
  { apiVersion: "v1", kind: "Service", metadata: { name: "metrics" }, spec: { ports: [{ port: 8080 }] } },
  {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name: "viewer" },
    rules: [podReader],
  },
  { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata: { name: "high" }, value: 1000 },
  { apiVersion: "autoscaling.k8s.io/v1", kind: "VerticalPodAutoscaler", metadata: { name: "manager" } },
];

const pod = {
  serviceAccountName: "manager",
  volumes: [
    { name: "cache", emptyDir: {} },
    { name: "own-cert", emptyDir: {} },
  ],
  tolerations: [{ key: "shipped", operator: "Exists" }],
  containers: [
    {
      name: "manager",
      image: `${host}/manager:1.0.0`,
      env: [
        { name: "LEVEL", value: "info" },
        {
          name: "NAMESPACE",
          valueFrom: { fieldRef: { fieldPath: "metadata.annotations['olm.operatorNamespace']" } },
        },
      ],
      volumeMounts: [{ name: "own-cert", mountPath: "/tmp/k8s-webhook-server/serving-certs" }],
    },
  ],
};

const webhook = (type, generateName, more) => ({
  type,
  generateName,
  deploymentName: "manager",
  containerPort: 443,
  targetPort: 9443,
  sideEffects: "None",
  admissionReviewVersions: ["v1"],
  ...more,
});
const rules = [
  { apiGroups: ["example.com"], apiVersions: ["v2"], operations: ["CREATE"], resources: ["widgets"] },
];
const admissionWebhooks = [
  webhook("ValidatingAdmissionWebhook", "validate.example.com", {
    rules,
    webhookPath: "/validate",
    failurePolicy: "Fail",
  }),
  webhook("MutatingAdmissionWebhook", "mutate.example.com-", {
    rules,
    webhookPath: "/mutate",
    reinvocationPolicy: "IfNeeded",
  }),
];
const conversionWebhook = webhook("ConversionWebhook", "convert.example.com", {
  containerPort: 8443,
  conversionCRDs: [crd.metadata.name],
});

function buildPackage(name, installModes, webhookdefinitions) {
  const bundle = `${name}.v1.0.0`;
  const labels = { app: name };
  const template = { metadata: { labels, annotations: { from: "pod" } }, spec: pod };
  const csv = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: { name: bundle, annotations: { from: "csv", capabilities: "Basic Install" } },
    spec: {
      version: "1.0.0",
      installModes: installModes.map((type) => ({ type, supported: true })),
      customresourcedefinitions: { owned: [{ name: crd.metadata.name, kind: "Widget", version: "v2" }] },
      webhookdefinitions,
      install: {
        strategy: "deployment",
        spec: {
          permissions: [{ serviceAccountName: "manager", rules: [{ ...podReader, resourceNames: ["a&b"] }] }],
          clusterPermissions: [{ serviceAccountName: "manager", rules: [podReader] }],
          deployments: [
            { name: "manager", label: labels, spec: { selector: { matchLabels: labels }, template } },
          ],
        },
      },
    },
  };
  const embedded = [csv, crd, ...shippedObjects].map((object) => ({
    type: "olm.bundle.object",
    value: { data: Buffer.from(JSON.stringify(object)).toString("base64") },
  }));
  const properties = [{ type: "olm.package", value: { packageName: name, version: "1.0.0" } }, ...embedded];
  return [
    { schema: "olm.package", name, defaultChannel: "stable" },
    { schema: "olm.channel", package: name, name: "stable", entries: [{ name: bundle }] },
    { schema: "olm.bundle", package: name, name: bundle, image: "", properties },
  ];
}

export const catalog = [
  ...buildPackage("plain", ["AllNamespaces", "OwnNamespace"]),
  ...buildPackage("admitting", ["SingleNamespace"], admissionWebhooks),
  ...buildPackage("converting", ["AllNamespaces"], [...admissionWebhooks, conversionWebhook]),
];

const deploymentConfig = {
  env: [
    { name: "LEVEL", value: "debug" },
    { name: "PROXY", value: "none" },
  ],
  envFrom: [{ configMapRef: { name: "settings" } }],
  volumes: [{ name: "cache", emptyDir: { medium: "Memory" } }],
  volumeMounts: [{ name: "cache", mountPath: "/cache" }],
  tolerations: [{ key: "dedicated", operator: "Equal", value: "operators", effect: "NoSchedule" }],
  resources: { limits: { memory: "256Mi" }, requests: { cpu: "100m" } },
  nodeSelector: { "kubernetes.io/os": "linux" },
  affinity: {
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "zone" }] },
  },
  annotations: { team: "platform" },
};

const extension = (packageName, inline, more) => ({
  namespace: "operators",
  source: { sourceType: "Catalog", catalog: { packageName } },
  config: inline && { configType: "Inline", inline },
  ...more,
});

/** These are the specs of ExtensionPlans, by name. */
export const extensions = {
  "all-namespaces": extension("plain"),
  "own-namespace": extension("plain", { watchNamespace: "operators" }),
  "deployment-config": extension("plain", { deploymentConfig }),
  "admission-webhooks": extension("admitting", { watchNamespace: "apps", deploymentConfig }),
  "conversion-webhook": extension("converting"),
  "helm-runtime": extension("converting", undefined, { install: { runtime: "Helm" } }),
};

const values = {
  replicas: 3,
  ratio: 0.5,
  enabled: false,
  template: "{{ .Release.Name }} `quoted`",
  ambiguous: ["yes", "1.0", "0x1f", "", "é\u2028"],
  nested: { z: {}, a: [{ lines: "one\ntwo\n" }] },
};

/** Each name has the spec of a ComponentVersion and the spec of a Release of that version. */
export const releases = {
  minimal: {
    version: { resources: { chart: { repository: "public.example/charts/minimal", tag: "1.0.0" } } },
  },
  configured: {
    version: {
      resources: {
        chart: {
          repository: `${host}/charts/configured`,
          tag: "1.0.0+build.7",
          insecure: true,
          helm: { name: "configured", version: "1.0.0", valuesTemplate: "image: {{ .image }}\nport: 80\n" },
        },
        image: { repository: `${host}/images/configured`, tag: `@sha256:${"ab".repeat(32)}` },
      },
    },
    release: { targetNamespace: "apps", uniqueName: "shop", values },
  },
  [`long-${"name-".repeat(14)}kro`]: {
    version: {
      resources: { chart: { repository: `${host}/charts/kro`, tag: `2.0.0@sha256:${"cd".repeat(32)}` } },
      entrypoint: { resourceName: "chart", type: "kro" },
    },
  },
};

export const pullRegistry = { hostname: host, targetPullSecretName: "pull-sources" };
export const userdata = { region: "eu", values };

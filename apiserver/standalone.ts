// kubectl needs these few core endpoints when there is no kube-apiserver in front.
import type { KubeEvent } from "../cluster/events.ts";
import { ApiError } from "../registry/generic/errors.ts";
import { Selection } from "../registry/generic/selectors/selection.ts";
import type { App } from "./http.ts";

/** The server behaves as this Kubernetes release does. */
const kubernetesMinor = "34";

const eventFields = [
  "type",
  "reason",
  ...["apiVersion", "kind", "namespace", "name", "uid"].map((field) => `involvedObject.${field}`),
];

export function standaloneRoutes(
  app: App,
  version: string,
  events: () => Iterable<KubeEvent> = () => [],
): void {
  app.get("/version", async () => ({
    major: "1",
    minor: kubernetesMinor,
    gitVersion: `v1.${kubernetesMinor}.0+chandler.${version}`,
  }));
  app.get("/api", async () => ({ kind: "APIVersions", versions: ["v1"] }));
  app.get("/api/v1", async () => ({
    kind: "APIResourceList",
    groupVersion: "v1",
    resources: [
      {
        name: "namespaces",
        singularName: "namespace",
        shortNames: ["ns"],
        namespaced: false,
        kind: "Namespace",
        verbs: ["get"],
      },
    ],
  }));
  for (const path of ["/api/v1/namespaces", "/api/v1/namespaces/:name"]) {
    app.all(path, async ({ info: { resource } }) => {
      if (resource?.verb !== "get") {
        throw new ApiError(
          "MethodNotAllowed",
          "without a cluster every namespace exists: there are none to list, create, change or delete",
        );
      }
      return {
        apiVersion: "v1",
        kind: "Namespace",
        metadata: { name: resource.name },
        status: { phase: "Active" },
      };
    });
  }
  // Events are not in discovery, since `kubectl describe` and `kubectl events` do not look there.
  for (const path of ["/api/v1/events", "/api/v1/namespaces/:name/events"]) {
    app.all(path, async ({ info: { resource, parameters } }) => {
      if (resource?.verb !== "list")
        throw new ApiError("MethodNotAllowed", "without a cluster, Events can only be listed");
      const [labels, fields] = ["labelSelector", "fieldSelector"].map((name) => parameters.get(name) ?? "");
      const selection = new Selection(resource.namespace, labels, fields, eventFields);
      const items = [...events()].filter((event) => selection.matches({ ...event.metadata, fields: event }));
      return { apiVersion: "v1", kind: "EventList", metadata: {}, items };
    });
  }
  // Whoever gets this far has passed authorization, which without a cluster only an admin does.
  app.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", async (_, reply) =>
    reply.code(201).send({
      apiVersion: "authorization.k8s.io/v1",
      kind: "SelfSubjectAccessReview",
      status: { allowed: true },
    }),
  );
  app.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", async ({ user }, reply) =>
    reply.code(201).send({
      apiVersion: "authentication.k8s.io/v1",
      kind: "SelfSubjectReview",
      status: { userInfo: user },
    }),
  );
}

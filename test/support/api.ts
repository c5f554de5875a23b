// This plain HTTP client for a Kubernetes API shows exactly what was sent back.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Agent, request as httpsRequest } from "node:https";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { until } from "./environment.ts";

export const CATALOG = "/apis/catalog.chandler.dev/v1alpha1";
export const discoveryPath = (namespace = "default") =>
  `/apis/discovery.chandler.dev/v1alpha1/namespaces/${namespace}`;

export const MERGE_PATCH = "application/merge-patch+json";
export const JSON_PATCH = "application/json-patch+json";
export const APPLY_PATCH = "application/apply-patch+yaml";
export const TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io";

/** Returns {server, ca, cert, key} of a kubeconfig with one cluster and one user. */
export function connectionOf(kubeconfig) {
  const [{ clusters, users }] = parseYamlDocuments(readFileSync(kubeconfig, "utf8"));
  const pem = (base64) => Buffer.from(base64, "base64").toString();
  return {
    server: clusters[0].cluster.server,
    ca: pem(clusters[0].cluster["certificate-authority-data"]),
    cert: pem(users[0].user["client-certificate-data"]),
    key: pem(users[0].user["client-key-data"]),
  };
}

export const conditionOf = (object, type) =>
  object.status?.conditions?.find((condition) => condition.type === type);

export function apiClient({ server, token, ...tls }) {
  // An idle connection is closed here first, or a request could meet kube-apiserver's own close after 90 s.
  const agent = new Agent({ keepAlive: true, timeout: 30_000, ...tls });

  /** Returns the response as a stream. `body` is sent as JSON unless it is text or bytes. */
  async function open(method, path, { body, type = "application/json", headers } = {}) {
    const payload =
      body === undefined || typeof body === "string" || body instanceof Buffer ? body : JSON.stringify(body);
    const content =
      payload === undefined ? {} : { "content-type": type, "content-length": Buffer.byteLength(payload) };
    const authorization = token ? { authorization: `Bearer ${token}` } : {};
    const outgoing = httpsRequest(server + path, {
      method,
      agent,
      headers: { "user-agent": "test", ...content, ...authorization, ...headers },
    });
    outgoing.on("error", () => {}).end(payload);
    return (await once(outgoing, "response"))[0];
  }

  /** Returns {status, headers, bytes, body}, whatever the status. `body` is parsed if it is JSON. */
  async function request(method, path, options) {
    const response = await open(method, path, options);
    const { statusCode: status, headers } = response;
    const bytes = await buffer(response);
    const isJson =
      /^application\/json(;|$)/.test(headers["content-type"]) &&
      !headers["content-encoding"] &&
      bytes.length > 0;
    return { status, headers, bytes, body: isJson ? JSON.parse(bytes.toString()) : bytes.toString() };
  }

  async function succeed(method, path, options) {
    const { status, body } = await request(method, path, options);
    if (status >= 300) throw new Error(`${method} ${path} gave ${status}: ${body.message ?? body}`);
    return body;
  }

  const api = {
    open,
    request,
    get: (path, headers) => succeed("GET", path, { headers }),
    create: (path, body) => succeed("POST", path, { body }),
    patch: (path, body) => succeed("PATCH", path, { body, type: MERGE_PATCH }),
    apply: (path, body) =>
      succeed("PATCH", `${path}?fieldManager=test&force=true`, { body, type: APPLY_PATCH }),
    delete: (path, body) => succeed("DELETE", path, { body }),
    refresh: (path) =>
      api.patch(path, {
        metadata: { annotations: { "chandler.dev/refresh": String(process.hrtime.bigint()) } },
      }),

    /** Returns the object, once `test` holds for it. */
    until: (path, test, what = String(test)) =>
      until(`${path}: ${what}`, async () => {
        const object = await api.get(path);
        if (!test(object)) throw new Error(JSON.stringify(object.status ?? object).slice(0, 2000));
        return object;
      }),
    /** Returns the object, once its Ready condition has this status for the current generation. */
    ready: (path, status = "True") =>
      api.until(
        path,
        (object) =>
          conditionOf(object, "Ready")?.status === status &&
          // A slow load says so first, which is no outcome yet.
          conditionOf(object, "Ready").reason !== "Loading" &&
          object.status.observedGeneration === object.metadata.generation,
        `Ready=${status}`,
      ),
    gone: (path) => until(`${path} to go`, async () => (await request("GET", path)).status === 404),

    /** Starts a watch, and returns {status, events, ended, until(test), close()}. `path` carries the parameters but `watch`. */
    async watch(path, headers) {
      const response = await open("GET", `${path}${path.includes("?") ? "&" : "?"}watch=true`, { headers });
      const events = [];
      createInterface({ input: response })
        .on("error", () => {})
        .on("line", (line) => line.endsWith("}") && !response.destroyed && events.push(JSON.parse(line)));
      return {
        status: response.statusCode,
        events,
        ended: new Promise((resolve) => response.on("close", resolve)),
        until: (test) => until(`an event on ${path} with ${test}`, () => events.find(test)),
        close: () => response.destroy(),
      };
    },
    close: () => agent.destroy(),
  };
  return api;
}

// These helpers run the CRD check against a real kube-apiserver, with the worker's tasks in this thread.
import { ClusterClient } from "../../cluster/client.ts";
import { checkCrds } from "../../registry/extension/checks/crd-preflight.ts";
import { crdTasks } from "../../registry/extension/checks/crd-tasks.ts";
import { startCluster } from "../support/cluster.ts";
import { until } from "../support/environment.ts";

const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const worker = { run: async (task, input) => crdTasks[task](structuredClone(input)) };

export const record = (properties, more) => ({ type: "object", properties, ...more });

export function version(name, spec, more) {
  return { name, served: true, storage: true, schema: { openAPIV3Schema: record({ spec }) }, ...more };
}

export async function startCrdCluster(t) {
  const cluster = await startCluster({ controllerManager: false });
  const client = await ClusterClient.connect(cluster.kubeconfig);
  t.teardown(async () => {
    client.close();
    await cluster.stop();
  });
  const { api } = cluster;

  /** Installs a CRD of a group of its own. */
  async function install(name, versions) {
    const group = `${name}.example.com`;
    const path = `${definitions}/widgets.${group}`;
    const build = (versions, more) => ({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `widgets.${group}` },
      spec: { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions, ...more },
    });
    const widgets = (inVersion = "v1") => `/apis/${group}/${inVersion}/namespaces/default/widgets`;
    const widget = (name, spec, inVersion = "v1") => ({
      apiVersion: `${group}/${inVersion}`,
      kind: "Widget",
      metadata: { name },
      spec,
    });
    let marks = 0;

    /** The cluster switches schemas a moment after the write, so each has a field of its own that tells when. */
    function withMark(versions) {
      const marked = structuredClone(versions);
      for (const { schema } of marked)
        schema.openAPIV3Schema.properties[`mark${marks}`] = { type: "integer" };
      return marked;
    }

    async function apply(versions, more) {
      marks++;
      await client.apply(path, build(withMark(versions), more)).catch((error) => {
        marks--;
        throw error;
      });
      const { name: served } = versions.find((one) => one.served);
      const probe = { ...widget("probe", undefined, served), [`mark${marks}`]: "wrong" };
      await until(`the schema of ${group}`, async () => {
        const { status, bytes } = await api.request("POST", `${widgets(served)}?dryRun=All`, { body: probe });
        return status === 422 && String(bytes).includes(`mark${marks}`);
      });
    }

    async function check(versions, options, more) {
      const pair = { live: await api.get(path), next: build(withMark(versions), more) };
      return checkCrds({ client, worker, pairs: [pair], options });
    }

    await apply(versions);
    const create = (name, spec, inVersion) => api.create(widgets(inVersion), widget(name, spec, inVersion));
    return { path, widgets, widget, create, apply, check };
  }

  return { api, client, install };
}

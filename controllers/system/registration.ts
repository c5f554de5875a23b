import type { Logger } from "pino";
import { type ClusterClient, ClusterError, type ClusterObject } from "../../cluster/client.ts";
import { Informer } from "../../cluster/informer.ts";
import { apiVersionName } from "../../registry/generic/kind.ts";
import { now } from "../../registry/generic/object-meta.ts";
import type { Stoppable } from "../runtime/context.ts";
import { WorkQueue } from "../runtime/work-queue.ts";
import { type CaBundleConsumer, splitCertificates } from "./cluster-authority.ts";

export const serviceName = "chandler";

export interface RegistrationOptions {
  client: ClusterClient;
  namespace: string;
  groups: string[];
  /** The cluster finds a server that runs outside it at this address. In a pod, the manifests have made the APIServices. */
  external?: { host: string; port: number };
  /** Reads the CAs that the aggregator must trust now. */
  bundle(this: void): Promise<string>;
  logger: Logger;
}

interface ApiService extends ClusterObject {
  spec: {
    group: string;
    caBundle?: string;
    insecureSkipTLSVerify?: boolean;
    service?: { name: string; namespace: string; port?: number };
  };
}

const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices";

export async function createNamespace(client: ClusterClient, name: string): Promise<void> {
  await client.apply(`/api/v1/namespaces/${name}`, {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name },
  });
}

/** A Registration tells the aggregator where Chandler is and which CA to trust, and keeps the `caBundle` right. */
export class Registration implements CaBundleConsumer, Stoppable {
  readonly #options: RegistrationOptions;
  readonly #informer: Informer<ApiService>;
  readonly #queue: WorkQueue;
  #caBundle = "";
  #isWatching = false;

  constructor(options: RegistrationOptions) {
    const onError = (err: unknown): void =>
      options.logger.warn({ err }, "cannot update the caBundle of the APIServices; trying again");
    this.#options = options;
    this.#queue = new WorkQueue({
      name: "registration",
      concurrency: 1,
      onError,
      work: () => this.#repair(false),
    });
    this.#informer = new Informer(options.client, {
      path: apiServices,
      onError,
      onChange: () => this.#queue.add("repair"),
    });
  }

  /** The caller may try again after a failure. */
  async start(): Promise<void> {
    await this.#readBundle();
    if (this.#options.external) await this.#create(this.#options.external);
    if (!this.#isWatching) await this.#informer.start();
    this.#isWatching = true;
    await this.#repair(true);
    await this.#removeUnserved();
  }

  trust(bundle: string): void {
    this.#caBundle = Buffer.from(bundle).toString("base64");
    this.#queue.add("repair");
  }

  trusts(certificate: string): boolean {
    const [pem = ""] = splitCertificates(certificate);
    return this.#served.every(({ spec }) =>
      splitCertificates(Buffer.from(spec.caBundle ?? "", "base64").toString()).includes(pem),
    );
  }

  async stop(): Promise<void> {
    this.#informer.stop();
    await this.#queue.stop();
  }

  async #readBundle(): Promise<string> {
    this.#caBundle = Buffer.from(await this.#options.bundle()).toString("base64");
    return this.#caBundle;
  }

  async #create({ host, port }: { host: string; port: number }): Promise<void> {
    const { client, namespace, groups } = this.#options;
    await client.apply(`/api/v1/namespaces/${namespace}/services/${serviceName}`, {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: serviceName, namespace, labels: { "chandler.dev/installation": serviceName } },
      spec: { type: "ExternalName", externalName: host },
    });
    for (const group of groups) {
      const name = `${apiVersionName}.${group}`;
      await client.apply(`${apiServices}/${name}`, {
        apiVersion: "apiregistration.k8s.io/v1",
        kind: "APIService",
        metadata: { name },
        spec: {
          group,
          version: apiVersionName,
          groupPriorityMinimum: 1000,
          versionPriority: 15,
          caBundle: this.#caBundle,
          service: { name: serviceName, namespace, port },
        },
      });
    }
  }

  get #ours(): ApiService[] {
    return [...this.#informer.objects.values()].filter(
      ({ spec: { service } }) =>
        service?.name === serviceName && service.namespace === this.#options.namespace,
    );
  }

  get #served(): ApiService[] {
    return this.#ours.filter(({ spec }) => this.#options.groups.includes(spec.group));
  }

  /** At start each APIService is touched, which makes the aggregator probe now and not at its next retry. */
  async #repair(isStart: boolean): Promise<void> {
    const seen = this.#served;
    // The bundle is read after the APIServices, and each write names the version seen. So a replica that
    // is behind never undoes what another has written.
    const caBundle = seen.some(({ spec }) => spec.caBundle !== this.#caBundle)
      ? await this.#readBundle()
      : this.#caBundle;
    const isWrong = ({ spec }: ApiService): boolean => spec.caBundle !== caBundle;
    for (const apiService of seen.filter((one) => isStart || isWrong(one))) {
      const { name, resourceVersion } = apiService.metadata;
      const annotations = isStart ? { "chandler.dev/started-at": now() } : undefined;
      const body = isWrong(apiService)
        ? {
            metadata: { annotations, resourceVersion },
            spec: { caBundle, insecureSkipTLSVerify: null },
          }
        : { metadata: { annotations } };
      await this.#options.client
        .request("PATCH", `${apiServices}/${name}`, { body, contentType: "application/merge-patch+json" })
        .catch((error: unknown) => {
          // The watch reports whatever came between, which brings another pass.
          if (!ClusterError.is(error, 404, 409)) throw error;
        });
    }
  }

  /** An APIService that points here for a group that is no longer served would stall every namespace deletion. */
  async #removeUnserved(): Promise<void> {
    const { client, groups, external, logger } = this.#options;
    for (const { metadata, spec } of this.#ours) {
      if (!spec.group.endsWith(".chandler.dev") || groups.includes(spec.group)) continue;
      if (!external)
        logger.warn(
          { apiService: metadata.name },
          "--groups leaves out the group of this APIService; delete the APIService, because it stalls namespace deletion",
        );
      else if (spec.service?.port === external.port)
        await client.request("DELETE", `${apiServices}/${metadata.name}`);
    }
  }
}

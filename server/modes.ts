// A Mode holds what differs between running standalone and running behind a cluster's aggregator.
import { existsSync } from "node:fs";
import { readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import type { AppOptions } from "../apiserver/app.ts";
import { mastersGroup } from "../apiserver/auth/authorization.ts";
import { ClusterClient } from "../cluster/client.ts";
import { type KubeEvent, sendEvent } from "../cluster/events.ts";
import { retryTransient } from "../cluster/retry.ts";
import { Reviews } from "../cluster/reviews.ts";
import { ClusterTrust, parseCertificates, type Trust } from "../cluster/trust.ts";
import type { Context, Stoppable } from "../controllers/runtime/context.ts";
import type { SourceOptions } from "../controllers/runtime/sources.ts";
import {
  type AuthoritySource,
  authorityName,
  loadOrCreateKeyPair,
} from "../controllers/system/certificates.ts";
import { ClusterAuthority } from "../controllers/system/cluster-authority.ts";
import { GarbageCollector } from "../controllers/system/garbage-collector.ts";
import { createNamespace, Registration, serviceName } from "../controllers/system/registration.ts";
import { createAuthority, issueClient, isValidAndFresh, type KeyPair } from "../lib/pki/certificates.ts";
import { ClusterAdmission } from "../registry/admission/cluster-admission.ts";
import type { Admission } from "../registry/generic/writes/admission.ts";
import { ignoreMissing, partialPath, writeDurably } from "../storage/durable-files.ts";
import type { ServeFlags } from "./flags.ts";

export interface Mode
  extends Pick<AppOptions, "authentication" | "reviewAccess" | "events">,
    Pick<SourceOptions, "cluster"> {
  admit?: Admission;
  /** The serving certificate has these names, beside the addresses that the server listens on. */
  hosts: string[];
  /** Returns where other programs in the cluster reach the server, when that is not where it listens. */
  publicUrl?(port: number): string;
  authority: AuthoritySource;
  /** Starts what the mode runs on every replica, once the server listens. */
  start?(context: Context, port: number): Promise<void>;
  /** Starts the mode's own controllers, on the replica that leads. */
  lead?(context: Context): Stoppable[];
  recordEvent(this: void, event: KubeEvent): void | Promise<void>;
  /** Tells clients how to connect. The server calls this when it is ready, and again as certificates age. */
  publish?(url: string, authority: KeyPair): Promise<void>;
}

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
/** These attempts take about 20 seconds, with the pauses between them. */
const startAttempts = 8;

export function isInPod(): boolean {
  return !!process.env.KUBERNETES_SERVICE_HOST && existsSync(join(serviceAccount, "token"));
}

export const kubeconfigIn = (dataDir: string): string => join(dataDir, "kubeconfig");

export async function standaloneMode({ dataDir }: ServeFlags): Promise<Mode> {
  // Clients wait for the kubeconfig, so move the old one aside. On a full disk, the new one takes its blocks.
  await rename(kubeconfigIn(dataDir), partialPath(kubeconfigIn(dataDir))).catch(ignoreMissing);
  let trust: Trust = { clientAuthorities: [] };
  const events = new LRUCache<string, KubeEvent>({ max: 2000, ttl: 3_600_000 });
  return {
    authentication: { trust: () => trust },
    events: () => events.rvalues() as Iterable<KubeEvent>,
    hosts: [],
    authority: {
      async current() {
        const authority = await loadOrCreateKeyPair(
          join(dataDir, "pki/ca.pem"),
          (pair) => isValidAndFresh(pair, pair),
          () => createAuthority(authorityName),
        );
        trust = { clientAuthorities: parseCertificates(authority.certificate) };
        return { authority };
      },
    },
    lead: (context) => [new GarbageCollector(context)],
    recordEvent: (event) => void events.set(event.metadata.name, event),
    async publish(url, authority) {
      const subject = { commonName: "admin", organization: mastersGroup };
      const admin = await loadOrCreateKeyPair(
        join(dataDir, "pki/admin.pem"),
        (pair) => isValidAndFresh(pair, authority),
        () => issueClient(authority, subject),
      );
      await writeDurably(kubeconfigIn(dataDir), formatKubeconfig(url, authority, admin));
    },
  };
}

function formatKubeconfig(url: string, authority: KeyPair, admin: KeyPair): string {
  const base64 = (pem: string): string => Buffer.from(pem).toString("base64");
  return `apiVersion: v1
kind: Config
current-context: chandler
contexts:
  - name: chandler
    context: {cluster: chandler, user: admin}
clusters:
  - name: chandler
    cluster:
      server: ${url}
      certificate-authority-data: ${base64(authority.certificate)}
users:
  - name: admin
    user:
      client-certificate-data: ${base64(admin.certificate)}
      client-key-data: ${base64(admin.key)}
`;
}

export async function aggregatedMode(
  { kubeconfig, register }: ServeFlags,
  running: Stoppable[],
  logger: Logger,
): Promise<Mode> {
  const client = await ClusterClient.connect(kubeconfig);
  const namespace = kubeconfig
    ? "chandler-system"
    : (await readFile(join(serviceAccount, "namespace"), "utf8")).trim();
  const onError = (error: Error): void =>
    logger.warn({ cause: error.message }, "lost a watch on the cluster; retrying");
  const [trust, reviews] = [new ClusterTrust(client, onError), new Reviews(client)];
  const admission = new ClusterAdmission(client, reviews, logger, onError);
  running.push({ stop: () => client.close() }, trust.informer, admission);
  for (const part of [trust.informer, admission]) await retryTransient(startAttempts, () => part.start());
  if (register) await retryTransient(startAttempts, () => createNamespace(client, namespace));

  const serviceHost = `${serviceName}.${namespace}.svc`;
  const authority = new ClusterAuthority({ client, namespace }, onError);
  return {
    cluster: { client, namespace },
    admit: admission,
    authentication: { trust: () => trust.current, reviewToken: (token) => reviews.reviewToken(token) },
    reviewAccess: (user, attributes) => reviews.reviewAccess(user, attributes),
    hosts: [serviceHost, `${serviceHost}.cluster.local`, ...(register ? [register] : [])],
    publicUrl: register
      ? (port) => `https://${register}:${port}`
      : kubeconfig
        ? undefined
        : () => `https://${serviceHost}`,
    authority,
    recordEvent: (event) => sendEvent(client, event),
    async start({ registry }, port) {
      const groups = registry.groups.map((group) => group.name);
      const registration = new Registration({
        client,
        namespace,
        groups,
        external: register ? { host: register, port } : undefined,
        bundle: () => authority.bundle(),
        logger,
      });
      authority.consumer = registration;
      running.push(registration);
      await retryTransient(startAttempts, () => registration.start());
    },
  };
}

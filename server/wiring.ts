// This file is the one place where the parts are wired together.
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "pino";
import { buildApp, useCertificate } from "../apiserver/app.ts";
import type { Limits } from "../apiserver/traffic.ts";
import type { Context, Stoppable } from "../controllers/runtime/context.ts";
import { whileLeading } from "../controllers/runtime/leadership.ts";
import { type SourceOptions, Sources } from "../controllers/runtime/sources.ts";
import { EventRecorder } from "../controllers/system/events/recorder.ts";
import { startHousekeeping } from "../controllers/system/housekeeping.ts";
import { ServingCertificate } from "../controllers/system/serving-certificate.ts";
import { createBackups } from "../registry/backup/backups.ts";
import { requireImpersonation } from "../registry/extension/rbac/require-impersonation.ts";
import { Registry } from "../registry/generic/registry.ts";
import { recordVersion } from "../registry/generic/version-record.ts";
import { stateMetrics } from "../registry/observability/state-metrics.ts";
import type { Retention } from "../storage/log.ts";
import type { Storage } from "../storage/storage.ts";
import { loadExamples } from "./examples.ts";
import type { ServeFlags } from "./flags.ts";
import { apiGroups, buildGroups, groupNames } from "./groups.ts";
import { aggregatedMode, isInPod, kubeconfigIn, standaloneMode } from "./modes.ts";
import { version } from "./package-info.ts";
import { createServices } from "./services.ts";

/** Tuning holds the settings that have no flag. */
export interface Tuning {
  retention?: Retention;
  limits?: Limits;
  housekeepingMs?: number;
  /** A build id of its own makes the server pass for another version. */
  build?: string;
  /** False serves the API alone, as a CRD without its operator would be. */
  reconcile?: boolean;
}

export interface Listening {
  url: string;
  /** A standalone server writes the admin's kubeconfig to this absolute path. */
  kubeconfig?: string;
}

interface Setup {
  flags: ServeFlags;
  tuning: Tuning;
  logger: Logger;
  build: string;
  storage: Storage;
  sourceOptions: Omit<SourceOptions, "cluster">;
}

/** In a pod, requests keep coming until every node has seen the endpoint go. */
const endpointLagMs = 5000;

/** Whatever must be stopped is added to `running`, and is stopped in reverse order. */
export async function wire(
  { flags, tuning, logger, build, storage, sourceOptions }: Setup,
  running: Stoppable[],
): Promise<Listening> {
  const isPod = !flags.kubeconfig && !flags.standalone && isInPod();
  const isStandalone = !flags.kubeconfig && !isPod;
  const { log, content, replicas } = storage;
  const mode = await (isStandalone ? standaloneMode(flags) : aggregatedMode(flags, running, logger));

  const sources = new Sources({ ...sourceOptions, cluster: mode.cluster });
  const services = createServices(content, build, {
    cluster: mode.cluster,
    accessFor: (catalog) => sources.catalogAccess(catalog),
    certificates: flags.webhookCerts ?? "chandler",
  });
  const groups = await buildGroups(services);
  const served = flags.groups ?? groupNames;
  const registry = await Registry.open({
    log,
    groups: served.flatMap((name) => groups.get(name) ?? []),
    version: build,
    admit: flags.requireImpersonation ? requireImpersonation(mode) : mode.admit,
    content,
    namespaceQuota: flags.namespaceQuota,
    logger,
  });
  replicas.onOtherBuildGone(() => recordVersion(log, build));
  const storedKinds = [...groups.values()].flatMap((group) =>
    group.kinds.filter((kind) => kind.resourceType === "stored"),
  );

  let isReady = false;
  const { authentication, reviewAccess } = mode;
  const app = buildApp({
    registry,
    backups: createBackups(storage, storedKinds, build),
    logger,
    version,
    authentication,
    reviewAccess,
    events: mode.events,
    metrics: stateMetrics(registry, content, build),
    limits: tuning.limits,
    isReady: () => isReady && log.isInTouch,
  });
  running.push({ stop: () => app.close() });
  const address = flags.bindAddress ?? (isPod ? "::" : "127.0.0.1");
  const host = address === "::" || address === "0.0.0.0" ? "127.0.0.1" : address;
  const hosts = [...mode.hosts, host, "localhost", "127.0.0.1"];
  const certificate = new ServingCertificate({
    folder: join(flags.dataDir, "pki"),
    hosts,
    source: mode.authority,
    use: (pair) => useCertificate(app, pair),
    logger,
  });
  const { authority } = await certificate.renew();
  await app.listen({ host: address, port: flags.port }).catch((error: NodeJS.ErrnoException) => {
    if (isPod && error.code === "EAFNOSUPPORT") return app.listen({ host: "0.0.0.0", port: flags.port });
    throw new Error(
      `cannot listen on ${address} port ${flags.port}: ${error.code === "EADDRINUSE" ? "it is in use; choose another with --port" : error.message}`,
    );
  });
  const { port } = app.server.address() as AddressInfo;
  const url = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;

  const baseUrl = mode.publicUrl?.(port) ?? url;
  const context: Context = { registry, content, logger, baseUrl, cluster: mode.cluster, sources };
  running.push(startHousekeeping(context, storedKinds, tuning.housekeepingMs));
  if (tuning.reconcile !== false) {
    running.push(
      whileLeading(replicas, context, async (term) => {
        // Being ready does not wait for this code, and a replica that never leads never loads it.
        const modules = await Promise.all(served.map((name) => apiGroups[name].controllers()));
        const events = new EventRecorder(term, mode.recordEvent);
        const leading = { ...term, events };
        return [
          events,
          ...modules.flatMap(({ startControllers }) => startControllers(leading, services)),
          ...(mode.lead?.(leading) ?? []),
        ];
      }),
    );
    await mode.start?.(context, port);
  }
  if (flags.examples) await loadExamples(registry);
  isReady = true;
  await mode.publish?.(url, authority);

  running.push(certificate.keepRenewed(async (current) => mode.publish?.(url, current)));
  running.push({
    async stop() {
      isReady = false;
      if (isPod) await delay(endpointLagMs);
    },
  });
  return { url, kubeconfig: isStandalone ? resolve(kubeconfigIn(flags.dataDir)) : undefined };
}

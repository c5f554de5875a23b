import { constants } from "node:crypto";
import type { SecureServerOptions } from "node:http2";
import fastify, { type FastifyBaseLogger, type FastifyError, LogController } from "fastify";
import type { Registry as Metrics } from "prom-client";
import type { KubeEvent } from "../cluster/events.ts";
import type { Backups } from "../registry/backup/backups.ts";
import { type ApiError, badRequest, toApiError } from "../registry/generic/errors.ts";
import type { Registry } from "../registry/generic/registry.ts";
import { maxBodyBytes, tooLarge } from "../registry/generic/writes/request-body.ts";
import { auditRequest } from "./audit.ts";
import { type AuthenticationOptions, Authenticator } from "./auth/authentication.ts";
import { Authorizer, type ReviewAccess } from "./auth/authorization.ts";
import { backupRoutes } from "./backup.ts";
import { discoveryRoutes } from "./documents/discovery.ts";
import { openApiRoutes } from "./documents/openapi.ts";
import { type App, isClosed, type Reply } from "./http.ts";
import { measure, metricsRoute } from "./metrics.ts";
import { parseRequest } from "./request-info.ts";
import { resourceRoutes, servedFinder, unknownPath } from "./resources/routes.ts";
import { sendError } from "./responses.ts";
import { standaloneRoutes } from "./standalone.ts";
import { type Limits, Traffic } from "./traffic.ts";

export interface AppOptions {
  registry: Registry;
  backups: Backups;
  logger: FastifyBaseLogger;
  version: string;
  authentication: AuthenticationOptions;
  /** A standalone server has no cluster to ask, and leaves this out. */
  reviewAccess?: ReviewAccess;
  /** Returns the Events that a standalone server keeps itself. */
  events?(this: void): Iterable<KubeEvent>;
  /** These metrics belong to this server, and not to the whole process. */
  metrics: Metrics;
  isReady(): boolean;
  limits?: Limits;
}

/** The aggregator sends one header for each group of a user, and a directory may give a user thousands. */
const maxHeaders = 10_000;
const maxHeaderBytes = 2 ** 20;

const transport: SecureServerOptions = {
  allowHTTP1: true,
  // Node sets noDelay for HTTP/2 only. Without it, the end of a streamed reply waits up to 40 ms for an ACK.
  noDelay: true,
  // Client certificates are checked per request, by the Authenticator.
  requestCert: true,
  rejectUnauthorized: false,
  // The aggregator puts everyone's requests on shared connections. With Node's 10 MB for each, a few
  // slow readers would get the requests of others refused, so there is room for all streams to stall.
  settings: { maxConcurrentStreams: 250, maxHeaderListSize: maxHeaderBytes },
  maxSessionMemory: 1024,
  maxHeaderListPairs: maxHeaders,
};

function noCompiler(): never {
  throw new Error("routes validate through the registry");
}

/** Builds the server, which needs `useCertificate` before it listens. */
export function buildApp(options: AppOptions): App {
  const { registry } = options;
  const app: App = fastify({
    http2: true,
    https: transport,
    loggerInstance: options.logger,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: maxBodyBytes,
    http2SessionTimeout: 0,
    forceCloseConnections: true,
    return503OnClosing: false,
    // No route has a Fastify schema, so Fastify's compilers need not be loaded.
    schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 2048 },
    frameworkErrors: (error, _, reply) => sendError(reply as unknown as Reply, asApiError(error)),
  });
  // Node reads the header limits of HTTP/1.1 from the server, and not from its options.
  Object.assign(app.server, { maxHeadersCount: maxHeaders, maxHeaderSize: maxHeaderBytes });
  for (const name of ["info", "user", "served", "sentName", "annotations", "ticket"])
    app.decorateRequest(name);
  // Handlers decide which media types they take, and parse within their own limits.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_, body, done) => done(null, body));
  app.setNotFoundHandler((_, reply) => sendError(reply, unknownPath()));
  app.setErrorHandler((error: FastifyError, request, reply) => {
    const failure = asApiError(error);
    const { code, reason } = failure.status;
    // Work that was stopped because its client left has not failed.
    if (code === 500 && !isClosed(reply))
      request.log.error({ err: error, url: request.url }, "request failed");
    auditRequest(request, { code, reason, name: request.sentName });
    sendError(reply, failure);
  });

  const authenticator = new Authenticator(options.authentication);
  const authorizer = new Authorizer(options.reviewAccess);
  const traffic = new Traffic(options.limits);
  const subresources = registry.groups.flatMap((group) => group.subresources);
  const findServed = servedFinder(registry);
  app.addHook("onRequest", async (request, reply) => {
    if (request.routeOptions.config.isHealthCheck) return;
    const startedAt = performance.now();
    // Fastify would drop an HTTP/2 body that has neither a type nor a length, as `kubectl --raw` sends it.
    request.raw.headers["content-type"] ??= "application/json";
    try {
      request.user = await authenticator.authenticate(request.raw);
      request.info = parseRequest(request.method, request.url, subresources);
      request.served = findServed(request.info);
    } finally {
      measure(request, reply, startedAt);
    }
    await traffic.takeSeat(request, reply);
    await authorizer.authorizeRequest(request.user, request.info);
    await traffic.makeRoomForBody(request, reply);
    // The client may have just written through another replica.
    if (request.info.resource) await registry.log.sync();
  });
  app.addHook("preClose", () => traffic.drain());
  // Watchers of a replica that is cut off would wait for events that only other replicas see.
  registry.log.onCutOff(() => traffic.endWatches());

  for (const check of ["/livez", "/healthz", "/readyz"]) {
    app.get(check, { config: { isHealthCheck: true } }, (_, reply) =>
      check !== "/readyz" || options.isReady() ? reply.send("ok") : reply.code(500).send("not ready"),
    );
  }
  metricsRoute(app, traffic, options.metrics);
  discoveryRoutes(app, registry.groups);
  openApiRoutes(app, registry.groups);
  if (!options.reviewAccess) standaloneRoutes(app, options.version, options.events);
  backupRoutes(app, registry.groups, authorizer, options.backups);
  resourceRoutes(app, registry, authorizer, traffic);
  return app;
}

/** New connections get this certificate. */
export function useCertificate(app: App, { certificate, key }: { certificate: string; key: string }): void {
  // A resumed session would come without the client's intermediate certificates.
  app.server.setSecureContext({ cert: certificate, key, secureOptions: constants.SSL_OP_NO_TICKET });
}

function asApiError(error: FastifyError): ApiError {
  if (error.statusCode === 413) return tooLarge("the request body");
  return error.statusCode && error.statusCode < 500 ? badRequest(error.message) : toApiError(error);
}

import type { Http2SecureServer, Http2ServerRequest, Http2ServerResponse } from "node:http2";
import type { FastifyInstance, FastifyReply, FastifyRequest, RouteGenericInterface } from "fastify";
import type { User } from "../cluster/reviews.ts";
import type { Kind } from "../registry/generic/kind.ts";
import type { AuditAnnotations } from "../registry/observability/audit.ts";
import type { RequestInfo } from "./request-info.ts";
import type { Ticket } from "./ticket.ts";

export type App = FastifyInstance<Http2SecureServer, Http2ServerRequest, Http2ServerResponse>;
export type Request = FastifyRequest<RouteGenericInterface, Http2SecureServer, Http2ServerRequest>;
export type Reply = FastifyReply<
  RouteGenericInterface,
  Http2SecureServer,
  Http2ServerRequest,
  Http2ServerResponse
>;

declare module "fastify" {
  interface FastifyRequest {
    info: RequestInfo;
    user: User;
    /** The request is about this kind and subresource ("" for none), if the server serves them. */
    served?: { kind: Kind; subresource: string };
    /** The audit line of a refused create takes its name from here, since the URL has none. */
    sentName?: string;
    annotations?: AuditAnnotations;
    /** Each request for a resource has a ticket. */
    ticket?: Ticket;
  }
  interface FastifyContextConfig {
    /** A health check is served to anyone, at any load. */
    isHealthCheck?: boolean;
  }
}

/** Listens on the HTTP/2 stream itself: the response to a HEAD request does not always report its close. */
export function onClose({ raw }: Reply, listener: () => void): void {
  (raw.stream ?? raw).once("close", listener);
}

/** Tells whether the client has left, in which case `close` has been emitted or is about to be. */
export function isClosed({ raw }: Reply): boolean {
  return (raw.stream ?? raw).destroyed;
}

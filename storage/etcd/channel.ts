// A Channel sends gRPC calls to one member of etcd at a time, and moves to the next when that member fails.
import { once } from "node:events";
import { type ClientHttp2Session, connect, constants, type IncomingHttpHeaders } from "node:http2";
import type { SecureContextOptions } from "node:tls";
import { UnavailableError } from "../log.ts";
import { decodeResponse, encodeRequest, type Method, services } from "./messages.ts";

export interface ChannelOptions {
  servers: string[];
  /** The channel calls this for each new connection, so that certificates can rotate. */
  tls?(): Promise<SecureContextOptions>;
}

export class EtcdError extends UnavailableError {
  constructor(
    message: string,
    /** After a transient error, the same call may succeed soon. */
    readonly isTransient: boolean,
  ) {
    super(message);
  }
}

/** A member that says nothing for this long is taken to be dead. */
const silenceMs = 4000;
const frameHeaderBytes = 5;
/** gRPC's Canceled, Unknown, DeadlineExceeded and Unavailable blame the member and not the request. */
const memberFaults = ["1", "2", "4", "14"];

interface Connection {
  server: string;
  session: Promise<ClientHttp2Session>;
}

export class Channel {
  readonly #options: ChannelOptions;
  #nextServer: number;
  #connection: Connection | undefined;
  #isClosed = false;

  constructor(options: ChannelOptions) {
    this.#options = options;
    this.#nextServer = Math.floor(Math.random() * options.servers.length);
  }

  /** Makes one attempt. After a failure, a write may or may not have been applied. */
  async call<T>(method: Method, request: object): Promise<T> {
    for await (const response of this.stream<T>(method, request)) return response;
    throw new EtcdError("etcd ended a call without an answer", true);
  }

  async *stream<T>(method: Method, request: object): AsyncIterable<T> {
    if (this.#isClosed) throw new EtcdError("the connection to etcd is closed", false);
    const connection = (this.#connection ??= this.#connect());
    const outcome: IncomingHttpHeaders = {};
    try {
      const stream = (await connection.session).request({
        ":method": "POST",
        ":path": `/etcdserverpb.${services[method]}/${method}`,
        "content-type": "application/grpc",
        te: "trailers",
        // With this header, a member that is cut off from the others refuses at once, and ends its watches.
        hasleader: "true",
      });
      for (const event of ["response", "trailers"])
        stream.on(event, (headers) => Object.assign(outcome, headers));
      stream.on("error", () => {});
      if (method === "Watch") stream.write(frame(encodeRequest(method, request)));
      else {
        stream.end(frame(encodeRequest(method, request)));
        stream.setTimeout(silenceMs, () => stream.destroy(new Error(`no answer in ${silenceMs / 1000} s`)));
      }
      try {
        for await (const message of unframe(stream.iterator({ destroyOnReturn: false })))
          yield decodeResponse<T>(method, message);
      } finally {
        if (method === "Watch") stream.close(constants.NGHTTP2_CANCEL);
        stream.resume();
      }
      if (outcome["grpc-status"] === undefined) throw new Error("the connection broke, or this is not etcd");
    } catch (error) {
      this.#drop(connection);
      const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      throw new EtcdError(`cannot reach etcd at ${connection.server}: ${message.trim() || code}`, true);
    }
    const status = String(outcome["grpc-status"]);
    if (status === "0") return;
    if (memberFaults.includes(status)) this.#drop(connection);
    throw refusal(connection.server, status, String(outcome["grpc-message"]));
  }

  close(): void {
    this.#isClosed = true;
    if (this.#connection) this.#drop(this.#connection);
  }

  #connect(): Connection {
    const { servers } = this.#options;
    const server = servers[this.#nextServer++ % servers.length] as string;
    const open = async (): Promise<ClientHttp2Session> => {
      const session = connect(server, {
        ...(await this.#options.tls?.()),
        // An intermediate CA is a trust anchor too, as it is for Go's clients.
        allowPartialTrustChain: true,
        settings: { initialWindowSize: 2 ** 22 },
        maxSessionMemory: 256,
      });
      for (const event of ["error", "close"]) session.on(event, () => this.#drop(connection));
      // The session stays open, so that calls under way can finish.
      session.on("goaway", () => this.#forget(connection));
      const timer = setTimeout(() => session.destroy(new Error("the connection timed out")), silenceMs);
      await once(session, "connect").finally(() => clearTimeout(timer));
      session.setLocalWindowSize(2 ** 23);
      return session;
    };
    const connection: Connection = { server, session: open() };
    return connection;
  }

  #forget(connection: Connection): void {
    if (this.#connection === connection) this.#connection = undefined;
  }

  #drop(connection: Connection): void {
    this.#forget(connection);
    connection.session.then(
      (session) => session.destroy(),
      () => {},
    );
  }
}

function refusal(server: string, status: string, message: string): EtcdError {
  const isTransient =
    memberFaults.includes(status) ||
    /too many requests|revision has been compacted|future revision/.test(message);
  const remedy = message.includes("space exceeded")
    ? "; compact and defragment etcd, then disarm its alarm"
    : "";
  return new EtcdError(`etcd at ${server} refused: ${message}${remedy}`, isTransient);
}

function frame(message: Uint8Array): Buffer {
  const header = Buffer.alloc(frameHeaderBytes);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}

async function* unframe(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let pieces: Buffer[] = [];
  let length = 0;
  let needed = frameHeaderBytes;
  for await (const chunk of chunks) {
    pieces.push(chunk);
    length += chunk.length;
    while (length >= needed) {
      const bytes = Buffer.concat(pieces);
      const end = frameHeaderBytes + bytes.readUInt32BE(1);
      const isWhole = length >= end;
      if (isWhole) yield bytes.subarray(frameHeaderBytes, end);
      pieces = [isWhole ? bytes.subarray(end) : bytes];
      length -= isWhole ? end : 0;
      needed = isWhole ? frameHeaderBytes : end;
    }
  }
}

// A Connection speaks HTTP/1.1 on a bare TLS socket. It shares the cores with the server, and a full client
// would spend more on a request than the server does.
import { once } from "node:events";
import { connect, createSecureContext, type SecureContext, type TLSSocket } from "node:tls";
import type { Endpoint } from "./support.ts";

export interface Request {
  method?: string;
  path: string;
  body?: string;
  type?: string;
}

interface Exchange {
  request: Request;
  onBody?(bytes: Buffer): void;
  onHead?(): void;
  resolve(): void;
  reject(error: Error): void;
}

const contexts = new WeakMap<Endpoint, SecureContext>();

/** A Connection sends one request at a time. Any status but 2xx fails, so no refusal counts as work done. */
export class Connection {
  readonly #socket: TLSSocket;
  #exchange: Exchange | undefined;
  /** These bytes start a head or a chunk's size, whose end has not come yet. */
  #partial: Buffer | undefined;
  #expects: "head" | "body" | "size" | "chunk" = "head";
  #remaining = 0;
  #refusal: string | undefined;

  static async open(endpoint: Endpoint): Promise<Connection> {
    const { server, ...credentials } = endpoint;
    const secureContext = contexts.get(endpoint) ?? createSecureContext(credentials);
    contexts.set(endpoint, secureContext);
    const { hostname: host, port } = new URL(server);
    const socket = connect({ host, port: Number(port), secureContext }).setNoDelay();
    await once(socket, "secureConnect");
    return new Connection(socket);
  }

  private constructor(socket: TLSSocket) {
    this.#socket = socket
      .on("data", (bytes: Buffer) => this.#read(bytes))
      .on("error", (error: Error) => this.#exchange?.reject(error))
      .on("close", () => this.#exchange?.reject(new Error("the server closed the connection")));
  }

  /** Resolves once the whole reply has come. */
  send(request: Request, listeners: Pick<Exchange, "onBody" | "onHead"> = {}): Promise<void> {
    const { method = "GET", path, body = "", type = "application/json" } = request;
    const content = body && `content-type: ${type}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n`;
    return new Promise((resolve, reject) => {
      this.#exchange = { request, ...listeners, resolve, reject };
      this.#socket.write(
        `${method} ${path} HTTP/1.1\r\nhost: bench\r\nuser-agent: bench\r\n${content}\r\n${body}`,
      );
    });
  }

  async json<T>(request: Request): Promise<T> {
    const pieces: Buffer[] = [];
    await this.send(request, { onBody: (bytes) => pieces.push(bytes) });
    return JSON.parse(Buffer.concat(pieces).toString()) as T;
  }

  /** Resolves once the watch is open. `onEvent` gets each line, unparsed. A failed watch ends the run. */
  watch(path: string, onEvent: (line: Buffer) => void): Promise<void> {
    let pieces: Buffer[] = [];
    const onBody = (bytes: Buffer): void => {
      let start = 0;
      for (let end = bytes.indexOf(0x0a); end >= 0; start = end + 1, end = bytes.indexOf(0x0a, start)) {
        const last = bytes.subarray(start, end);
        const line = pieces.length > 0 ? Buffer.concat([...pieces, last]) : last;
        pieces = [];
        if (line.toString("latin1", 0, 15) === '{"type":"ERROR"')
          throw new Error(`${path}: ${line.toString()}`);
        onEvent(line);
      }
      if (start < bytes.length) pieces.push(bytes.subarray(start));
    };
    return new Promise((onHead) => void this.send({ path }, { onHead, onBody }));
  }

  close(): void {
    this.#exchange = undefined;
    this.#socket.destroy();
  }

  #read(arrived: Buffer): void {
    const bytes = this.#partial ? Buffer.concat([this.#partial, arrived]) : arrived;
    this.#partial = undefined;
    for (let at = 0; at < bytes.length; ) {
      if (this.#expects === "body" || this.#expects === "chunk") {
        const piece = bytes.subarray(at, at + this.#remaining);
        at += piece.length;
        this.#take(piece);
        continue;
      }
      // A size line follows the line end of the chunk before it, and the last one has a blank line behind it.
      const start = bytes[at] === 0x0d ? at + 2 : at;
      const ending = this.#expects === "head" || bytes[start] === 0x30 ? "\r\n\r\n" : "\r\n";
      const end = bytes.indexOf(ending, start, "latin1");
      if (end < 0) {
        this.#partial = bytes.subarray(at);
        return;
      }
      at = end + ending.length;
      const text = bytes.toString("latin1", start, end);
      if (this.#expects === "head") this.#begin(text);
      else this.#expect("chunk", Number.parseInt(text, 16));
    }
  }

  #begin(head: string): void {
    this.#refusal = head.startsWith("HTTP/1.1 2") ? undefined : `${head.slice(9, 12)} `;
    if (this.#refusal === undefined) this.#exchange?.onHead?.();
    const length = /\ncontent-length: (\d+)/i.exec(head)?.[1];
    if (length === undefined) this.#expects = "size";
    else this.#expect("body", Number(length));
  }

  #expect(part: "body" | "chunk", length: number): void {
    this.#expects = part;
    this.#remaining = length;
    if (length === 0) this.#finish();
  }

  #take(piece: Buffer): void {
    if (this.#refusal === undefined) this.#exchange?.onBody?.(piece);
    else this.#refusal += piece.toString();
    this.#remaining -= piece.length;
    if (this.#remaining > 0) return;
    if (this.#expects === "chunk") this.#expects = "size";
    else this.#finish();
  }

  #finish(): void {
    const exchange = this.#exchange;
    this.#exchange = undefined;
    this.#expects = "head";
    if (this.#refusal === undefined) exchange?.resolve();
    else exchange?.reject(new Error(`${exchange.request.path} gave ${this.#refusal}`));
  }
}

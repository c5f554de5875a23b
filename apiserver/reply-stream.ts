import type { Writable } from "node:stream";
import { createGzip } from "node:zlib";
import { messageOf } from "../lib/errors/message.ts";
import { joinPieces, lengthOf, type Pieces, slicePieces } from "../registry/generic/pieces.ts";
import { isClosed, onClose, type Reply } from "./http.ts";

/** Replies from this size on are streamed, and compressed if the client accepts that. */
const largeReplyBytes = 128 * 1024;
/** Slices let a slow client show progress on a huge object, so that it is not taken for a stalled one. */
const sliceBytes = 256 * 1024;
const stallTimeoutMs = 10_000;
/** A stalled reply is cut this soon when its user's other replies wait for the memory that it holds. */
const contendedStallTimeoutMs = 2000;

/** A ReplyStream sends a body in parts, as fast as the client reads. A body that stays small is sent whole. */
export class ReplyStream {
  readonly #reply: Reply;
  readonly #isGzipped: boolean;
  #pending: (string | Buffer)[] = [];
  #pendingBytes = 0;
  #sink: Writable | undefined;

  constructor(reply: Reply, isGzipped: boolean) {
    this.#reply = reply;
    this.#isGzipped = isGzipped;
  }

  /** Runs `produce`, and ends the reply. A failure is thrown until the headers are sent, and then cuts the reply. */
  async run(produce: () => Promise<void>): Promise<void> {
    const reply = this.#reply;
    try {
      await produce();
      // A Buffer keeps Fastify from adding a charset to the content type.
      if (!this.#sink) return void reply.send(joinPieces(this.#pending));
      await this.flush();
      this.#sink.end();
    } catch (error) {
      if (!this.#sink) throw error;
      // The reply to a HEAD request has ended with its headers.
      if (reply.request.method === "HEAD") return;
      if (!isClosed(reply))
        reply.log.warn({ url: reply.request.url, cause: messageOf(error) }, "cut a reply short");
      reply.raw.destroy(error as Error);
    }
  }

  /** Gathers small parts, and sends them once they are worth a write. */
  readonly write = async (pieces: Pieces): Promise<void> => {
    for (const piece of pieces) this.#pending.push(piece);
    this.#pendingBytes += lengthOf(pieces);
    if (this.#pendingBytes >= largeReplyBytes) await this.flush();
  };

  /** Sends the headers, what was gathered and `pieces` now, and waits until the client has room for more. */
  readonly flush = async (pieces: Pieces = []): Promise<void> => {
    const sink = (this.#sink ??= this.#start());
    const all = this.#pending.length > 0 ? [...this.#pending, ...pieces] : pieces;
    [this.#pending, this.#pendingBytes] = [[], 0];
    if (this.#reply.request.method === "HEAD") throw new Error("a HEAD request takes no body");
    for (const slice of slicePieces(all, sliceBytes)) {
      this.#requireOpen();
      if (!this.#writeSlice(sink, slice)) await this.#drained(sink);
    }
  };

  /** Sends a small part after a `flush`. Returns a promise only if the client has no room for more. */
  sendSmall(bytes: Buffer): Promise<void> | undefined {
    const sink = this.#requireOpen();
    return sink.write(bytes) ? undefined : this.#drained(sink);
  }

  /** Sends a part after a `flush`, and waits until it is written, so that the caller may reuse its memory. */
  async sendBorrowed(bytes: Buffer): Promise<void> {
    for (let start = 0; start < bytes.length; start += sliceBytes) {
      const sink = this.#requireOpen();
      await this.#waitForClient(sink, (proceed) =>
        sink.write(bytes.subarray(start, start + sliceBytes), proceed),
      );
    }
  }

  #requireOpen(): Writable {
    if (!this.#sink || isClosed(this.#reply)) throw new Error("the client has left");
    return this.#sink;
  }

  #start(): Writable {
    const reply = this.#reply;
    if (this.#isGzipped) reply.header("content-encoding", "gzip").header("vary", "Accept-Encoding");
    const { raw } = reply.hijack();
    raw.writeHead(reply.statusCode, reply.getHeaders() as Record<string, string>);
    if (reply.request.method === "HEAD") return raw.end();
    if (!raw.stream) (raw as unknown as { flushHeaders(): void }).flushHeaders();
    if (!this.#isGzipped) return raw;
    const gzip = createGzip({ level: 1, chunkSize: sliceBytes });
    gzip.pipe(raw);
    onClose(reply, () => gzip.destroy());
    return gzip;
  }

  /** Runs of text are joined. Bytes are not copied, since the copies would stay until the next garbage collection. */
  #writeSlice(sink: Writable, slice: Pieces): boolean {
    if (slice.every((piece) => typeof piece === "string")) return sink.write(slice.join(""));
    if (this.#isGzipped && slice.length > 1) return sink.write(joinPieces(slice));
    return slice.reduce<boolean>((_, piece) => sink.write(piece), true);
  }

  #drained(sink: Writable): Promise<void> {
    return this.#waitForClient(sink, (proceed) => sink.on("drain", proceed));
  }

  /** Waits until `start` calls back or the reply closes. Fails if the client stalls. */
  #waitForClient(sink: Writable, start: (proceed: () => void) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      let stalledMs = 0;
      const finish = (error?: Error): void => {
        clearInterval(timer);
        sink.off("drain", proceed).off("close", proceed);
        if (error) reject(error);
        else resolve();
      };
      const proceed = (): void => finish();
      const timer = setInterval(() => {
        stalledMs += contendedStallTimeoutMs;
        if (stalledMs >= stallTimeoutMs || this.#reply.request.ticket?.isInTheWay)
          finish(new Error(`the client read nothing for ${stalledMs / 1000} s`));
      }, contendedStallTimeoutMs);
      sink.on("close", proceed);
      start(proceed);
    });
  }
}

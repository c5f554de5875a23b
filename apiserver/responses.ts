import { pipeline, Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { messageOf } from "../lib/errors/message.ts";
import type { ApiError } from "../registry/generic/errors.ts";
import type { Pieces } from "../registry/generic/kind.ts";
import type { Reply } from "./http.ts";
import { isClosed } from "./traffic.ts";

/** Replies from this size on are streamed, and compressed if the client accepts that. */
const largeReplyBytes = 128 * 1024;
const sliceBytes = 256 * 1024;
const stallTimeoutMs = 10_000;
const maxWarningCharacters = 4096;
const truncatedWarningLength = 256;

export function sendError(reply: Reply, { status }: ApiError): void {
  const retryAfter = status.details?.retryAfterSeconds;
  if (retryAfter) reply.header("retry-after", retryAfter);
  reply
    .code(status.code)
    .type("application/json")
    .send(Buffer.from(JSON.stringify(status)));
}

/** Sends text that is in pieces, without ever joining a large one. */
export async function sendText(reply: Reply, contentType: string, pieces: Pieces): Promise<void> {
  reply.header("content-type", contentType);
  if (pieces.reduce((length, piece) => length + piece.length, 0) < largeReplyBytes) {
    // A Buffer keeps Fastify from adding a charset to the content type.
    await reply.send(joinPieces(pieces));
  } else {
    await sendStream(reply, batches(pieces), acceptsGzip(reply));
  }
}

const isText = (pieces: Pieces): boolean => pieces.every((piece) => typeof piece === "string");

const isWhole = (chunk: Chunk): chunk is string | Buffer => !Array.isArray(chunk);

function joinPieces(pieces: Pieces): Buffer {
  return isText(pieces)
    ? Buffer.from(pieces.join(""))
    : Buffer.concat(pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)));
}

/**
 * Yields as many pieces as fit a slice, or a larger piece alone. Runs of text are joined. Bytes are not
 * copied, since the copies would stay until the next garbage collection.
 */
function* batches(pieces: Pieces): Iterable<Chunk> {
  let [start, length] = [0, 0];
  for (const [index, piece] of pieces.entries()) {
    length += piece.length;
    if (length + (pieces[index + 1]?.length ?? Infinity) <= sliceBytes) continue;
    const batch = pieces.slice(start, index + 1);
    if (batch.length === 1) yield piece;
    else yield isText(batch) ? batch.join("") : batch;
    [start, length] = [index + 1, 0];
  }
}

async function* wholeChunks(chunks: Chunks): AsyncIterable<string | Buffer> {
  for await (const chunk of chunks) yield isWhole(chunk) ? chunk : joinPieces(chunk);
}

export function acceptsGzip({ request }: Reply): boolean {
  return /(^|,)\s*gzip\s*(,|$|;(?!\s*q=0(\.0*)?\s*(,|$)))/.test(
    String(request.headers["accept-encoding"] ?? ""),
  );
}

/** A Chunk is written at once, and the server then waits for the client. */
type Chunk = string | Buffer | Pieces;
type Chunks = Iterable<Chunk> | AsyncIterable<Chunk>;

/** Sends the headers at once, then each chunk as fast as the client reads. A failure cuts the reply short. */
export async function sendStream(reply: Reply, chunks: Chunks, gzip: boolean): Promise<void> {
  if (gzip) reply.header("content-encoding", "gzip").header("vary", "Accept-Encoding");
  const { raw } = reply.hijack();
  try {
    raw.writeHead(reply.statusCode, reply.getHeaders() as Record<string, string>);
    if (reply.request.method === "HEAD") return void raw.end();
    if (!raw.stream) (raw as unknown as { flushHeaders(): void }).flushHeaders();
    const body: Chunks = gzip
      ? pipeline(
          Readable.from(wholeChunks(chunks)),
          createGzip({ level: 1, chunkSize: sliceBytes }),
          () => {},
        )
      : chunks;
    for await (const chunk of body) await write(reply, chunk);
    raw.end();
  } catch (error) {
    if (!isClosed(reply))
      reply.log.warn({ url: reply.request.url, cause: messageOf(error) }, "cut a reply short");
    raw.destroy(error as Error);
  }
}

async function write(reply: Reply, chunk: Chunk): Promise<void> {
  if (!isWhole(chunk)) return writeSlice(reply, chunk);
  if (chunk.length <= sliceBytes) return writeSlice(reply, [chunk]);
  // Slices let a slow client show progress on a huge object, so that it is not taken for a stalled one.
  const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
  for (let start = 0; start < bytes.length; start += sliceBytes)
    await writeSlice(reply, [bytes.subarray(start, start + sliceBytes)]);
}

async function writeSlice(reply: Reply, slice: Pieces): Promise<void> {
  const { raw } = reply;
  if (isClosed(reply)) throw new Error("the client has left");
  let hasRoom = true;
  for (const piece of slice) hasRoom = raw.write(piece);
  if (hasRoom) return;
  await new Promise<void>((resolve, reject) => {
    const finish = (error?: Error): void => {
      clearTimeout(timer);
      raw.off("drain", proceed).off("close", proceed);
      if (error) reject(error);
      else resolve();
    };
    const proceed = (): void => finish();
    const timer = setTimeout(
      finish,
      stallTimeoutMs,
      new Error(`the client read nothing for ${stallTimeoutMs / 1000} s`),
    );
    raw.on("drain", proceed).on("close", proceed);
  });
}

/** Collects `Warning` headers, each once and with controls spelled out. Only a warning that does not fit is truncated. */
export function collectWarnings(reply: Reply): (message: string) => void {
  const seen = new Set<string>();
  const headers: string[] = [];
  let characters = 0;
  return (message) => {
    if (seen.has(message) || characters >= maxWarningCharacters) return;
    seen.add(message);
    const printable = message
      .slice(0, characters + message.length <= maxWarningCharacters ? undefined : truncatedWarningLength)
      .replace(
        /[\p{Cc}\p{Bidi_Control}]/gu,
        (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
      );
    characters += printable.length;
    const quoted = printable.slice(0, maxWarningCharacters).replace(/["\\]/g, "\\$&");
    // Clients read the header as UTF-8, and Node writes one byte for each character.
    headers.push(`299 - "${Buffer.from(quoted).toString("latin1")}"`);
    reply.header("warning", headers);
  };
}

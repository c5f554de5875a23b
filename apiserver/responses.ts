import type { ApiError } from "../registry/generic/errors.ts";
import type { Pieces } from "../registry/generic/pieces.ts";
import type { Reply } from "./http.ts";
import { ReplyStream } from "./reply-stream.ts";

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

/** Sends what `produce` writes: whole if that is little, and else streamed. */
export function sendParts(
  reply: Reply,
  contentType: string,
  produce: (write: (pieces: Pieces) => Promise<void>) => Promise<void>,
): Promise<void> {
  const stream = new ReplyStream(reply.header("content-type", contentType), acceptsGzip(reply));
  return stream.run(() => produce(stream.write));
}

export function sendText(reply: Reply, contentType: string, pieces: Pieces): Promise<void> {
  return sendParts(reply, contentType, (write) => write(pieces));
}

/** Sends the headers at once, and then each chunk as fast as the client reads. A chunk may reuse the memory of the last. */
export function sendStream(
  reply: Reply,
  chunks: Iterable<Buffer> | AsyncIterable<Buffer>,
  gzip: boolean,
): Promise<void> {
  const stream = new ReplyStream(reply, gzip);
  return stream.run(async () => {
    await stream.flush();
    for await (const chunk of chunks) await stream.sendBorrowed(chunk);
  });
}

export function acceptsGzip({ request }: Reply): boolean {
  return /(^|,)\s*gzip\s*(,|$|;(?!\s*q=0(\.0*)?\s*(,|$)))/.test(
    String(request.headers["accept-encoding"] ?? ""),
  );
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

import { ApiError, badRequest, type Status } from "../../registry/generic/errors.ts";
import type { Action, Download, Subresource } from "../../registry/generic/kind.ts";
import { type Pieces, toPieces } from "../../registry/generic/pieces.ts";
import { auditRequest } from "../audit.ts";
import type { Reply } from "../http.ts";
import { negotiate } from "../negotiation.ts";
import { acceptsGzip, sendParts, sendStream, sendText } from "../responses.ts";
import type { Call } from "./call.ts";
import { parseObjectBody } from "./write-options.ts";

/** Below one packet, compression gains nothing. */
const minGzipBytes = 1400;

export async function readSubresource(
  { request, reply, target, parameters, registry, ticket }: Call,
  subresource: Subresource,
): Promise<void> {
  const read = (): Promise<unknown> => subresource.read(target, parameters, registry.log, ticket.signal);
  if (typeof subresource.returns === "string") return sendDownload(reply, (await read()) as Download);
  const load = async (): Promise<Pieces> => toPieces((await read()) as string | Pieces);
  const { contentType } = negotiate(request.headers.accept, "plain");
  await sendParts(reply, contentType, (write) => ticket.sendCounted(load, write));
}

export async function runAction(call: Call, action: Action): Promise<void> {
  const { request, reply, target, parameters, registry } = call;
  if (parameters.has("dryRun")) throw badRequest(`the subresource ${action.name} has no dry run`);
  if (((request.body as Buffer | undefined)?.length ?? 0) > action.maxBytes)
    throw new ApiError(
      "RequestEntityTooLarge",
      `the request body is over the limit of ${action.maxBytes} bytes`,
    );
  await action.create(target, parseObjectBody(call).value, registry);
  auditRequest(request, { code: 200 });
  const status: Status = { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success" };
  await sendText(reply, "application/json", [JSON.stringify(status)]);
}

async function sendDownload(reply: Reply, download: Download): Promise<void> {
  const { contentType, size, modified } = download;
  const { headers, method } = reply.request;
  const lastModified = modified?.toUTCString();
  // The bytes are a third party's: an SVG icon, say, must not run as a page of this origin.
  reply.headers({
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
  });
  if (lastModified) reply.header("last-modified", lastModified);
  if (lastModified && Date.parse(lastModified) <= Date.parse(headers["if-modified-since"] ?? ""))
    return void reply.code(304).send();

  const isSameVersion = headers["if-range"] === undefined || headers["if-range"] === lastModified;
  const range = isSameVersion ? parseRange(headers.range, size) : undefined;
  if (range && range.start >= range.end)
    return void reply.code(416).header("content-range", `bytes */${size}`).send();
  const { start, end } = range ?? { start: 0, end: size };
  const body = method === "HEAD" || size === 0 ? [] : await download.open(start, end);
  const gzip = !range && method !== "HEAD" && size > minGzipBytes && acceptsGzip(reply);
  reply.headers({ "content-type": contentType, "accept-ranges": "bytes", vary: "Accept-Encoding" });
  if (range) reply.code(206).header("content-range", `bytes ${start}-${end - 1}/${size}`);
  if (!gzip) reply.header("content-length", end - start);
  try {
    await sendStream(reply, body, gzip);
  } finally {
    if (!Array.isArray(body)) body.destroy();
  }
}

/** Parses one byte range. Several ranges, or a malformed one, get the whole reply, as HTTP allows. */
function parseRange(header: string | undefined, size: number): { start: number; end: number } | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/.exec(header?.trim() ?? "") ?? [];
  if (size === 0 || (!first && !last)) return undefined;
  if (!first) return { start: Math.max(0, size - Number(last)), end: size };
  return { start: Number(first), end: last ? Math.min(size, Number(last) + 1) : size };
}

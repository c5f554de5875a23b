// These subresources serve a catalog's raw documents, as catalogd does, and the icons in them.
import { open } from "node:fs/promises";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { DocumentLocation } from "../../artifacts/formats/fbc/catalog-index.ts";
import { packageIcon } from "../../artifacts/formats/fbc/icon.ts";
import type { LogReader } from "../../storage/log.ts";
import { ApiError, badRequest, notFound, unavailable } from "../generic/errors.ts";
import type { Download, Subresource, ViewKind } from "../generic/kind.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import { Snapshot } from "../generic/reads/snapshot.ts";
import { rowName } from "../generic/reads/view-rows.ts";
import type { CatalogContent } from "./catalog-content.ts";
import { clusterCatalogs, describeOutage } from "./cluster-catalog.ts";

const streamType = "application/jsonl";
const chunkBytes = 256 * 1024;

const metasParameters = {
  schema: "Only documents of this schema, such as olm.bundle.",
  package: "Only documents of this package. Its own olm.package document has none.",
  name: "Only documents with this name.",
};

export function catalogSubresources(content: CatalogContent, packages: ViewKind): Subresource[] {
  const stream = (name: string): Pick<Subresource, "of" | "name" | "returns" | "directPath"> => ({
    of: clusterCatalogs,
    name,
    returns: streamType,
    directPath: `/catalogs/:name/api/v1/${name}`,
  });
  return [
    {
      ...stream("all"),
      description: "Every document of the catalog, one to a line.",
      read: ({ name }, _, log) => selectDocuments(content, log, name),
    },
    {
      ...stream("metas"),
      description: "The documents of the catalog that match every parameter, one to a line.",
      parameters: metasParameters,
      read: ({ name }, parameters, log) => selectDocuments(content, log, name, metasFilter(parameters)),
    },
    {
      of: packages,
      name: "icon",
      description: "The package's icon.",
      returns: "image/*",
      async read({ name }, _, log) {
        const [catalog = ""] = name.split(":");
        const found = await selectDocuments(
          content,
          log,
          catalog,
          ([schema, , own]) => schema === "olm.package" && rowName(catalog, own) === name,
        );
        if (found.size === 0) throw notFound(packages, name);
        const chunks = await found.open(0, found.size);
        const [document = ""] = (await text(chunks).finally(() => chunks.destroy())).split("\n");
        const icon = packageIcon(JSON.parse(document));
        if (!icon) throw new ApiError("NotFound", `the package ${name} has no icon`);
        const { mediaType: contentType, data } = icon;
        return {
          contentType,
          size: data.length,
          modified: found.modified,
          open: async (start, end) => Readable.from(data.subarray(start, end)),
        };
      },
    },
  ];
}

function metasFilter(parameters: URLSearchParams): (document: DocumentLocation) => boolean {
  // kubectl adds `timeout` by itself.
  const unknown = [...parameters.keys()].find(
    (key) => !Object.hasOwn(metasParameters, key) && key !== "timeout",
  );
  if (unknown !== undefined)
    throw badRequest(`unknown parameter ${JSON.stringify(unknown)}: use schema, package or name`);
  const wanted = Object.keys(metasParameters).map((key) => parameters.get(key));
  return (document) => wanted.every((value, index) => !value || value === document[index]);
}

interface Span {
  offset: number;
  length: number;
}

async function selectDocuments(
  content: CatalogContent,
  log: LogReader,
  name: string,
  isWanted?: (document: DocumentLocation) => boolean,
): Promise<Download> {
  const nameProblem = dnsSubdomainProblem(name);
  if (nameProblem) throw badRequest(`the name of a catalog ${nameProblem}`);
  const catalog = new Snapshot(log).get(clusterCatalogs, "", name);
  if (!catalog) throw notFound(clusterCatalogs, name);
  const outage = describeOutage(catalog);
  if (outage) throw unavailable(outage);
  const loaded = await content.load(catalog);
  const { contentDigest, lastUnpacked } = catalog.status ?? {};
  if (!loaded || !contentDigest)
    throw new ApiError("NotFound", `the catalog ${name} serves no content; see its conditions`);

  const spans = isWanted
    ? joinSpans((await loaded.readAll("documents")).filter(isWanted))
    : [{ offset: 0, length: loaded.streamBytes }];
  return {
    contentType: streamType,
    size: spans.reduce((size, { length }) => size + length, 0),
    modified: lastUnpacked ? new Date(lastUnpacked) : undefined,
    open: (start, end) => content.store.use(contentDigest, (path) => readSpans(path, spans, start, end)),
  };
}

/** Returns the ranges of the stream that hold the documents, in order. */
function joinSpans(documents: DocumentLocation[]): Span[] {
  const spans: Span[] = [];
  for (const [, , , offset, length] of documents.sort((a, b) => a[3] - b[3])) {
    const last = spans.at(-1);
    if (last && last.offset + last.length === offset) last.length += length;
    else spans.push({ offset, length });
  }
  return spans;
}

/** Reads bytes `start` to `end` of the joined spans. The open file outlives its removal from the store. */
async function readSpans(
  path: string,
  spans: Span[],
  start: number,
  end: number,
): ReturnType<Download["open"]> {
  const file = await open(path);
  async function* chunks(): AsyncIterator<Buffer> {
    // One buffer serves the whole stream, because new ones would stay until a garbage collection.
    const chunk = Buffer.allocUnsafe(Math.min(chunkBytes, end - start));
    let spanStart = 0;
    for (const { offset, length } of spans) {
      const stop = Math.min(end, spanStart + length);
      for (let at = Math.max(start, spanStart); at < stop; at += chunkBytes) {
        const buffer = chunk.subarray(0, stop - at);
        const { bytesRead } = await file.read(buffer, 0, buffer.length, offset + at - spanStart);
        if (bytesRead < buffer.length) throw new Error("the catalog's stored content was cut short");
        yield buffer;
      }
      spanStart += length;
    }
  }
  return { [Symbol.asyncIterator]: chunks, destroy: () => void file.close() };
}

import { Readable } from "node:stream";
import tar from "tar-stream";
import { normalizeEntryPath } from "./entry-path.ts";
import { type Chunks, inflate, limited } from "./inflate.ts";
import { SizeLimit } from "./size-limit.ts";

const MAX_ENTRIES = 1_000_000;

export interface TarEntry {
  /** The path starts at the archive's root, and has no leading `./` or `/` and no trailing `/`. */
  path: string;
  /** The type is `file`, `directory`, `symlink`, `link` (a hard link), or a kind of special file. */
  type: string;
  linkTarget?: string;
  size: number;
  /** The body is readable until the next entry is requested, and its unread rest is skipped. */
  body: Readable;
}

/**
 * Yields the entries of a tar stream, plain or compressed. The source is read to its end, so a check
 * that it makes there, such as of a digest, fails the iteration.
 */
export async function* tarEntries(source: Readable, maxBytes: number | SizeLimit): AsyncIterable<TarEntry> {
  const limit = typeof maxBytes === "number" ? new SizeLimit(maxBytes) : maxBytes;
  const parser = tar.extract();
  const input = Readable.from(limited(inflate(source), limit), { objectMode: false });
  let inputError: Error | undefined;
  input.on("error", (error) => {
    inputError = error;
    parser.destroy(error);
  });
  input.pipe(parser as unknown as NodeJS.WritableStream);

  async function* explained<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
    try {
      yield* items;
    } catch (error) {
      throw inputError ?? new Error(`the tar archive is truncated or corrupt: ${(error as Error).message}`);
    }
  }

  try {
    let count = 0;
    for await (const entry of explained(parser)) {
      if (++count > MAX_ENTRIES) throw new Error(`the archive has more than ${MAX_ENTRIES} entries`);
      const { name, type, linkname, size } = entry.header;
      if (type === "file") limit.check(size);
      const path = normalizeEntryPath(name);
      const chunks = explained(entry as Chunks);
      // This iterator has no `return`, so that a reader who stops early does not close the archive.
      const borrowed = { [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) };
      const body = Readable.from(borrowed, { objectMode: false });
      // The parser never ends the body of a directory that claims a size.
      const hasBody = type !== "directory";
      if (path !== "") {
        const kind = type === "contiguous-file" ? "file" : (type ?? "unknown");
        yield {
          path,
          type: kind,
          size,
          body: hasBody ? body : Readable.from([]),
          ...(linkname && { linkTarget: linkname }),
        };
      }
      body.destroy();
      if (hasBody) while (!(await chunks.next()).done);
    }
    if (inputError) throw inputError;
  } finally {
    input.destroy();
    source.destroy();
  }
}

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline, Readable, type Writable } from "node:stream";
import { pipeline as pipe } from "node:stream/promises";
import { createGzip } from "node:zlib";
import tar from "tar-stream";
import type { ContentStore } from "../content-store.ts";
import type { Entry } from "../log.ts";
import { backupFormat, type Summary, sumLine, summaryName, sumsName } from "./archive.ts";

/** State is the log's entries at one revision, with the digests that they refer to. */
export interface State {
  version: string;
  revision: number;
  entries: readonly Entry[];
  digests: ReadonlySet<string>;
}

const pageCharacters = 2 ** 20;

/** Gives `send` the bytes of a backup. Call this in the tick that read `state`, before a sweep can run. */
export function writeBackup(
  { version, revision, entries, digests }: State,
  content: ContentStore,
  send: (bytes: AsyncIterable<Buffer>) => Promise<void>,
): Promise<void> {
  const time = new Date().toISOString();
  return content.keeping(digests, async () => {
    const [whole, lost]: [string[], string[]] = [[], []];
    // Lost content is fetched again after a restore, and must not stop the objects from being saved.
    for (const digest of digests) ((await content.isWhole(digest)) ? whole : lost).push(digest);
    const summary: Summary = {
      chandlerBackup: backupFormat,
      version,
      time,
      revision,
      entries: entries.length,
      contents: whole.length,
      lost,
    };
    const pack = tar.pack();
    const bytes = pipeline(Readable.from(pack), createGzip({ level: 3, chunkSize: 2 ** 17 }), () => {});
    fill(pack, summary, entries, whole, content).catch((error: Error) => pack.destroy(error));
    try {
      await send(bytes);
    } finally {
      bytes.destroy();
      pack.destroy();
    }
  });
}

async function fill(
  pack: tar.Pack,
  summary: Summary,
  entries: readonly Entry[],
  digests: readonly string[],
  content: ContentStore,
): Promise<void> {
  const member = (name: string, size: number): Writable =>
    pack.entry({ name, size, mode: 0o600 }) as unknown as Writable;
  let sums = "";
  const addText = (name: string, text: string): Promise<void> => {
    const bytes = Buffer.from(text);
    sums += sumLine(name, createHash("sha256").update(bytes).digest("hex"));
    return pipe([bytes], member(name, bytes.length));
  };
  await addText(summaryName, `${JSON.stringify(summary)}\n`);
  let count = 0;
  for (const page of splitIntoPages(entries))
    await addText(`log/${String(count++).padStart(6, "0")}.jsonl`, page);
  for (const digest of digests) {
    const hex = digest.slice("sha256:".length);
    sums += sumLine(`content/${hex}`, hex);
    await content.use(digest, async (path) => {
      const { size } = await stat(path);
      await pipe(createReadStream(path, { highWaterMark: 2 ** 19 }), member(`content/${hex}`, size));
    });
  }
  await addText(sumsName, sums);
  pack.finalize();
}

function* splitIntoPages(entries: readonly Entry[]): Iterable<string> {
  let page = "";
  for (const { key, value } of entries) {
    page += `${JSON.stringify([key, value])}\n`;
    if (page.length < pageCharacters) continue;
    yield page;
    page = "";
  }
  if (page) yield page;
}

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import tar from "tar-stream";
import { parseRecord } from "../../lib/json/parse.ts";
import {
  defaultMaxUnpackedBytes,
  InvalidBackupError,
  notABackup,
  parseSummary,
  type Summary,
  sumLine,
  summaryName,
  sumsName,
} from "./archive.ts";

/** A Sink receives what a backup holds, before the backup is known to be whole. */
export interface Sink {
  takeEntry(key: string, value: string): void;
  /** The function must read `bytes` to the end, where the stream fails unless it matches the digest. */
  takeContent(this: void, digest: string, bytes: AsyncIterable<Buffer>): Promise<void>;
}

/** This limit is far above any page that a server writes. */
const maxTextBytes = 2 ** 26;

export interface CheckOptions {
  /** Errors refer to the file by this name. */
  name?: string;
  /** The file may unpack to this many bytes. */
  maxBytes?: number;
}

/** Verifies the whole file without storing it. */
export async function checkBackup(
  file: string,
  { name = file, maxBytes = defaultMaxUnpackedBytes }: CheckOptions = {},
): Promise<Summary> {
  try {
    const found = await stat(file);
    if (!found.isFile()) throw new InvalidBackupError("is not a regular file");
    if (found.size === 0) throw new InvalidBackupError("is empty");
    const takeContent: Sink["takeContent"] = async (_, bytes) => {
      for await (const _ of bytes);
    };
    return await readBackup(file, maxBytes, { takeEntry() {}, takeContent });
  } catch (error) {
    const { message, syscall } = error as NodeJS.ErrnoException;
    if (syscall) throw new Error(`cannot read ${name}: ${message}`);
    throw new Error(`${name} ${error instanceof InvalidBackupError ? message : `is damaged: ${message}`}`);
  }
}

/** Resolves only if the file is whole. */
export async function readBackup(file: string, maxBytes: number, sink: Sink): Promise<Summary> {
  const [members, gunzip] = [tar.extract(), createGunzip({ chunkSize: 2 ** 17 })];
  const reading = pipeline(createReadStream(file), gunzip, members);
  reading.catch(() => {});
  let [unpacked, declared] = [0, 0];
  // Headers and padding can be made to fill any space too, so the stream is measured as well as its members.
  gunzip.on("data", ({ length }: Buffer) => {
    unpacked += length;
    if (unpacked > maxBytes) members.destroy(tooLarge(maxBytes));
  });
  const [keys, contents] = [new Set<string>(), new Set<string>()];
  let summary: Summary | undefined;
  let [sums, isSealed] = ["", false];

  async function* summed(name: string, bytes: AsyncIterable<unknown>): AsyncIterable<Buffer> {
    const hash = createHash("sha256");
    for await (const piece of bytes as AsyncIterable<Buffer>) {
      hash.update(piece);
      yield piece;
    }
    const hex = hash.digest("hex");
    if (name.startsWith("content/") && name !== `content/${hex}`) throw new Error(`${name} has another hash`);
    sums += sumLine(name, hex);
  }

  try {
    for await (const member of members) {
      const { name, size } = member.header;
      const [, hex] = /^content\/([0-9a-f]{64})$/.exec(name) ?? [];
      if (!summary && name !== summaryName) throw notABackup();
      if (isSealed || (!hex && size > maxTextBytes)) throw new Error(`${name} does not belong in it`);
      declared += size;
      if (declared > maxBytes) throw tooLarge(maxBytes);
      if (sums.length > maxTextBytes) throw new Error(`it has more members than ${sumsName} can list`);
      if (hex) contents.add(hex);
      if (!summary) summary = parseSummary(await text(summed(name, member)));
      else if (hex) await sink.takeContent(`sha256:${hex}`, summed(name, member));
      else if (name !== sumsName) takeEntries(name, await text(summed(name, member)), keys, sink);
      else if ((await text(member)) === sums) isSealed = true;
      else throw new Error(`its members do not match ${sumsName}`);
    }
    await reading;
  } catch (error) {
    const { message } = error as Error;
    throw !summary && /incorrect header check|Invalid tar header/.test(message) ? notABackup() : error;
  } finally {
    members.destroy();
  }
  if (!summary) throw notABackup();
  if (!isSealed) throw new Error(`it ends before ${sumsName}`);
  if (keys.size !== summary.entries || contents.size !== summary.contents)
    throw new Error(`it holds other numbers of objects and content files than ${summaryName} says`);
  return summary;
}

const tooLarge = (maxBytes: number): Error =>
  new InvalidBackupError(
    `unpacks to more than ${maxBytes} bytes: if you trust it, raise --max-unpacked-size`,
  );

function takeEntries(name: string, page: string, keys: Set<string>, sink: Sink): void {
  if (!name.startsWith("log/")) throw new Error(`${name} does not belong in it`);
  for (const line of page.split("\n").filter(Boolean)) {
    const { 0: key, 1: value } = parseRecord<unknown[]>(line) ?? [];
    if (typeof key !== "string" || typeof value !== "string")
      throw new Error(`${name} has a line that is no key and value`);
    if (!isObjectAt(key, value)) throw new Error(`${name} has no such object as its key ${key} names`);
    keys.add(key);
    sink.takeEntry(key, value);
  }
}

/** One entry that is not the object named by its key would fail every list of its kind. */
export function isObjectAt(key: string, value: string): boolean {
  const { metadata } = parseRecord<{ metadata: { namespace?: string; name?: string } }>(value) ?? {};
  return !!metadata?.name && key.endsWith(`/${metadata.namespace ?? ""}/${metadata.name}`);
}

// This file reads the files of a transport archive, which is a folder, a tar or a compressed tar.
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { memoryShare } from "../../../lib/memory/limit.ts";
import { tarEntries } from "../archive/tar.ts";
import { resolveBelow } from "../source-root.ts";

export type ReadFile = (name: string, maxBytes: number) => Promise<Buffer>;

export class FileTooLargeError extends Error {}

const maxTarBytes = 64 * 1024 ** 3;
const maxKeptFileBytes = 1024 ** 2;

export async function openArchiveFiles(path: string, signal: AbortSignal): Promise<ReadFile> {
  const found = await stat(path);
  if (found.isDirectory()) return folderFiles(path, signal);
  if (!found.isFile()) throw new Error("it is neither a folder nor a regular file");
  return tarFiles(path, signal);
}

function checkSize(name: string, size: number, maxBytes: number): void {
  if (size > maxBytes)
    throw new FileTooLargeError(`${name} has ${size} bytes, more than the limit of ${maxBytes}`);
}

function folderFiles(folder: string, signal: AbortSignal): ReadFile {
  return async (name, maxBytes) => {
    const path = await resolveBelow(folder, name);
    const found = await stat(path);
    if (!found.isFile()) throw new Error(`${name} is not a regular file`);
    checkSize(name, found.size, maxBytes);
    return readFile(path, { signal });
  };
}

/**
 * A tar can only be read in order, and which blobs are descriptors is known only later. So one pass keeps
 * the small files, and the rare large descriptor costs another pass.
 */
async function tarFiles(path: string, signal: AbortSignal): Promise<ReadFile> {
  const entries = (): ReturnType<typeof tarEntries> =>
    tarEntries(createReadStream(path, { signal }), maxTarBytes);
  const files = new Map<string, { position: number; size: number; content?: Buffer }>();
  const maxKeptBytes = Math.min(128 * 1024 ** 2, memoryShare("workers") / 4);
  let keptBytes = 0;
  let position = 0;
  for await (const { path: name, type, size, body } of entries()) {
    position++;
    if (type !== "file" || name.length > 255) continue;
    const keep = size <= maxKeptFileBytes && keptBytes + size <= maxKeptBytes;
    if (keep) keptBytes += size;
    files.set(name, { position, size, content: keep ? await buffer(body) : undefined });
  }

  return async (name, maxBytes) => {
    const file = files.get(name);
    if (!file) throw new Error(`${name} does not exist`);
    checkSize(name, file.size, maxBytes);
    if (file.content) return file.content;
    let passed = 0;
    for await (const { size, body } of entries()) {
      if (++passed === file.position && size === file.size) return await buffer(body);
    }
    throw new Error("the archive changed while it was read");
  };
}

import { open, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf } from "../lib/errors/message.ts";

async function sync(path: string): Promise<void> {
  const file = await open(path, "r");
  try {
    await file.sync();
  } finally {
    await file.close();
  }
}

/** After a crash, `target` is the old file or the whole new one. Both paths must be on one volume. */
export async function moveDurably(source: string, target: string): Promise<void> {
  await sync(source);
  await rename(source, target);
  await sync(dirname(target));
}

export const partialPath = (path: string): string => `${path}.partial`;

/** Writes a file that only its owner can read, whole or not at all. */
export async function writeDurably(path: string, text: string): Promise<void> {
  await writeFile(partialPath(path), text, { mode: 0o600 });
  await moveDurably(partialPath(path), path);
}

export function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
  return undefined;
}

/** LevelDB passes on only the system's message, and no error code. */
export function isOutOfSpace(error: unknown): boolean {
  return /no space left on device|quota exceeded|EDQUOT|file too large/i.test(messageOf(error));
}

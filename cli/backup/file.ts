import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { realpath, stat, writeFile } from "node:fs/promises";
import type { Summary } from "../../storage/backup/archive.ts";
import { checkBackup } from "../../storage/backup/read.ts";
import { ignoreMissing, moveDurably } from "../../storage/durable-files.ts";

export async function requireRegularFile(file: string): Promise<void> {
  if (file === "-" || file === "" || (await stat(file).catch(ignoreMissing))?.isFile() === false)
    throw new Error(
      `"${file}" is not a regular file; name a file such as chandler.tar.gz, because a backup is read back to verify it`,
    );
}

/** Replaces `file` only once the bytes have proved to be a whole backup. An error calls them `source`. */
export async function writeBackupFile(
  file: string,
  bytes: AsyncIterable<Buffer>,
  source: string,
): Promise<Summary> {
  const target = (await realpath(file).catch(ignoreMissing)) ?? file;
  const partial = `${target}.${randomBytes(4).toString("hex")}.partial`;
  const discard = (): void => rmSync(partial, { force: true });
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      discard();
      process.kill(process.pid, signal);
    });
  }
  try {
    await writeFile(partial, bytes, { mode: 0o600, flag: "wx" });
    const summary = await checkBackup(partial, { name: source, maxBytes: Infinity });
    await moveDurably(partial, target);
    return summary;
  } catch (error) {
    const { message, syscall } = error as NodeJS.ErrnoException;
    throw syscall ? new Error(`cannot write ${file}: ${message.split(",")[0]}`) : error;
  } finally {
    discard();
  }
}

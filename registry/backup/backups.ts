import type { ContentStore } from "../../storage/content-store.ts";
import type { LogReader } from "../../storage/log.ts";
import { referencedContent } from "../generic/content-references.ts";
import type { StoredKind } from "../generic/kind.ts";
import { isObjectKey } from "../generic/version-record.ts";

export interface Backups {
  /** A backup holds all of these kinds, served or not. */
  kinds: readonly StoredKind[];
  /** Gives `send` a backup of the newest revision. Writes go on meanwhile. */
  write(send: (bytes: AsyncIterable<Buffer>) => Promise<void>): Promise<void>;
}

export function createBackups(
  { log, content }: { log: LogReader; content: ContentStore },
  kinds: readonly StoredKind[],
  version: string,
): Backups {
  return {
    kinds,
    async write(send) {
      const { writeBackup } = await import("../../storage/backup/write.ts");
      const entries = [...log.range("")].filter(({ key }) => isObjectKey(key));
      const digests = referencedContent(log, kinds, "range");
      return writeBackup({ version, revision: log.revision, entries, digests }, content, send);
    },
  };
}

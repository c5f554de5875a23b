// Views are a function of Chandler's version, so their history does not reach across a write of this record.
import { type Log, StaleWriteError } from "../../storage/log.ts";

export const versionKey = "version";

export const isObjectKey = (key: string): boolean => key !== versionKey;

/** Ends every watch of a view, on all replicas, with 410. */
export async function recordVersion(log: Log, version: string): Promise<void> {
  try {
    // The record may use the room that is kept for deletions, or an upgrade could not start on a full disk.
    await log.put(versionKey, version, log.get(versionKey)?.revision ?? 0, { isDeletion: true });
  } catch (error) {
    // Another replica has just done the same.
    if (!(error instanceof StaleWriteError)) throw error;
  }
}

// An upgrade that was rolled back is recorded with the revision that followed it, so the two are written at once.
import type { Problem } from "../../../lib/errors/reason-error.ts";
import { parseRecord } from "../../../lib/json/parse.ts";
import type { UpgradePath } from "../resolution/upgrade-path.ts";

export const failedUpgradeAnnotation = "chandler.dev/failed-upgrade";

export interface FailedUpgrade {
  name: string;
  version: string;
  image?: string;
  message: string;
  failedAt: string;
  /** The path led through these bundles when the upgrade failed. */
  path: string[];
  /** The extension had this refresh annotation when the upgrade failed. */
  refresh: string;
}

export function readFailedUpgrade(annotations: Record<string, string> = {}): FailedUpgrade | undefined {
  const record = parseRecord<FailedUpgrade>(annotations[failedUpgradeAnnotation] ?? "");
  return Array.isArray(record?.path) ? (record as FailedUpgrade) : undefined;
}

/** Blocks the failed upgrade until its path leads to a bundle that was not on it before. */
export function checkFailedUpgrade({ bundle, path }: UpgradePath, failed?: FailedUpgrade): Problem[] {
  if (failed?.name !== bundle.name || failed.image !== bundle.image) return [];
  if (path.some(({ name }) => !failed.path.includes(name))) return [];
  const message = `the upgrade to ${failed.name} was rolled back: ${failed.message}. To try it again, change the annotation chandler.dev/refresh`;
  return [{ reason: "UpgradeFailed", message }];
}

const mebibyte = 1024 * 1024;

/** Each limit is several times what the largest public catalogs need. */
export const limits = {
  documentBytes: 32 * mebibyte,
  fileBytes: 512 * mebibyte,
  catalogBytes: 2048 * mebibyte,
  documents: 500_000,
  /** Files, folders and links all count as entries, even when they are ignored. */
  folderEntries: 200_000,
  folderDepth: 64,
  ignoreFileBytes: 64 * 1024,
  /** At most this many patterns may apply to one folder. */
  ignorePatterns: 1000,
  /** Matching time grows exponentially with the `**` parts of a pattern. */
  globstars: 3,
  /** YAML aliases may grow a catalog to this many times its size, plus one document. */
  growth: 10,
};

export function formatSize(bytes: number): string {
  return bytes >= mebibyte ? `${bytes / mebibyte} MiB` : `${bytes / 1024} KiB`;
}

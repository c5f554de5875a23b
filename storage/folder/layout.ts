import { join } from "node:path";

export const folderFormat = 2;

export type Layout = Record<"format" | "head" | "log" | "content" | "reserve", string>;

/** Returns the paths of what storage keeps in a data folder. */
export const locateFiles = (folder: string): Layout => ({
  format: join(folder, "format"),
  head: join(folder, "head"),
  log: join(folder, "log"),
  content: join(folder, "content"),
  reserve: join(folder, "reserve"),
});

import { type DatabaseOptions, Level } from "level";
import { inUse } from "./database.ts";

/** LevelDB locks its folder until it is closed, or the process ends. An error refers to the folder as `what`. */
export async function openLevel(
  folder: string,
  what: string,
  options?: DatabaseOptions<string, string>,
): Promise<Level> {
  const db = new Level(folder, options);
  await db.open().catch((error: Error) => {
    const cause = (error.cause ?? error) as NodeJS.ErrnoException;
    const why = cause.code === "LEVEL_LOCKED" ? inUse : cause.message;
    throw new Error(`cannot open ${what}: ${why}`);
  });
  return db;
}

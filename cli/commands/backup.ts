import type { Command } from "commander";
import { type ConnectionFlags, withConnection, withConnectionFlags } from "../connection.ts";

export function addBackup(program: Command): void {
  const backup = program
    .command("backup")
    .description("save all objects and content of a running server to a file")
    .argument(
      "<file>",
      "the .tar.gz file to write; an existing file is replaced only once the new backup is verified",
    )
    .option(
      "--group <name>",
      "if the API groups run as separate servers, back up the server of this group, such as catalog",
    );
  withConnectionFlags(backup).action(async (file: string, flags: ConnectionFlags & { group?: string }) => {
    const { saveBackup } = await import("../backup/save.ts");
    await withConnection(flags, (connection) => saveBackup(connection, file, flags.group));
  });
}

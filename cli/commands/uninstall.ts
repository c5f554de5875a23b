import type { Command } from "commander";
import { type ConnectionFlags, withConnection, withConnectionFlags } from "../connection.ts";

export function addUninstall(program: Command): void {
  const command = program
    .command("uninstall")
    .summary("remove Chandler itself from a cluster")
    .description(
      "Remove Chandler itself from a cluster. Its data stays, and whatever it has installed keeps running. " +
        "To uninstall an operator, delete its ClusterExtension with kubectl instead.",
    )
    .option("--dry-run", "list what would be removed, and change nothing");
  withConnectionFlags(command).action(async (flags: ConnectionFlags & { dryRun?: boolean }) => {
    const { uninstall } = await import("../uninstall.ts");
    await withConnection(flags, (connection) => uninstall(connection, flags.dryRun ?? false));
  });

  // Without this, commander would answer "chandler install NAME" with "Did you mean uninstall?".
  program
    .command("install", { hidden: true })
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments()
    .action(() => {
      throw new Error(
        'there is no command "install": to install an operator, apply a ClusterExtension with kubectl; "chandler plan -f FILE" previews it',
      );
    });
}

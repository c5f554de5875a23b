import { type Command, InvalidArgumentError } from "commander";
import { repeated } from "./flag-values.ts";

/** Adds the flags that say how registries are reached, which `serve` and `mirror` share. */
export function withSourceFlags(command: Command): Command {
  return command
    .option(
      "--registry-mirror <from=to>",
      "pull from a mirror instead, such as quay.io=mirror.example/quay (repeatable)",
      repeated(parseMirror),
    )
    .option("--plain-http <host:port>", "reach this source without TLS (repeatable)", repeated(parseHost))
    .option("--registry-ca <file>", "also trust the CAs in this PEM file (repeatable)", repeated(String))
    .option("--registry-auth <file>", "a Docker config.json with logins for registries");
}

export function parseHost(text: string): string {
  if (/[/@?#\s]/.test(text) || !URL.canParse(`https://${text}`))
    throw new InvalidArgumentError("Expected HOST or HOST:PORT, with no scheme or path.");
  return text.toLowerCase();
}

function parseMirror(text: string): { from: string; to: string } {
  const [from = "", to = "", ...rest] = text.split("=").map((side) => side.replace(/\/+$/, ""));
  if (!from || !to || rest.length > 0 || text.includes("://")) {
    throw new InvalidArgumentError(
      "Expected FROM=TO with no scheme, such as quay.io=mirror.example:5000/quay.",
    );
  }
  for (const side of [from, to]) parseHost(side.split("/")[0] ?? "");
  return { from, to };
}

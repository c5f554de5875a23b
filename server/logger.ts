import { type Logger, pino, stdTimeFunctions } from "pino";
import { Counter } from "prom-client";

const maxBacklogBytes = 16 * 2 ** 20;

const dropped = new Counter({
  name: "chandler_log_lines_dropped_total",
  help: "Log lines, audit lines included, that were lost because standard error was not being read.",
});

/** The logger writes JSON lines. Each turn of the event loop writes its lines at once, and a reader that stalls never stalls the server. */
export function createLogger(
  output: NodeJS.WritableStream & { writableLength: number } = process.stderr,
): Logger {
  const lines: string[] = [];
  const flush = (): void => {
    const batch = lines.splice(0);
    if (output.writableLength > maxBacklogBytes) dropped.inc(batch.length);
    else if (batch.length > 0) output.write(batch.join(""));
  };
  output.on("error", () => {});
  process.on("exit", flush);
  return pino(
    {
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      serializers: { err: describeError, cause: (text) => withoutCredentials(String(text)), url: stripQuery },
    },
    {
      write(line) {
        if (lines.push(line) === 1) setImmediate(flush);
      },
    },
  );
}

/** An error's other properties may hold anything: a request's headers, or the whole text that failed to parse. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: withoutCredentials(String(error)) };
  return {
    type: error.constructor.name,
    message: withoutCredentials(error.message),
    stack: error.stack
      ?.split("\n")
      .filter((line) => line.startsWith("    at ") && !error.message.includes(line))
      .join("\n"),
    cause: error.cause instanceof Error ? withoutCredentials(error.cause.message) : undefined,
  };
}

function stripQuery(url: string): string {
  return withoutCredentials(url.replace(/\?.*/s, ""));
}

/** Chandler puts no credential in a message, but libraries and other servers may. */
function withoutCredentials(text: string): string {
  return text
    .slice(0, 8192)
    .replace(/-----BEGIN [A-Z ]*PRIVATE KEY-----.*/s, "[redacted]")
    .replace(/:\/\/[^\s/]*@/g, "://[redacted]@")
    .replace(/(https?:\/\/[^\s?]*\?)[^\s"']+/g, "$1[redacted]")
    .replace(/\b(Bearer|Basic) [\w.~+/-]{16,}=*/g, "$1 [redacted]");
}

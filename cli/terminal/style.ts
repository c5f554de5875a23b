import { safeLine } from "./text.ts";

const codes = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

const levels = { error: "red", warning: "yellow", note: "cyan" } as const;

export type Style = keyof typeof codes;

export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && process.env.TERM !== "dumb";
}

/** Colours text that is safe already, if the stream is a terminal and NO_COLOR does not forbid it. */
export function paint(
  style: Style | undefined,
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return style && text && isTerminal(stream) && !process.env.NO_COLOR
    ? `\x1b[${codes[style]}m${text}\x1b[0m`
    : text;
}

/** Writes a line to standard error. */
export function tell(message: string, level?: keyof typeof levels): void {
  const label = level ? `${paint(levels[level], `${level}:`, process.stderr)} ` : "";
  process.stderr.write(`${label}${safeLine(message)}\n`);
}

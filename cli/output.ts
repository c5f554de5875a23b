import { Option } from "commander";
import { safeLines } from "./terminal/text.ts";

/** The first format is the default. */
export function outputOption(...formats: string[]): Option {
  return new Option("-o, --output <format>", "what to print").choices(formats).default(formats[0]);
}

export function print(text: string): void {
  process.stdout.write(text);
}

export function isDataFormat(format: string): format is "json" | "yaml" {
  return format === "json" || format === "yaml";
}

/** Serializes a value, and escapes whatever a terminal would act on. */
export async function asData(format: "json" | "yaml", value: unknown): Promise<string> {
  if (format === "json") return `${safeLines(JSON.stringify(value, null, 2))}\n`;
  const { dump } = await import("js-yaml");
  const options = { noRefs: true, skipInvalid: true, lineWidth: -1 };
  const text = dump(value, options);
  if (safeLines(text) === text) return text;
  // Escapes mean something only between double quotes.
  return safeLines(dump(value, { ...options, forceQuotes: true, quoteStyle: "double" }));
}

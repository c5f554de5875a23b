import { InvalidArgumentError, Option } from "commander";
import { mebibyte } from "../lib/memory/limit.ts";
import { parseQuantity, splitQuantity } from "../lib/text/quantity.ts";

/** Makes a flag repeatable. */
export function repeated<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Expected a whole number, 1 or more.");
  return Number(text);
}

export function filesOption(): Option {
  return new Option("-f, --filename <file>", "a file, a folder of them, or - for standard input (repeatable)")
    .argParser(repeated(String))
    .makeOptionMandatory();
}

export function parseBundle(text: string): { name: string; version?: string } {
  const [, name, version] = /^([^@]+)(?:@(.+))?$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Expected BUNDLE or BUNDLE@VERSION, such as etcd.v0.9.2@0.9.2.");
  return { name, version };
}

/** Returns a parser of quantities that refuses fewer than `least` bytes. */
export function parseBytes(least: number): (text: string) => number {
  return (text) => {
    const bytes = splitQuantity(text) ? Math.floor(parseQuantity(text)) : Number.NaN;
    if (bytes >= least) return bytes;
    const bound = least > 1 ? ` of at least ${least / mebibyte}Mi` : "";
    throw new InvalidArgumentError(`Expected a number of bytes${bound}, such as 512Mi or 2Gi.`);
  };
}

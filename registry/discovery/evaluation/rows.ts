/// <reference lib="es2024.arraybuffer" />
import { Budget, type BudgetLimits } from "../../../lib/cel/budget.ts";

export interface EncodedRows {
  /** The results are JSON objects with commas between them. Their buffer holds nothing else. */
  results: Uint8Array;
  /** Each offset says where one result ends in `results`. */
  ends: Uint32Array;
}

const growthBytes = 2 ** 20;

/** Encodes each row as it is made, outside the heap, so that an answer takes its own size and no more. */
export function encodeRows(rows: Iterable<object>, limits: BudgetLimits): EncodedRows {
  const output = new Budget(limits);
  // This buffer grows in place, and its pages go back to the system once it is freed.
  // The budget leaves out up to two bytes of punctuation for each one that it counts.
  const memory = new ArrayBuffer(0, { maxByteLength: 3 * limits.outputBytes + growthBytes });
  let [buffer, length] = [Buffer.alloc(0), 0];
  const write = (text: string, bytes: number): void => {
    if (length + bytes > buffer.length) {
      memory.resize(length + bytes + growthBytes);
      buffer = Buffer.from(memory, 0, memory.byteLength);
    }
    length += buffer.write(text, length, bytes);
  };
  const ends: number[] = [];
  for (const row of rows) {
    if (ends.length > 0) write(",", 1);
    writeRow(row, output, write);
    ends.push(length);
  }
  memory.resize(length);
  const results = new Uint8Array(memory, 0, length);
  // The system maps only so many regions, so a small answer is copied to ordinary memory.
  return { results: length < growthBytes ? results.slice() : results, ends: Uint32Array.from(ends) };
}

/** A row that repeats a large value is charged member by member, so that it is refused before it is built. */
function writeRow(row: object, output: Budget, write: (text: string, bytes: number) => void): void {
  const add = (json: string, uncharged: number): void => {
    const bytes = Buffer.byteLength(json);
    output.chargeOutput(bytes - uncharged);
    write(json, bytes);
  };
  if (isSmall(row)) return add(JSON.stringify(row), 1);
  const members = Object.entries(row).filter(([, value]) => value !== undefined);
  for (const [index, [key, value]] of members.entries())
    add(`${index === 0 ? "{" : ","}${JSON.stringify(key)}:${JSON.stringify(value)}`, 0);
  write("}", 1);
}

/** The usual row is small enough to be encoded in one step. */
function isSmall(row: object): boolean {
  return Object.values(row).every((value) =>
    typeof value === "string" ? value.length < 1024 : typeof value !== "object",
  );
}

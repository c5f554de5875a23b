/// <reference lib="es2024.arraybuffer" />
import { Budget, type BudgetLimits } from "../../../lib/cel/budget.ts";

/** A Run is a range of bytes in the rows that were encoded now, or in those of an earlier answer. */
export interface Run {
  isEarlier: boolean;
  start: number;
  end: number;
}

/** The results are JSON objects with commas between them. */
export interface EncodedRows {
  /** Joined, these runs give the results. */
  runs: Run[];
  /** These bytes were encoded now. Their buffer holds nothing else. */
  encoded: Uint8Array;
  /** Each offset says where one result ends in the joined runs. */
  ends: Uint32Array;
}

const growthBytes = 2 ** 20;
const comma = 0x2c;
/** Every answer starts in this buffer, because mapping fresh memory costs more than a small answer does. */
const scratch = Buffer.allocUnsafeSlow(growthBytes);

/**
 * A RowWriter encodes each row as it is made, outside the heap, so that an answer takes its own size and no
 * more. A thread may use only one at a time.
 */
export class RowWriter {
  readonly #output: Budget;
  readonly #maxBytes: number;
  readonly #ends: number[] = [];
  #buffer: Buffer = scratch;
  /** This memory grows in place, and its pages go back to the system once it is freed. */
  #memory: ArrayBuffer | undefined;
  #length = 0;
  readonly #runs: Run[] = [];
  #reusedBytes = 0;
  /** The encoded bytes from here on are in no run yet. */
  #runStart = 0;

  constructor(limits: BudgetLimits) {
    this.#output = new Budget(limits);
    // The budget leaves out up to two bytes of punctuation for each one that it counts.
    this.#maxBytes = 3 * limits.outputBytes + 2 * growthBytes;
  }

  get count(): number {
    return this.#ends.length;
  }

  /** A row that repeats a large value is charged member by member, so that it is refused before it is built. */
  add(row: object): void {
    this.#separate();
    if (isSmall(row)) this.#write(JSON.stringify(row), 1);
    else {
      const members = Object.entries(row).filter(([, value]) => value !== undefined);
      for (const [index, [key, value]] of members.entries())
        this.#write(`${index === 0 ? "{" : ","}${JSON.stringify(key)}:${JSON.stringify(value)}`, 0);
      this.#write("}", 1);
    }
    this.#ends.push(this.#reusedBytes + this.#length);
  }

  /** Adds the rows from `first` up to `end` of the earlier answer, at the same charge as if they were encoded. */
  reuse(earlierEnds: Uint32Array, first: number, end: number): void {
    if (first === end) return;
    const run = {
      isEarlier: true,
      start: (earlierEnds[first - 1] ?? -1) + 1,
      end: earlierEnds[end - 1] ?? 0,
    };
    this.#output.chargeOutput(run.end - run.start - 2 * (end - first) + 1);
    this.#separate();
    this.#endRun();
    this.#runs.push(run);
    const shift = this.#reusedBytes + this.#length - run.start;
    for (let row = first; row < end; row++) this.#ends.push(shift + (earlierEnds[row] as number));
    this.#reusedBytes += run.end - run.start;
  }

  finish(): EncodedRows {
    this.#endRun();
    this.#memory?.resize(this.#length);
    const encoded = this.#memory
      ? new Uint8Array(this.#memory, 0, this.#length)
      : new Uint8Array(scratch.subarray(0, this.#length));
    return { runs: this.#runs, encoded, ends: new Uint32Array(this.#ends) };
  }

  #endRun(): void {
    if (this.#length > this.#runStart)
      this.#runs.push({ isEarlier: false, start: this.#runStart, end: this.#length });
    this.#runStart = this.#length;
  }

  #separate(): void {
    if (this.#ends.length === 0) return;
    this.#reserve(1);
    this.#buffer[this.#length++] = comma;
  }

  #write(json: string, uncharged: number): void {
    const bytes = Buffer.byteLength(json);
    this.#output.chargeOutput(bytes - uncharged);
    this.#reserve(bytes);
    this.#length += this.#buffer.write(json, this.#length, bytes);
  }

  #reserve(bytes: number): void {
    if (this.#length + bytes <= this.#buffer.length) return;
    const isFirst = !this.#memory;
    this.#memory ??= new ArrayBuffer(0, { maxByteLength: this.#maxBytes });
    this.#memory.resize(this.#length + bytes + growthBytes);
    this.#buffer = Buffer.from(this.#memory, 0, this.#memory.byteLength);
    if (isFirst) scratch.copy(this.#buffer, 0, 0, this.#length);
  }
}

/** The usual row is small enough to be encoded in one step. */
function isSmall(row: object): boolean {
  return Object.values(row).every((value) =>
    typeof value === "string" ? value.length < 1024 : typeof value !== "object",
  );
}

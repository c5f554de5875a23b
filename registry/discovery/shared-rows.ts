// Many Discoveries on one graph ask for the same fields of different components. A component's rows do not
// depend on which others are selected, so an answer points into an earlier one for the rows that both have.
import { lengthOf } from "../generic/pieces.ts";
import type { Evaluation } from "./answer.ts";
import type { EarlierRows } from "./evaluation/evaluate.ts";
import type { Evaluated } from "./evaluation/worker.ts";

export interface Assembled extends Evaluation {
  /** The results keep this many bytes alive, shared ones included. */
  heldBytes: number;
  /** An answer with spans is in one piece, and later questions should reuse it. */
  spans?: Int32Array;
}

/** Each piece costs a write, so an answer with more is joined. */
const maxPieces = 16;
/** The serving thread may have to copy what is reused, so a larger answer is not. */
const maxReusedBytes = 32 * 2 ** 20;

export function describeRows(earlier: Assembled | undefined): EarlierRows | undefined {
  return earlier?.spans && { ends: earlier.ends, spans: earlier.spans };
}

/** `earlier` must be the answer that the evaluation was told of. */
export function assemble(
  { runs, encoded, ends, spans, unresolved }: Evaluated,
  earlier?: Assembled,
): Assembled {
  const own = Buffer.from(encoded.buffer, 0, encoded.length);
  const [shared = Buffer.alloc(0)] = earlier?.results ?? [];
  const pieces = runs.map(({ isEarlier, start, end }) => (isEarlier ? shared : own).subarray(start, end));
  const length = lengthOf(pieces);
  const reusedBytes = length - own.length;
  // A small part would keep all of the earlier answer alive, and a mostly new answer is better reused itself.
  if (pieces.length <= maxPieces && reusedBytes > Math.max(shared.length / 2, own.length))
    return { results: pieces, ends, unresolved, heldBytes: own.length + shared.length };
  const results = [reusedBytes > 0 ? Buffer.concat(pieces) : own];
  const isWorthReusing = length > shared.length && length <= maxReusedBytes;
  return { results, ends, unresolved, heldBytes: length, spans: isWorthReusing ? spans : undefined };
}

/** Pieces are the parts of one text, which need not be joined. Bytes are UTF-8. */
export type Pieces = readonly (string | Buffer)[];

export function toPieces(text: string | Pieces): Pieces {
  return typeof text === "string" ? [text] : text;
}

export function lengthOf(pieces: Pieces): number {
  return pieces.reduce((length, piece) => length + piece.length, 0);
}

export function joinPieces(pieces: Pieces): Buffer {
  return pieces.every((piece) => typeof piece === "string")
    ? Buffer.from(pieces.join(""))
    : Buffer.concat(pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)));
}

/** Yields the text in runs of about `length` at most. A long piece is cut, and no piece is copied. */
export function* slicePieces(pieces: Pieces, length: number): Iterable<Pieces> {
  let slice: (string | Buffer)[] = [];
  let room = length;
  for (const piece of pieces) {
    for (let start = 0; start < piece.length; ) {
      let end = Math.min(piece.length, start + room);
      // A cut between two surrogates would spoil their character.
      if (typeof piece === "string" && (piece.codePointAt(end - 1) ?? 0) > 0xffff) end++;
      slice.push(typeof piece === "string" ? piece.slice(start, end) : piece.subarray(start, end));
      room -= end - start;
      start = end;
      if (room > 0) continue;
      yield slice;
      [slice, room] = [[], length];
    }
  }
  if (slice.length > 0) yield slice;
}

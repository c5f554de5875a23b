/** A parse error locates a fault in a user's text. Lines count from 1. */
export class ParseError extends Error {
  override readonly name = "ParseError";

  constructor(
    readonly reason: string,
    readonly line: number,
  ) {
    super(`line ${line}: ${reason}`);
  }

  static at(text: string, position: number, reason: string): ParseError {
    let line = 1;
    for (let at = text.indexOf("\n"); at !== -1 && at < position; at = text.indexOf("\n", at + 1)) line++;
    return new ParseError(reason, line);
  }
}

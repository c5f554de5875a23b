import { createHash } from "node:crypto";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import type { LogReader } from "../../../storage/log.ts";
import { ApiError, badRequest } from "../errors.ts";
import { decodeToken, encodeToken } from "./continue-token.ts";
import { Snapshot } from "./snapshot.ts";

type Cursor = { revision: number; offset: number; question: string };

/** All pages of a computed answer are cut from the answer at the revision of the first page. */
export class AnswerPage {
  readonly snapshot: Snapshot;
  readonly start: number;
  readonly #limit: number;
  readonly #question: string;

  /** `question` is whatever the answer depends on beside stored objects. */
  constructor(log: LogReader, question: object, limit: number | undefined, token: string | undefined) {
    this.#limit = limit || Infinity;
    this.#question = createHash("sha256").update(stringifySorted(question)).digest("base64url").slice(0, 12);
    const isCursor = ({ revision, offset }: Record<string, unknown>): boolean =>
      [revision, offset].every((n) => Number.isSafeInteger(n) && (n as number) >= 0);
    const cursor = token ? decodeToken<Cursor>(token, isCursor) : undefined;
    if (cursor && cursor.question !== this.#question)
      throw badRequest("the continue token belongs to another question");
    if (cursor && !log.holds(cursor.revision))
      throw new ApiError("Expired", "the continue token is too old; start again from the first page");
    this.snapshot = new Snapshot(log, cursor?.revision);
    this.start = cursor?.offset ?? 0;
  }

  end(total: number): number {
    return Math.min(total, this.start + this.#limit);
  }

  nextToken(total: number): string | undefined {
    const cursor: Cursor = {
      revision: this.snapshot.revision,
      offset: this.end(total),
      question: this.#question,
    };
    return cursor.offset < total ? encodeToken(cursor) : undefined;
  }
}

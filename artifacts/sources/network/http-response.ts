import type { Dispatcher } from "undici";
import { readLimited } from "../../../lib/async/read-limited.ts";
import { parseJsonObject } from "../../../lib/json/parse.ts";
import { formatBytes } from "../archive/size-limit.ts";
import { explainFailure } from "./failures.ts";

const READ_DEADLINE_MS = 300_000;
/** Without this error, undici would make one, with its stack, for each body that is discarded. */
const discarded = new Error("the body was discarded");

/** The body of a response must be read or discarded, to free its connection. */
export class HttpResponse {
  /** This is the URL that answered, after redirects. */
  readonly url: URL;
  readonly status: number;
  readonly #data: Dispatcher.ResponseData;
  readonly #signal: AbortSignal;

  constructor(url: URL, data: Dispatcher.ResponseData, signal: AbortSignal) {
    this.url = url;
    this.status = data.statusCode;
    this.#data = data;
    this.#signal = signal;
    // A failure before the first read would otherwise be an uncaught exception; the read still reports it.
    data.body.on("error", () => {});
  }

  get isSuccess(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  header(name: string): string | undefined {
    const value = this.#data.headers[name];
    return Array.isArray(value) ? value.join(", ") : value;
  }

  async *chunks(): AsyncGenerator<Buffer> {
    try {
      yield* this.#data.body;
    } catch (error) {
      this.#signal.throwIfAborted();
      throw explainFailure(this.url.host, error);
    }
  }

  /** Reads the whole body. `what` names the body in the error when it is larger than `maxBytes`. */
  async bytes(what: string, maxBytes: number): Promise<Buffer> {
    const giveUp = (): unknown => this.#data.body.destroy(new Error(`timed out reading ${what}`));
    const deadline = setTimeout(giveUp, READ_DEADLINE_MS);
    const tooLarge = `${what} from ${this.url.host} is larger than the limit of ${formatBytes(maxBytes)}`;
    return readLimited(this.chunks(), maxBytes, tooLarge).finally(() => clearTimeout(deadline));
  }

  async jsonObject(what: string, maxBytes: number): Promise<Record<string, unknown>> {
    return parseJsonObject(await this.bytes(what, maxBytes), `${what} from ${this.url.host}`);
  }

  /** Drops the body. The connection is kept if all of it has arrived. */
  discard(): void {
    this.#data.body.destroy(discarded);
  }
}

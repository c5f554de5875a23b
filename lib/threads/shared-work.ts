import { untilAborted } from "../async/until-aborted.ts";

interface Flight<T> {
  result: Promise<T>;
  controller: AbortController;
  callers: number;
}

/** Without a reason of its own, each abort would capture a stack trace. */
const callersLeft = new DOMException("every caller has left", "AbortError");

/** SharedWork runs the work of one key once for all who ask meanwhile, and aborts it when all have left. */
export class SharedWork<T> {
  readonly #flights = new Map<string, Flight<T>>();

  async run(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    const controller = new AbortController();
    const flight = this.#flights.get(key) ?? { result: work(controller.signal), controller, callers: 0 };
    this.#flights.set(key, flight);
    flight.callers++;
    try {
      return await untilAborted(flight.result, signal);
    } finally {
      if (--flight.callers === 0) {
        this.#flights.delete(key);
        flight.controller.abort(callersLeft);
      }
    }
  }
}

import { toApiError } from "../../registry/generic/errors.ts";
import type { ObjectEvent } from "../../registry/generic/reads/collection.ts";
import { Watch } from "../../registry/generic/reads/watch.ts";
import { watchEventCounter } from "../metrics.ts";
import { sendStream } from "../responses.ts";
import { isClosed, onClose } from "../traffic.ts";
import { Presenter } from "./presenter.ts";
import { parseReadOptions, parseSelection, type ReadCall } from "./reads.ts";

const bookmarkIntervalMs = 60_000;
const maxTimeoutSeconds = 24 * 3600;

export async function watch(call: ReadCall): Promise<void> {
  const { request, reply, kind, registry, traffic } = call;
  const presenter = new Presenter(kind, request, "watch");
  const { timeoutSeconds: asked = 0, ...options } = parseReadOptions(call);
  // The default is spread over half an hour, so that clients which came together do not return together.
  const timeoutSeconds = asked > 0 ? Math.min(asked, maxTimeoutSeconds) : 1800 * (1 + Math.random());
  const changes = new Watch(registry.log, registry.collection(kind), parseSelection(call), options);

  const end = (): void => changes.end();
  const timeout = setTimeout(end, timeoutSeconds * 1000);
  const bookmarks = setInterval(() => changes.bookmark(), bookmarkIntervalMs);
  const forgetDrain = traffic.onDrain(end);
  onClose(reply, end);
  if (isClosed(reply)) end();
  try {
    const lines = encodeEvents(changes, presenter, watchEventCounter(kind));
    await sendStream(reply.header("content-type", "application/json"), lines, false);
  } finally {
    clearTimeout(timeout);
    clearInterval(bookmarks);
    forgetDrain();
  }
}

const line = (type: string, object: string): string => `{"type":"${type}","object":${object}}\n`;

let latest: (ObjectEvent & { bytes: Buffer }) | undefined;

/** Watchers that keep up send one event after each other, so only the first of them encodes it. */
function sharedLine({ type, item }: ObjectEvent): Buffer {
  if (latest?.item !== item || latest.type !== type)
    latest = { type, item, bytes: Buffer.from(line(type, item.json)) };
  return latest.bytes;
}

async function* encodeEvents(
  changes: Watch,
  presenter: Presenter,
  sent: { count: number },
): AsyncIterable<string | Buffer> {
  try {
    for await (const event of changes.events()) {
      sent.count++;
      if (event.type === "BOOKMARK") {
        const annotations = event.endsInitialEvents ? { "k8s.io/initial-events-end": "true" } : undefined;
        yield line(event.type, presenter.bookmark({ resourceVersion: event.resourceVersion, annotations }));
      } else if (presenter.isWhole) {
        yield sharedLine(event);
      } else {
        yield line(event.type, presenter.object(event.item).join(""));
      }
    }
  } catch (error) {
    yield line("ERROR", JSON.stringify(toApiError(error).status));
  }
}

import { toApiError } from "../../registry/generic/errors.ts";
import { joinPieces, lengthOf, type Pieces } from "../../registry/generic/pieces.ts";
import { type Item, StoredItem } from "../../registry/generic/reads/item.ts";
import { Watch } from "../../registry/generic/reads/watch.ts";
import { isClosed, onClose } from "../http.ts";
import { watchEventCounter } from "../metrics.ts";
import { ReplyStream } from "../reply-stream.ts";
import { minCountedBytes } from "../ticket.ts";
import { Presenter } from "./presenter.ts";
import { parseReadOptions, parseSelection, type ReadCall } from "./reads.ts";

const bookmarkIntervalMs = 60_000;
const maxTimeoutSeconds = 24 * 3600;
const maxSharedLineBytes = 128 * 1024;

export async function watch(call: ReadCall): Promise<void> {
  const { reply, kind, registry, traffic } = call;
  const presenter = new Presenter(call, "watch");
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
    const stream = new ReplyStream(reply.header("content-type", "application/json"), false);
    await stream.run(() => sendEvents(call, changes, presenter, stream));
  } finally {
    clearTimeout(timeout);
    clearInterval(bookmarks);
    forgetDrain();
  }
}

async function sendEvents(
  call: ReadCall,
  changes: Watch,
  presenter: Presenter,
  stream: ReplyStream,
): Promise<void> {
  const sent = watchEventCounter(call.kind);
  let isMidLine = false;
  const send = async (pieces: Pieces): Promise<void> => {
    isMidLine = true;
    presenter.markSent();
    await stream.flush(pieces);
    isMidLine = false;
  };
  const failMidLine = (error: unknown): never => {
    isMidLine = true;
    throw error;
  };
  await stream.flush();
  try {
    await changes.run((event) => {
      sent.count++;
      if (event.type === "BOOKMARK") {
        const annotations = event.endsInitialEvents ? { "k8s.io/initial-events-end": "true" } : undefined;
        const { type, resourceVersion } = event;
        return send(line(type, [presenter.bookmark({ resourceVersion, annotations })]));
      }
      const { type, member } = event;
      // One write may go to thousands of watchers, so the usual event makes no promise on its way.
      if (presenter.isWhole && member instanceof StoredItem && member.entry.value.length < minCountedBytes)
        return stream.sendSmall(encodeOnce(type, member))?.catch(failMidLine);
      return call.ticket.sendCounted(
        async () => encodeEvent(type, await presenter.load(member), presenter),
        send,
      );
    });
  } catch (error) {
    if (isMidLine) throw error;
    await send(line("ERROR", [JSON.stringify(toApiError(error).status)]));
  }
}

const line = (type: string, object: Pieces): Pieces => [`{"type":"${type}","object":`, ...object, "}\n"];

function encodeEvent(type: string, item: Item, presenter: Presenter): Pieces {
  const isShared = presenter.isWhole && lengthOf(item.pieces) <= maxSharedLineBytes;
  return isShared ? [encodeOnce(type, item)] : line(type, presenter.object(item));
}

let latest: { type: string; version: object; bytes: Buffer } | undefined;

/** Watchers that keep up send one event after each other, so only the first of them encodes it. */
function encodeOnce(type: string, item: Item): Buffer {
  const version = item instanceof StoredItem ? item.entry : item;
  if (latest?.version !== version || latest.type !== type)
    latest = { type, version, bytes: joinPieces(line(type, item.pieces)) };
  return latest.bytes;
}

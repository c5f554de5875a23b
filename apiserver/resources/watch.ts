import { toApiError } from "../../registry/generic/errors.ts";
import { joinPieces, lengthOf, type Pieces } from "../../registry/generic/pieces.ts";
import type { ObjectEvent } from "../../registry/generic/reads/collection.ts";
import type { Item } from "../../registry/generic/reads/item.ts";
import { Watch } from "../../registry/generic/reads/watch.ts";
import { isClosed, onClose } from "../http.ts";
import { watchEventCounter } from "../metrics.ts";
import { ReplyStream } from "../reply-stream.ts";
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
  await stream.flush();
  try {
    await changes.run((event) => {
      sent.count++;
      if (event.type !== "BOOKMARK")
        return call.ticket.sendCounted(() => encodeEvent(event, presenter), send);
      const annotations = event.endsInitialEvents ? { "k8s.io/initial-events-end": "true" } : undefined;
      const { type, resourceVersion } = event;
      return send(line(type, [presenter.bookmark({ resourceVersion, annotations })]));
    });
  } catch (error) {
    if (isMidLine) throw error;
    await send(line("ERROR", [JSON.stringify(toApiError(error).status)]));
  }
}

const line = (type: string, object: Pieces): Pieces => [`{"type":"${type}","object":`, ...object, "}\n"];

let latest: { type: string; item: Item; pieces: Pieces } | undefined;

/** Watchers that keep up send one event after each other, so only the first of them encodes it. */
async function encodeEvent({ type, member }: ObjectEvent, presenter: Presenter): Promise<Pieces> {
  const item = await presenter.load(member);
  if (presenter.isWhole && latest?.item === item && latest.type === type) return latest.pieces;
  const pieces = line(type, presenter.object(item));
  if (!presenter.isWhole || lengthOf(pieces) > maxSharedLineBytes) return pieces;
  latest = { type, item, pieces: [joinPieces(pieces)] };
  return latest.pieces;
}

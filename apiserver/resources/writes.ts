import { valueAt } from "../../lib/json/path.ts";
import type { Status } from "../../registry/generic/errors.ts";
import type { QueryKind, StoredKind } from "../../registry/generic/kind.ts";
import { answerQuery } from "../../registry/generic/query.ts";
import type { StoredItem } from "../../registry/generic/reads/item.ts";
import { auditRequest } from "../audit.ts";
import { negotiate } from "../negotiation.ts";
import { sendText } from "../responses.ts";
import { abortOnClose } from "../traffic.ts";
import type { Call } from "./call.ts";
import { Presenter } from "./presenter.ts";
import { readPage } from "./reads.ts";
import {
  parseBody,
  parseDeleteOptions,
  parseForce,
  parseWriteOptions,
  patchTypes,
  requireMediaType,
} from "./write-options.ts";

type WriteCall = Call<StoredKind>;
type Respond = (item: StoredItem, code?: number, dryRun?: boolean) => Promise<void>;

/** Negotiates before anything is written, so that a 406 leaves no trace. */
function prepareResponse({ kind, request, reply }: WriteCall): Respond {
  const presenter = new Presenter(kind, request, "object");
  return (item, code = 200, dryRun) => {
    const resourceVersion = item.entry.revision ? String(item.entry.revision) : undefined;
    auditRequest(request, { code, name: item.name, dryRun, resourceVersion });
    return sendText(reply.code(code), presenter.contentType, presenter.object(item));
  };
}

export async function create(call: WriteCall): Promise<void> {
  const respond = prepareResponse(call);
  const store = call.registry.store(call.kind);
  const body = parseBody(call);
  const name = valueAt(body.value, "metadata.name");
  if (typeof name === "string") call.request.sentName = name;
  await respond(
    await store.create(call.target.namespace, body, parseWriteOptions(call, "CreateOptions")),
    201,
  );
}

export async function update(call: WriteCall): Promise<void> {
  const respond = prepareResponse(call);
  const store = call.registry.store(call.kind);
  await respond(await store.update(call.target, parseBody(call), parseWriteOptions(call, "UpdateOptions")));
}

export async function patch(call: WriteCall): Promise<void> {
  const { kind, target, registry } = call;
  const respond = prepareResponse(call);
  const mediaType = requireMediaType(call, Object.keys(patchTypes) as (keyof typeof patchTypes)[]);
  const type = patchTypes[mediaType];
  const force = parseForce(call, type === "apply");
  const options = parseWriteOptions(call, "PatchOptions");
  const body = parseBody(call, [mediaType]);
  const store = registry.store(kind);
  if (type !== "apply") return respond(await store.patch(target, type, body, options));
  const authorizeCreate = (): Promise<void> =>
    call.authorize({ verb: "create", group: kind.group, resource: kind.plural, ...target });
  const { item, isCreated } = await store.apply(target, body, { ...options, force, authorizeCreate });
  await respond(item, isCreated ? 201 : 200);
}

export async function remove(call: WriteCall): Promise<void> {
  const { kind, target, registry, request, reply } = call;
  const respond = prepareResponse(call);
  const options = parseDeleteOptions(call);
  const { item, isGone } = await registry.store(kind).delete(target, options);
  if (!isGone) return respond(item, 200, options.dryRun);
  auditRequest(request, { code: 200, dryRun: options.dryRun });
  const details = { name: target.name, group: kind.group, kind: kind.plural, uid: item.metadata.uid };
  const status: Status = { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", details };
  await sendText(reply, "application/json", [JSON.stringify(status)]);
}

export async function removeCollection(call: WriteCall): Promise<void> {
  const presenter = new Presenter(call.kind, call.request, "list");
  const options = parseDeleteOptions(call);
  const page = await readPage(call);
  await call.registry.store(call.kind).deleteAll(
    page.items.map((item) => item.object),
    options,
  );
  auditRequest(call.request, { code: 200, count: page.items.length, dryRun: options.dryRun });
  await sendText(call.reply, presenter.contentType, presenter.list(page));
}

export async function ask(call: Call<QueryKind>): Promise<void> {
  const { kind, target, registry, request, reply, authorize } = call;
  const { contentType } = negotiate(request.headers.accept, "plain");
  const context = { log: registry.log, user: request.user.username, signal: abortOnClose(reply) };
  const options = { ...parseWriteOptions(call, "CreateOptions"), authorize, ...context };
  const answer = await answerQuery(kind, target.namespace, parseBody(call), options);
  await sendText(reply.code(201), contentType, answer);
}

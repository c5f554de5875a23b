import type { Logger } from "pino";
import type { ClusterClient } from "../../cluster/client.ts";
import type { Reviews } from "../../cluster/reviews.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { cloneJson, jsonEqual } from "../../lib/json/deep.ts";
import type { KubeObject } from "../generic/object-meta.ts";
import { type Admission, type Attributes, subjectOf } from "../generic/writes/admission.ts";
import { decodeObject, refuseBody } from "../generic/writes/decode.ts";
import { parseOwners } from "../generic/writes/managed-fields/owners.ts";
import { applyJsonPatch } from "../generic/writes/patches.ts";
import { checkNesting } from "../generic/writes/request-body.ts";
import { type Webhook, WebhookConfigurations } from "./configurations.ts";
import { Namespaces } from "./namespaces.ts";
import { internalError } from "./review.ts";
import { WebhookCaller } from "./webhook-caller.ts";

/** kube-apiserver leaves admission to an aggregated server, so Chandler checks the namespace and calls webhooks. */
export class ClusterAdmission implements Admission {
  readonly #namespaces: Namespaces;
  readonly #mutating: WebhookConfigurations;
  readonly #validating: WebhookConfigurations;
  readonly #caller: WebhookCaller;

  constructor(client: ClusterClient, reviews: Reviews, logger: Logger, onError: (error: Error) => void) {
    this.#namespaces = new Namespaces(client, onError);
    this.#mutating = new WebhookConfigurations(client, "mutating", onError);
    this.#validating = new WebhookConfigurations(client, "validating", onError);
    this.#caller = new WebhookCaller(client, reviews, this.#namespaces, logger);
  }

  /** Only writes wait for the webhooks to be listed, because an API that is down would harm the cluster. */
  async start(): Promise<void> {
    await this.#namespaces.informer.start();
    for (const { informer } of [this.#mutating, this.#validating]) informer.startInBackground();
  }

  stop(): void {
    for (const { informer } of [this.#namespaces, this.#mutating, this.#validating]) informer.stop();
    this.#caller.close();
  }

  /** Calls the webhooks in order. A webhook may ask to be called once more if a later one changed the object. */
  async mutate(write: Attributes): Promise<KubeObject | undefined> {
    const webhooks = write.options.caller ? await this.#mutating.matching(write) : [];
    if (webhooks.length === 0) return undefined;
    let { object } = write;
    const reinvocable = new Set<Webhook>();
    const outdated = new Set<Webhook>();
    for (const isFirstPass of [true, false]) {
      for (const webhook of webhooks) {
        if (!isFirstPass && !outdated.has(webhook)) continue;
        const patch = await this.#caller.call(webhook, "mutating", { ...write, object });
        if (!patch) continue;
        const next = patch.length > 0 ? applyPatch(webhook, { ...write, object }, patch) : object;
        if (!jsonEqual(next, object)) for (const earlier of reinvocable) outdated.add(earlier);
        if (webhook.reinvocationPolicy === "IfNeeded") reinvocable.add(webhook);
        object = next;
      }
    }
    return object;
  }

  /** Calls all webhooks at once, and throws the first refusal to arrive. */
  async validate(write: Attributes): Promise<void> {
    const { namespace, name } = subjectOf(write);
    if (namespace && !write.old) await this.#namespaces.checkOpen(write.kind, namespace, name);
    const webhooks = write.options.caller ? await this.#validating.matching(write) : [];
    const refusals: unknown[] = [];
    // Every call is awaited, so that every webhook's warnings are in the reply.
    await Promise.all(
      webhooks.map((webhook) =>
        this.#caller.call(webhook, "validating", write).catch((error: unknown) => refusals.push(error)),
      ),
    );
    if (refusals.length > 0) throw refusals[0];
  }
}

/** A patch that does not fit refuses the write, whatever the failure policy. */
function applyPatch({ name }: Webhook, write: Attributes, patch: unknown[]): KubeObject {
  const { kind, object, old } = write;
  if (!object) throw internalError(`admission webhook "${name}" returned a patch for a delete`);
  try {
    const value = applyJsonPatch(cloneJson(object), patch);
    checkNesting(value);
    const target = { namespace: subjectOf(write).namespace, name: old?.metadata.name };
    const next = decodeObject(kind, target, { value, duplicates: [] }, {}, refuseBody);
    if (!parseOwners(next.metadata.managedFields ?? [], "sent"))
      next.metadata.managedFields = object.metadata.managedFields;
    return next;
  } catch (error) {
    throw internalError(`the patch of admission webhook "${name}" does not fit: ${messageOf(error)}`);
  }
}

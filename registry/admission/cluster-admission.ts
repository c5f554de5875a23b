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
import { Expressions } from "./expressions.ts";
import { Namespaces } from "./namespaces.ts";
import { Policies } from "./policies.ts";
import { Quotas } from "./quotas.ts";
import { internalError } from "./review.ts";
import { WebhookCaller } from "./webhook-caller.ts";

/** kube-apiserver leaves admission to an aggregated server, so Chandler runs the same steps in the same order. */
export class ClusterAdmission implements Admission {
  readonly #namespaces: Namespaces;
  readonly #mutating: WebhookConfigurations;
  readonly #validating: WebhookConfigurations;
  readonly #caller: WebhookCaller;
  readonly #policies: Policies;
  readonly #quotas: Quotas;
  readonly #collections: { start(): void; stop(): void }[];

  constructor(client: ClusterClient, reviews: Reviews, logger: Logger, onError: (error: Error) => void) {
    const expressions = new Expressions(reviews);
    this.#namespaces = new Namespaces(client, onError);
    this.#mutating = new WebhookConfigurations(client, "mutating", onError);
    this.#validating = new WebhookConfigurations(client, "validating", onError);
    this.#caller = new WebhookCaller(client, reviews, this.#namespaces, expressions, logger);
    this.#policies = new Policies(client, this.#namespaces, expressions, logger, onError);
    this.#quotas = new Quotas(client, onError);
    this.#collections = [
      this.#mutating,
      this.#validating,
      ...this.#policies.collections,
      this.#quotas.collection,
    ];
  }

  async start(): Promise<void> {
    await this.#namespaces.informer.start();
    for (const collection of this.#collections) collection.start();
  }

  stop(): void {
    for (const collection of [this.#namespaces.informer, ...this.#collections]) collection.stop();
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

  /** The quota comes last, so that it counts only the creates that nothing else refuses. */
  async validate(write: Attributes): Promise<void> {
    const { namespace, name } = subjectOf(write);
    const isNamespacedCreate = namespace && !write.old;
    if (isNamespacedCreate) await this.#namespaces.checkOpen(write.kind, namespace, name);
    if (!write.options.caller) return;
    await this.#policies.validate(write);
    await this.#callValidatingWebhooks(write);
    if (isNamespacedCreate) await this.#quotas.charge(write);
  }

  /** Calls all webhooks at once, and throws the first refusal to arrive. */
  async #callValidatingWebhooks(write: Attributes): Promise<void> {
    const webhooks = await this.#validating.matching(write);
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
  if (!object)
    throw internalError(
      `admission webhook "${name}" returned a patch for a DELETE, which has no object to patch`,
    );
  try {
    const value = applyJsonPatch(cloneJson(object), patch);
    checkNesting(value);
    const target = { namespace: subjectOf(write).namespace, name: old?.metadata.name };
    const next = decodeObject(kind, target, { value, duplicates: [] }, {}, refuseBody);
    if (!parseOwners(next.metadata.managedFields ?? [], "sent"))
      next.metadata.managedFields = object.metadata.managedFields;
    return next;
  } catch (error) {
    throw internalError(
      `the patch of admission webhook "${name}" cannot be applied to the object: ${messageOf(error)}`,
    );
  }
}

import type { Logger } from "pino";
import { Counter, Histogram } from "prom-client";
import type { ClusterClient } from "../../cluster/client.ts";
import type { Reviews, User } from "../../cluster/reviews.ts";
import { WebhookClient } from "../../cluster/webhook-client.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { AdmissionError, forbidden } from "../generic/errors.ts";
import { selects } from "../generic/selectors/label-selector.ts";
import { type Attributes, operationOf, subjectOf } from "../generic/writes/admission.ts";
import type { Webhook, WebhookType } from "./configurations.ts";
import { MatchConditions } from "./match-conditions.ts";
import type { Namespaces } from "./namespaces.ts";
import { type AdmissionResponse, buildReview, denialError, internalError, parseResponse } from "./review.ts";

const durations = new Histogram({
  name: "apiserver_admission_webhook_admission_duration_seconds",
  help: "How long calls of an admission webhook took.",
  labelNames: ["name", "type", "operation", "rejected"],
  buckets: [0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 25],
});
const failedOpen = new Counter({
  name: "apiserver_admission_webhook_fail_open_count",
  help: "Failures of an admission webhook that its failure policy let pass.",
  labelNames: ["name", "type"],
});
const metricTypes = { mutating: "admit", validating: "validating" };

/** A WebhookCaller sends one write to one webhook whose rules name that write. */
export class WebhookCaller {
  readonly #client: WebhookClient;
  readonly #reviews: Reviews;
  readonly #namespaces: Namespaces;
  readonly #conditions: MatchConditions;
  readonly #logger: Logger;
  readonly #reportedUnsupported = new WeakSet<Webhook>();

  constructor(cluster: ClusterClient, reviews: Reviews, namespaces: Namespaces, logger: Logger) {
    this.#client = new WebhookClient(cluster);
    this.#reviews = reviews;
    this.#namespaces = namespaces;
    this.#conditions = new MatchConditions(reviews);
    this.#logger = logger;
  }

  /** Throws to refuse the write. Returns the patch, or undefined when the webhook does not select the write. */
  async call(webhook: Webhook, type: WebhookType, write: Attributes): Promise<unknown[] | undefined> {
    const { name, objectSelector, namespaceSelector, sideEffects } = webhook;
    const { object, old, options } = write;
    const { namespace } = subjectOf(write);
    if (![object, old].some((one) => one && selects(objectSelector, one.metadata.labels))) return undefined;
    if (namespace && !selects(namespaceSelector, await this.#namespaces.readLabels(namespace)))
      return undefined;
    const user = options.caller?.user ?? (await this.#reviews.ownUser());
    if (!(await this.#meetsConditions(webhook, type, write, user))) return undefined;
    if (options.dryRun && sideEffects !== "None" && sideEffects !== "NoneOnDryRun")
      throw new AdmissionError("BadRequest", `admission webhook "${name}" does not support dry run`);

    const observe = durations.startTimer({ name, type: metricTypes[type], operation: operationOf(write) });
    let isRejected = true;
    try {
      const { allowed, status, warnings, patch } = await this.#post(webhook, type, write, user);
      for (const warning of warnings) options.caller?.warn?.(warning);
      if (!allowed) throw denialError(name, status);
      isRejected = false;
      return patch;
    } finally {
      observe({ rejected: String(isRejected) });
    }
  }

  close(): void {
    this.#client.close();
  }

  async #post(
    webhook: Webhook,
    type: WebhookType,
    write: Attributes,
    user: User,
  ): Promise<AdmissionResponse> {
    const { name, clientConfig, timeoutSeconds, failurePolicy } = webhook;
    const leftMs = (write.options.caller?.deadline ?? Infinity) - performance.now();
    const timeoutMs = Math.min(timeoutSeconds * 1000, leftMs);
    const outOfTime = (): Error =>
      new AdmissionError("Timeout", `the write ran out of time, at the admission webhook "${name}"`);
    if (leftMs <= 0) throw outOfTime();
    const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
    try {
      const review = buildReview(webhook, write, user);
      return parseResponse(
        review,
        await this.#client.post(clientConfig, review, timeoutSeconds, signal),
        type,
      );
    } catch (error) {
      // A webhook that was not given its full time has not failed, so its policy does not let the write pass.
      if (signal.aborted && timeoutMs === leftMs) throw outOfTime();
      const why = signal.aborted ? `it did not answer within ${timeoutSeconds} s` : messageOf(error);
      if (failurePolicy !== "Ignore") throw internalError(`failed calling webhook "${name}": ${why}`);
      this.#failOpen(name, type, why);
      return { allowed: true, warnings: [], patch: [] };
    }
  }

  async #meetsConditions(
    webhook: Webhook,
    type: WebhookType,
    write: Attributes,
    user: User,
  ): Promise<boolean> {
    const { name, matchConditions, failurePolicy } = webhook;
    if (!matchConditions?.length) return true;
    const { isMatch, errors, unsupported } = await this.#conditions
      .evaluate(matchConditions, write, user)
      .catch((error: unknown) => ({ isMatch: true, errors: [messageOf(error)], unsupported: [] }));
    // An unsupported condition counts as met, so that it neither blocks every write nor skips the webhook.
    if (unsupported.length > 0 && !this.#reportedUnsupported.has(webhook)) {
      this.#reportedUnsupported.add(webhook);
      this.#logger.warn({ webhook: name, cause: unsupported.join("; ") }, "taking a match condition as met");
    }
    if (errors.length === 0) return isMatch;
    if (failurePolicy === "Ignore") {
      this.#failOpen(name, type, errors.join("; "));
      return false;
    }
    const why = `admission webhook "${name}": ${errors.join("; ")}`;
    const { message, status } = forbidden(write.kind, subjectOf(write).name, why);
    throw new AdmissionError("Forbidden", message, status.details);
  }

  #failOpen(name: string, type: WebhookType, cause: string): void {
    failedOpen.inc({ name, type: metricTypes[type] });
    this.#logger.warn({ webhook: name, cause }, "a webhook failed, and its policy lets the write pass");
  }
}

import type { Logger } from "pino";
import { Counter, Histogram } from "prom-client";
import type { ClusterClient } from "../../cluster/client.ts";
import type { Reviews, User } from "../../cluster/reviews.ts";
import { WebhookClient } from "../../cluster/webhook-client.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { AdmissionError } from "../generic/errors.ts";
import { type Attributes, operationOf } from "../generic/writes/admission.ts";
import type { Webhook, WebhookType } from "./configurations.ts";
import type { Expressions } from "./expressions.ts";
import { matchesSelectors } from "./matching.ts";
import type { Namespaces } from "./namespaces.ts";
import {
  type AdmissionResponse,
  buildReview,
  denialError,
  forbiddenWrite,
  internalError,
  parseResponse,
} from "./review.ts";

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
  readonly #expressions: Expressions;
  readonly #logger: Logger;
  readonly #reportedUnsupported = new WeakSet<Webhook>();

  constructor(
    cluster: ClusterClient,
    reviews: Reviews,
    namespaces: Namespaces,
    expressions: Expressions,
    logger: Logger,
  ) {
    this.#client = new WebhookClient(cluster);
    this.#reviews = reviews;
    this.#namespaces = namespaces;
    this.#expressions = expressions;
    this.#logger = logger;
  }

  /** Throws to refuse the write. Returns the patch, or undefined when the webhook does not select the write. */
  async call(webhook: Webhook, type: WebhookType, write: Attributes): Promise<unknown[] | undefined> {
    const { name, sideEffects } = webhook;
    const { options } = write;
    if (!(await matchesSelectors(webhook, write, this.#namespaces))) return undefined;
    if (!(await this.#meetsConditions(webhook, type, write))) return undefined;
    const user = options.caller?.user ?? (await this.#reviews.ownUser());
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
      new AdmissionError(
        "Timeout",
        `the request timed out while waiting for the admission webhook "${name}"`,
      );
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

  async #meetsConditions(webhook: Webhook, type: WebhookType, write: Attributes): Promise<boolean> {
    const { name, matchConditions, failurePolicy } = webhook;
    if (!matchConditions?.length) return true;
    const { isMatch, failures } = await this.#expressions.evaluate({ matchConditions }, write);
    const [failure] = failures;
    if (!failure) return isMatch;
    // An unsupported condition counts as met, so that it neither blocks every write nor skips the webhook.
    if (failure.error === "unsupported") {
      if (!this.#reportedUnsupported.has(webhook))
        this.#logger.warn(
          { webhook: name, cause: failure.message },
          "cannot compile a match condition, so it counts as met and the webhook is called",
        );
      this.#reportedUnsupported.add(webhook);
      return true;
    }
    if (failurePolicy !== "Ignore")
      throw forbiddenWrite(write, `admission webhook "${name}": ${failure.message}`);
    this.#failOpen(name, type, failure.message);
    return false;
  }

  #failOpen(name: string, type: WebhookType, cause: string): void {
    failedOpen.inc({ name, type: metricTypes[type] });
    this.#logger.warn({ webhook: name, cause }, "a webhook failed, and its policy lets the write pass");
  }
}

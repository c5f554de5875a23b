import { setTimeout as delay } from "node:timers/promises";
import type { ClusterClient, ClusterObject } from "../../cluster/client.ts";
import { Informer } from "../../cluster/informer.ts";
import type { WebhookTarget } from "../../cluster/webhook-client.ts";
import { unavailable } from "../generic/errors.ts";
import { apiVersionName, type StoredKind } from "../generic/kind.ts";
import type { LabelSelector } from "../generic/selectors/label-selector.ts";
import { type Attributes, type Operation, operationOf } from "../generic/writes/admission.ts";

interface Rule {
  operations?: string[];
  apiGroups?: string[];
  apiVersions?: string[];
  resources?: string[];
  scope?: string;
}

/** The cluster has filled in the defaults of a Webhook. */
export interface Webhook {
  name: string;
  clientConfig: WebhookTarget;
  rules?: Rule[];
  namespaceSelector: LabelSelector;
  objectSelector: LabelSelector;
  matchConditions?: { name: string; expression: string }[];
  failurePolicy: "Fail" | "Ignore";
  sideEffects: string;
  timeoutSeconds: number;
  admissionReviewVersions: string[];
  reinvocationPolicy?: "Never" | "IfNeeded";
}

export type WebhookType = "mutating" | "validating";

interface Configuration extends ClusterObject {
  webhooks?: Webhook[];
}

const firstListWaitMs = 5000;

/** WebhookConfigurations keeps a current copy of the cluster's webhooks of one type. */
export class WebhookConfigurations {
  readonly informer: Informer<Configuration>;
  readonly #type: WebhookType;
  readonly #listed: Promise<void>;
  /** This cache makes a write that no rule names cost one look-up. It is absent until the first list. */
  #matches: Map<string, Webhook[]> | undefined;
  #failure = "the cluster has not answered";

  constructor(client: ClusterClient, type: WebhookType, onError: (error: Error) => void) {
    let onListed = (): void => {};
    this.#type = type;
    this.#listed = new Promise((resolve) => {
      onListed = resolve;
    });
    this.informer = new Informer(client, {
      path: `/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations`,
      onChange: () => {
        this.#matches = new Map();
        onListed();
      },
      onError: (error) => {
        this.#failure = error.message;
        onError(error);
      },
    });
  }

  /** Returns the webhooks whose rules name the write, in the order in which they are called. */
  async matching(write: Attributes): Promise<Webhook[]> {
    if (!this.#matches) await Promise.race([this.#listed, delay(firstListWaitMs, undefined, { ref: false })]);
    if (!this.#matches)
      throw unavailable(`cannot admit a write until the ${this.#type} webhooks are known: ${this.#failure}`);
    const { kind } = write;
    const [operation, subresource] = [operationOf(write), write.options.writer?.subresource ?? ""];
    const key = `${operation} ${kind.group} ${kind.plural} ${subresource}`;
    let webhooks = this.#matches.get(key);
    if (!webhooks) {
      webhooks = [...this.informer.objects]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .flatMap(([, configuration]) => configuration.webhooks ?? [])
        .filter(({ rules }) => rules?.some((rule) => matchesRule(rule, operation, kind, subresource)));
      this.#matches.set(key, webhooks);
    }
    return webhooks;
  }
}

function matchesRule(rule: Rule, operation: Operation, kind: StoredKind, subresource: string): boolean {
  const has = (names: string[] | undefined, name: string): boolean =>
    names?.some((other) => other === "*" || other === name) ?? false;
  return (
    has(rule.operations, operation) &&
    has(rule.apiGroups, kind.group) &&
    has(rule.apiVersions, apiVersionName) &&
    has([rule.scope ?? "*"], kind.namespaced ? "Namespaced" : "Cluster") &&
    (rule.resources ?? []).some((pattern) => {
      const [resource = "", part = ""] = pattern.split("/");
      return has([resource], kind.plural) && has([part], subresource);
    })
  );
}

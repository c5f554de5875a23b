import type { ClusterClient, ClusterObject } from "../../cluster/client.ts";
import type { WebhookTarget } from "../../cluster/webhook-client.ts";
import type { Attributes } from "../generic/writes/admission.ts";
import { admissionPath, ClusterCollection } from "./cluster-collection.ts";
import { matchesRule, type Rule, ruleKey, type Selectors } from "./matching.ts";
import type { NamedExpression } from "./policy.ts";

/** The cluster has filled in the defaults of a Webhook. */
export interface Webhook extends Selectors {
  name: string;
  clientConfig: WebhookTarget;
  rules?: Rule[];
  matchConditions?: NamedExpression[];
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

/** WebhookConfigurations keeps a current copy of the cluster's webhooks of one type. */
export class WebhookConfigurations extends ClusterCollection<Configuration, Webhook[]> {
  constructor(client: ClusterClient, type: WebhookType, onError: (error: Error) => void) {
    super(client, `${admissionPath}/${type}webhookconfigurations`, onError);
  }

  /** Returns the webhooks whose rules name the write, in the order in which they are called. */
  matching(write: Attributes): Promise<Webhook[]> {
    return this.select(ruleKey(write), (configurations) =>
      configurations
        .flatMap(({ webhooks = [] }) => webhooks)
        .filter(({ rules }) => rules?.some((rule) => matchesRule(rule, write))),
    );
  }
}

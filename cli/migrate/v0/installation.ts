import { inParallel } from "../../../lib/async/in-parallel.ts";
import type { ClusterExtension } from "../../../registry/extension/cluster-extension.ts";
import type { CertificateProvider } from "../../../registry/extension/render/target.ts";
import { describe, type Manifest } from "../../../registry/objectdeployment/manifest.ts";
import { isHeld } from "../../../registry/objectdeployment/ownership.ts";
import type { Connection } from "../../connection.ts";
import type { Peers } from "../../convert/draft.ts";
import { catalogNameLabel, olmV0Group } from "../../convert/olm-v0.ts";
import { listOf } from "../../requests.ts";
import { tell } from "../../terminal/style.ts";
import type { Dependent, OlmObject, Search } from "../dependents.ts";
import { disown, isRetired, remove, retire } from "../disown.ts";
import { convertForImport } from "../importer.ts";
import type { Findings, Installation, PlannedObject } from "../olm.ts";
import { checkObject, isRbac, nameWebhookConfigurations, prepareObjects, webhookOf } from "./adoption.ts";
import { marks, nameOf, type Operator, placeOf, selectDependents } from "./operators.ts";
import { removeReplacedRbac } from "./rbac.ts";
import { checkCondition, checkOperator, checkProviders, checkTargets } from "./refusals.ts";

/** This label names the extension whose operator an object served under OLM, though no bundle holds it. */
const keptLabel = "chandler.dev/kept-for";

export interface OperatorContext {
  connection: Connection;
  peers: Peers;
  operators: Operator[];
  conditions: OlmObject[];
  /** The first call reads OLM's objects and the cluster's RBAC as adoption left them. Later ones share that. */
  readAdopted(): Promise<[Search, Manifest[]]>;
}

/** This installation is a Subscription of OLM v0 with its CSV, or either alone. */
export class InstalledOperator implements Installation {
  readonly name: string;
  readonly title: string;
  readonly summary: string;
  readonly dependents: Dependent[];
  readonly isMigrated: boolean;
  readonly hasProviders = true;
  readonly certificates: CertificateProvider | undefined;
  readonly #context: OperatorContext;
  readonly #operator: Operator;
  readonly #csv: OlmObject | undefined;
  /** The record is the CSV or, before there is one, the Subscription. */
  readonly #record: OlmObject;

  constructor(context: OperatorContext, operator: Operator, dependents: Dependent[]) {
    this.#context = context;
    this.#operator = operator;
    this.#csv = operator.csvs[0];
    this.#record = this.#csv ?? (operator.subscriptions[0] as OlmObject);
    this.name = operator.packageName;
    this.summary = placeOf(this.#record);
    this.title = `${this.#record.object.kind} ${this.summary}`;
    this.dependents = dependents;
    this.isMigrated = isRetired(this.#record);
    const webhooks = this.#csv?.object.spec.webhookdefinitions as object[] | undefined;
    this.certificates = webhooks?.length ? "chandler" : undefined;
  }

  async convert(others: Installation[]): ReturnType<Installation["convert"]> {
    const csv = this.#csv;
    checkOperator(this.#operator);
    const subscription = this.#operator.subscriptions[0] ?? this.#impliedSubscription();
    const manifest = convertForImport<ClusterExtension>({ ...subscription, peers: this.#context.peers });
    const { spec } = manifest;
    if (!csv) {
      // Chandler asks for no approval of a first install, and nobody has given this one.
      if (spec.upgrade?.approval === "Manual") spec.suspend = true;
      return { manifest };
    }
    checkTargets(csv, spec);
    checkProviders(csv, this.#context.operators, others);
    const condition = this.#context.conditions.find((one) => placeOf(one) === placeOf(csv));
    for (const warning of checkCondition(condition)) tell(`${this.name}: ${warning}`, "warning");
    const webhookConfigurations = nameWebhookConfigurations(this.dependents);
    if (webhookConfigurations.length > 0) spec.install = { ...spec.install, webhookConfigurations };
    return { manifest, bundle: { name: nameOf(csv), version: String(csv.object.spec.version) } };
  }

  /** A CSV outlives its Subscription, and may then come from any catalog. */
  #impliedSubscription(): Pick<OlmObject, "object"> {
    const metadata = { name: this.name, namespace: this.#record.object.metadata.namespace };
    const apiVersion = `${olmV0Group}/v1alpha1`;
    const object = { apiVersion, kind: "Subscription", metadata, spec: { name: this.name } };
    return { object };
  }

  /** A Subscription with no channel follows the default one, while an extension would follow all. */
  async complete({ spec }: ClusterExtension): Promise<void> {
    const { catalog } = spec.source;
    const name = catalog.selector?.matchLabels?.[catalogNameLabel];
    if (catalog.channels || !name) return;
    const { connection } = this.#context;
    const base = await connection.groupPath("catalog");
    const view = async <T>(plural: string): Promise<T[]> =>
      (
        await listOf<{ spec: T }>(connection, `${base}/${plural}`, {
          "spec.catalog": name,
          "spec.package": this.name,
        })
      ).map((one) => one.spec);
    const channel = (await view<{ defaultChannel?: string }>("catalogpackages"))[0]?.defaultChannel;
    const bundles = await view<{ bundle: string; channels: string[] }>("catalogbundles");
    const installed = bundles.find(({ bundle }) => this.#csv && bundle === nameOf(this.#csv));
    if (channel && (installed?.channels.includes(channel) ?? true)) catalog.channels = [channel];
  }

  checkObject(object: PlannedObject, findings: Findings): Promise<void> {
    return checkObject(this.#context.connection.client, this.name, object, findings);
  }

  prepare(objects: PlannedObject[]): Promise<void> {
    return prepareObjects(this.#context.connection.client, this.name, objects);
  }

  async release(): Promise<void> {
    const { client } = this.#context.connection;
    const [search, rbac] = await this.#context.readAdopted();
    const dependents = selectDependents(this.#operator, search.dependents);
    const unused = dependents.filter((one) => !isHeld(one));
    // Deletions come first, because the next run finds an object only while OLM's marks are on it.
    await inParallel(unused.filter(webhookOf), ({ path }) => remove(client, path));
    await removeReplacedRbac(client, this.name, unused, rbac);
    for (const one of unused.filter((other) => !isRbac(other) && !webhookOf(other)))
      tell(`${this.name}: ${describe(one)} is no part of the bundle; it stays, with no owner`, "warning");
    await disown(client, marks, unused, { [keptLabel]: this.name });
    await disown(client, marks, dependents.filter(isHeld));
  }

  async retire(): Promise<void> {
    const { csvs, subscriptions } = this.#operator;
    for (const one of [...csvs, ...subscriptions]) await retire(this.#context.connection.client, one);
  }
}

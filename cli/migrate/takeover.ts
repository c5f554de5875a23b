// A takeover moves one extension from OLM to Chandler.
import { metadataOnly } from "../../cluster/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { groupNameOf } from "../../registry/extension/labels.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import { describe, isNamespace } from "../../registry/objectdeployment/manifest.ts";
import { revisionIn } from "../../registry/objectdeployment/ownership.ts";
import { askPlan } from "../extension/ask-plan.ts";
import { checkAdoption, type Findings } from "./adoption-checks.ts";
import type { Dependent } from "./dependents.ts";
import { convertForImport, type Importer } from "./importer.ts";
import { type Installation, type InstalledBundle, readInstalledBundle } from "./olm-state.ts";

/** An extension has this annotation while its collisionProtection is None for the sake of adoption. */
const adoptingAnnotation = "chandler.dev/adopting";
const formerVersionAnnotation = "chandler.dev/version-before-migration";

export class Takeover {
  readonly name: string;
  readonly from: Installation;
  /** The bundle is absent when OLM never began to install the extension. */
  readonly bundle: InstalledBundle | undefined;
  readonly #importer: Importer;
  readonly #base: string;
  readonly #path: string;
  readonly #manifest: ClusterExtension;
  /** An earlier run or a user may have created Chandler's extension already. */
  #existing: ClusterExtension | undefined;

  /** Throws when the extension is in no state to be taken over. */
  static async prepare(importer: Importer, base: string, from: Installation): Promise<Takeover> {
    const { client } = importer.connection;
    if (from.object.metadata.deletionTimestamp)
      throw new Error("it is being deleted; let OLM finish that first");
    const takeover = new Takeover(importer, base, from, await readInstalledBundle(client, from));
    takeover.#existing = await client.find(takeover.#path);
    takeover.#checkExisting();
    return takeover;
  }

  private constructor(importer: Importer, base: string, from: Installation, bundle?: InstalledBundle) {
    this.name = from.name;
    this.from = from;
    this.bundle = bundle;
    this.#importer = importer;
    this.#base = base;
    this.#path = `${base}/clusterextensions/${from.name}`;
    this.#manifest = convertForImport<ClusterExtension>(from);
    const { metadata, spec } = this.#manifest;
    if (!bundle) return;
    metadata.annotations = {
      ...metadata.annotations,
      [adoptingAnnotation]: "true",
      [formerVersionAnnotation]: spec.source.catalog.version ?? "",
    };
    // Chandler adopts no namespace, so one that OLM created is named like any other.
    spec.namespace ??= from.dependents.find(isNamespace)?.name;
    spec.source.catalog.version = bundle.version;
    spec.install = { ...spec.install, collisionProtection: "None" };
  }

  #checkExisting(): void {
    if (!this.#existing) return;
    const { metadata, spec, status } = this.#existing;
    const isUnderWay = metadata.annotations?.[adoptingAnnotation]
      ? spec.source.catalog.version === this.bundle?.version
      : status?.install || !this.bundle;
    // A namespace that OLM created is unknown here once an earlier run has released it.
    const isSame =
      spec.namespace === (this.#manifest.spec.namespace ?? spec.namespace) &&
      spec.source.catalog.packageName === this.#manifest.spec.source.catalog.packageName;
    if (!isUnderWay || !isSame || metadata.deletionTimestamp)
      throw new Error(
        `Chandler has another ClusterExtension of this name; remove it with "kubectl delete clusterextensions.extension.chandler.dev ${metadata.name} --cascade=orphan"`,
      );
  }

  /** The check changes nothing. */
  async check(): Promise<Findings> {
    if (!this.bundle || this.#existing) return { problems: [], warnings: [] };
    const { connection } = this.#importer;
    const { status } = await askPlan(connection, this.#base, this.name, this.#manifest.spec);
    return checkAdoption(connection.client, this.from, this.bundle, status);
  }

  async begin(): Promise<void> {
    if (!this.#existing) await this.#importer.create(`${this.#base}/clusterextensions`, this.#manifest);
  }

  /** Waits for the rollout, and makes sure that it replaced nothing. Returns the objects that the bundle lacks. */
  async verify(): Promise<Dependent[]> {
    if (!this.bundle) return [];
    await this.#untilReady();
    const { client } = this.#importer.connection;
    const unused = await inParallel(this.from.dependents, async (dependent) => {
      const live = await client.find<KubeObject>(dependent.path, metadataOnly.object);
      if (!live || live.metadata.uid !== dependent.metadata.uid)
        throw new Error(
          `${describe(dependent)} was deleted during the migration; find out by what, and run this again`,
        );
      return revisionIn(groupNameOf(this.name), live) > 0 ? [] : [dependent];
    });
    return unused.flat();
  }

  /** Restores collision protection, so that later upgrades do not take whatever is in their way. */
  async protect(): Promise<void> {
    const { client } = this.#importer.connection;
    const { metadata, spec } = await client.request<ClusterExtension>("GET", this.#path);
    if (!metadata.annotations?.[adoptingAnnotation]) return;
    const hasOthers = Object.keys(spec.install ?? {}).some((key) => key !== "collisionProtection");
    await client.request("PATCH", `${this.#path}?fieldManager=chandler-migrate`, {
      contentType: "application/merge-patch+json",
      body: {
        metadata: { annotations: { [adoptingAnnotation]: null } },
        spec: { install: hasOthers ? { collisionProtection: null } : null },
      },
    });
    await this.#untilReady();
  }

  #untilReady(): Promise<void> {
    return this.#importer.waitForCondition(this.#path, `the extension ${this.name}`, "Ready");
  }
}

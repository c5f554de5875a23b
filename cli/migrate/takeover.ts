// A takeover moves one extension from OLM to Chandler.
import { metadataOnly } from "../../cluster/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { groupNameOf } from "../../registry/extension/labels.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import { describe } from "../../registry/objectdeployment/manifest.ts";
import { revisionIn } from "../../registry/objectdeployment/ownership.ts";
import { askPlan } from "../extension/ask-plan.ts";
import { checkAdoption } from "./adoption-checks.ts";
import type { Dependent } from "./dependents.ts";
import { patch } from "./disown.ts";
import type { Importer } from "./importer.ts";
import type { Findings, Installation, InstalledBundle, PlannedObject } from "./olm.ts";

/** An extension has this annotation while its collisionProtection is None for the sake of adoption. */
const adoptingAnnotation = "chandler.dev/adopting";
const formerVersionAnnotation = "chandler.dev/version-before-migration";

export class Takeover {
  readonly name: string;
  readonly from: Installation;
  /** The bundle is absent when OLM never began to install the extension. */
  readonly bundle: InstalledBundle | undefined;
  /** The check finds these objects in the extension's plan. */
  objects: PlannedObject[] = [];
  readonly #importer: Importer;
  readonly #base: string;
  readonly #path: string;
  readonly #manifest: ClusterExtension;
  /** These settings wait for the end, or Chandler would install a dependency that is about to be adopted. */
  readonly #dependencies: ClusterExtension["spec"]["dependencies"];
  /** An earlier run or a user may have created Chandler's extension already. */
  #existing: ClusterExtension | undefined;

  /** Throws when the extension is in no state to be taken over. */
  static async prepare(
    importer: Importer,
    base: string,
    from: Installation,
    all: Installation[],
  ): Promise<Takeover> {
    const { client } = importer.connection;
    const takeover = new Takeover(importer, base, from, await from.convert(all));
    takeover.#existing = await client.find(takeover.#path);
    takeover.#checkExisting();
    return takeover;
  }

  private constructor(
    importer: Importer,
    base: string,
    from: Installation,
    { manifest, bundle }: Awaited<ReturnType<Installation["convert"]>>,
  ) {
    this.name = from.name;
    this.from = from;
    this.bundle = bundle;
    this.#importer = importer;
    this.#base = base;
    this.#path = `${base}/clusterextensions/${from.name}`;
    this.#manifest = manifest;
    const { metadata, spec } = manifest;
    if (!bundle) return;
    metadata.annotations = {
      ...metadata.annotations,
      [adoptingAnnotation]: "true",
      [formerVersionAnnotation]: spec.source.catalog.version ?? "",
    };
    this.#dependencies = spec.dependencies;
    delete spec.dependencies;
    spec.source.catalog.version = bundle.version;
    spec.install = { ...spec.install, collisionProtection: "None" };
  }

  get isSuspended(): boolean {
    return !!this.#manifest.spec.suspend;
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
    if (!this.#existing) await this.from.complete?.(this.#manifest);
    if (!this.bundle || this.#existing) return { problems: [], warnings: [] };
    const { connection } = this.#importer;
    const { status } = await askPlan(connection, this.#base, this.name, this.#manifest.spec);
    // Chandler has yet to adopt the providers, and the extension will wait for that.
    if (this.from.hasProviders)
      status.blockers = status.blockers?.filter(({ reason }) => reason !== "DependenciesUnmet");
    for (const blocker of status.blockers ?? [])
      blocker.message = blocker.message.replace("chandler plan --rbac", "chandler migrate olm-v0 --rbac");
    const { objects, ...findings } = await checkAdoption(connection.client, this.from, this.bundle, status);
    this.objects = objects;
    return findings;
  }

  /** Returns the roles and bindings that the extension's service account needs, if it has one. */
  async planInstallerRbac(): Promise<object[]> {
    const { spec } = this.#manifest;
    if (!spec.install?.impersonate) return [];
    await this.from.complete?.(this.#manifest);
    const { status } = await askPlan(this.#importer.connection, this.#base, this.name, spec);
    if (!status.installerRBAC)
      throw new Error(status.blockers?.map(({ message }) => message).join(". Also, "));
    return status.installerRBAC;
  }

  async begin(): Promise<void> {
    if (this.#existing) return;
    await this.from.prepare?.(this.objects);
    await this.#importer.create(`${this.#base}/clusterextensions`, this.#manifest);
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
    await patch(client, this.#path, {
      metadata: { annotations: { [adoptingAnnotation]: null } },
      spec: { install: hasOthers ? { collisionProtection: null } : null, dependencies: this.#dependencies },
    });
    await this.#untilReady();
  }

  #untilReady(): Promise<void> {
    return this.#importer.waitForCondition(this.#path, `the extension ${this.name}`, "Ready");
  }
}

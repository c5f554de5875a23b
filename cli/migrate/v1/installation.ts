import type { ClusterClient } from "../../../cluster/client.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { pluralize } from "../../../lib/text/plural.ts";
import type { ClusterExtension } from "../../../registry/extension/cluster-extension.ts";
import { extensionOf } from "../../../registry/extension/labels.ts";
import type { CertificateProvider } from "../../../registry/extension/render/target.ts";
import { describe, isNamespace } from "../../../registry/objectdeployment/manifest.ts";
import { tell } from "../../terminal/style.ts";
import { describePlanned, detectProvider, previewTemplate } from "../adoption-checks.ts";
import type { Dependent } from "../dependents.ts";
import { disown, isRetired, retire } from "../disown.ts";
import { convertForImport } from "../importer.ts";
import type { Findings, Installation, PlannedObject } from "../olm.ts";
import { marks, type OwnerTree, readInstalledBundle } from "./state.ts";

/** This installation is a ClusterExtension of OLM v1, or an object deployment that a user wrote for it. */
export class InstalledExtension implements Installation {
  readonly name: string;
  readonly title: string;
  readonly summary: string;
  readonly dependents: Dependent[];
  readonly isMigrated: boolean;
  readonly certificates: CertificateProvider | undefined;
  readonly #client: ClusterClient;
  readonly #tree: OwnerTree;

  constructor(client: ClusterClient, tree: OwnerTree) {
    this.name = tree.name;
    this.title = `${tree.object.kind} ${tree.name}`;
    this.summary = pluralize(tree.dependents.length, "object");
    this.dependents = tree.dependents;
    this.isMigrated = isRetired(tree);
    this.certificates = detectProvider(tree.dependents);
    this.#client = client;
    this.#tree = tree;
  }

  async convert(): ReturnType<Installation["convert"]> {
    if (this.#tree.object.metadata.deletionTimestamp)
      throw new Error("it is being deleted; let OLM finish that first");
    const bundle = await readInstalledBundle(this.#client, this.#tree);
    const manifest = convertForImport<ClusterExtension>(this.#tree);
    // Chandler adopts no namespace, so one that OLM created is named like any other.
    if (bundle) manifest.spec.namespace ??= this.dependents.find(isNamespace)?.name;
    return { manifest, bundle };
  }

  async checkObject(object: PlannedObject, { problems, warnings }: Findings): Promise<void> {
    const [{ live }, title] = [object, describePlanned(object)];
    const isOwned = this.dependents.some(({ metadata }) => metadata.uid === live?.metadata.uid);
    if (!live) warnings.push(`${title} does not exist, and will be created`);
    else if (!isOwned && extensionOf(live) !== this.name)
      problems.push(`${title} is not OLM's for this extension, and would be overwritten`);
    else if (!jsonEqual(...(await previewTemplate(this.#client, object))))
      warnings.push(`the pod template of ${title} differs from the bundle's, so its pods will be replaced`);
  }

  async release(unused: Dependent[]): Promise<void> {
    for (const one of unused)
      tell(`${this.name}: ${describe(one)} is no part of the bundle; it stays, with no owner`, "warning");
    await disown(this.#client, marks, this.dependents);
  }

  async retire(): Promise<void> {
    for (const one of [...this.#tree.parts, this.#tree]) await retire(this.#client, one);
  }
}

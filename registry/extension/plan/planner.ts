// Works out what installing a bundle takes. Plans and the controller both ask here, so they cannot disagree.

import type { HostCluster } from "../../../cluster/client.ts";
import { ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import type { CatalogContent } from "../../catalog/catalog-content.ts";
import { type ClusterCatalog, clusterCatalogs } from "../../catalog/cluster-catalog.ts";
import type { Reader } from "../../generic/reads/snapshot.ts";
import type { Manifest } from "../../objectdeployment/manifest.ts";
import type { Packed } from "../bundle-worker.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import { Bundles } from "../bundles.ts";
import { dependenciesOf, type InstalledBundle } from "../checks/dependencies.ts";
import {
  blockerOf,
  missingNamespaces,
  oversizedRelease,
  unsafeDefinitions,
  unusableObjects,
} from "../checks/preflight.ts";
import { clusterExtensions, usesHelm } from "../cluster-extension.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import { HelmReleases } from "../history/helm-releases.ts";
import { type History, readHistory } from "../history/history.ts";
import { annotationsOf, type BundleRecord, bundleAnnotationKeys, ownerLabels } from "../labels.ts";
import { objectsIn, phasesOf, type RenderedPhase } from "../render/phases.ts";
import type { CertificateProvider } from "../render/target.ts";
import { findListed, loadPackage, type PackageInCatalogs, recordOf } from "../resolution/packages.ts";
import type { Installed } from "../resolution/resolve.ts";
import { losesConverter, newerDefinitions, withoutConverter } from "./newer-definitions.ts";
import type { CrdFinding, Dependency, PlanStatus } from "./plan-fields.ts";

export interface PlannerOptions {
  /** Absent when standalone. It is only read. */
  cluster?: HostCluster;
  catalogs: CatalogContent;
  bundles: Bundles;
  bundleWorker: BundleWorker;
  helmReleases: HelmReleases;
  certificates: CertificateProvider;
}

/** An extension, and all that is known of it before a bundle is chosen. */
export interface ObservedState {
  name: string;
  spec: ExtensionSpec;
  reader: Reader;
  offers: PackageInCatalogs;
  history: History;
}

export interface Step {
  bundle: BundleRecord;
  isRollback?: boolean;
  /** Pull again, in case a tag has moved. */
  isRefresh?: boolean;
}

export interface RenderedBundle {
  /** With the digest of `content`. */
  bundle: BundleRecord;
  content: Packed;
  phases: RenderedPhase[];
  relatedImages: string[];
  warnings: string[];
}

const maxUnknownFields = 10;

export class Planner {
  readonly #options: PlannerOptions;

  constructor(options: PlannerOptions) {
    this.#options = options;
  }

  get hasCluster(): boolean {
    return !!this.#options.cluster;
  }

  /** Lists the changed objects and permissions between two revisions. */
  compare(before: Manifest[], after: Manifest[]): Promise<Pick<PlanStatus, "changes" | "permissions">> {
    return this.#options.bundleWorker.run("compare", { before, after });
  }

  async observe(reader: Reader, name: string, spec: ExtensionSpec): Promise<ObservedState> {
    const [offers, history] = await Promise.all([
      loadPackage(this.#options.catalogs, reader.list(clusterCatalogs), spec.source.catalog),
      readHistory({ name, spec, reader, host: this.#options.cluster }, this.#options.helmReleases),
    ]);
    const observed = { name, spec, reader, offers, history };
    // Someone deleted its revisions. It still must not jump to the newest bundle.
    const remembered = reader.get(clusterExtensions, "", name)?.status?.install?.bundle;
    if (remembered && !history.installed)
      observed.history = {
        ...history,
        installed: recordFor(observed, remembered),
        mustAdopt: !history.current,
      };
    return observed;
  }

  /** An unmet dependency stops a change of bundle, but neither a rollback nor a change of configuration. */
  async dependencies(
    { name, reader, history }: ObservedState,
    { bundle, isRollback }: Step,
  ): Promise<{ dependencies: Dependency[]; blockers: Problem[] }> {
    const neighbours = reader
      .list(clusterExtensions)
      .flatMap(({ metadata, spec, status }): InstalledBundle[] => {
        const { packageName } = spec.source.catalog;
        const installed = status?.install?.bundle;
        if (!installed || metadata.name === name || metadata.deletionTimestamp) return [];
        const document = async (): ReturnType<InstalledBundle["document"]> => {
          const offers = await loadPackage(
            this.#options.catalogs,
            reader.list(clusterCatalogs),
            spec.source.catalog,
          );
          const catalog = findListed(offers, installed)?.offer.catalog;
          return this.#options.bundles.document(
            { packageName, name: installed.name },
            catalogOf(reader, { catalog }),
          );
        };
        return [{ packageName, version: installed.version, document }];
      });
    const dependencies = await dependenciesOf(
      await this.#options.bundles.document(bundle, catalogOf(reader, bundle)),
      {
        neighbours,
        mapper: this.#options.cluster && new ResourceMapper(this.#options.cluster.client),
      },
    );
    const unmet =
      isRollback || bundle.name === history.installed?.name ? [] : dependencies.filter(({ met }) => !met);
    const problems = unmet.map(
      ({ requirement, message }) => `${bundle.name} needs ${requirement}: ${message}`,
    );
    return { dependencies, blockers: blockerOf("DependenciesUnmet", problems) };
  }

  /** Fails with BundleUnavailable, InvalidBundle or InvalidConfiguration. */
  async render(observed: ObservedState, step: Step): Promise<RenderedBundle> {
    try {
      return await this.#render(observed, step);
    } catch (error) {
      const { reason, message } = error as ReasonError;
      if (reason !== "InvalidBundle") throw error;
      throw new ReasonError(
        reason,
        `${step.bundle.name} cannot be installed: ${message}. Ask for another version`,
      );
    }
  }

  async #render(observed: ObservedState, step: Step): Promise<RenderedBundle> {
    const { name, spec, reader, history } = observed;
    const known = rolledOutAs(history, step.bundle).find(({ image }) => image === step.bundle.image);
    // A catalog may have changed what it embeds. A revision's own record stands for what was approved.
    const isRefresh = step.isRefresh || !(step.bundle.image || step.bundle.contentDigest);
    const located = { ...step.bundle, contentDigest: known?.contentDigest };
    const content = await this.#options.bundles.load(located, catalogOf(reader, located), isRefresh);
    const bundle = { ...located, contentDigest: content.digest };
    const { manifests, relatedImages, unknownFields } = await this.#options.bundleWorker.run("render", {
      bytes: content.bytes,
      options: {
        namespace: history.namespace,
        ownsNamespace: !spec.namespace,
        config: spec.config?.inline,
        certificates: this.#options.certificates,
      },
    });
    const found = await this.#newerDefinitions(observed, step);
    const unconverted = found.filter((crd) => losesConverter(crd, manifests));
    const newer = found.map((crd) => (unconverted.includes(crd) ? withoutConverter(crd) : crd));
    const more = unknownFields.length - maxUnknownFields;
    return {
      bundle,
      content,
      phases: phasesOf([...manifests.map((manifest) => marked(manifest, name, bundle)), ...newer]),
      relatedImages,
      warnings: [
        ...newer.map(({ metadata }) => `the CRD ${metadata.name} stays as a newer bundle left it`),
        ...unconverted.map(
          ({ metadata }) =>
            `the CRD ${metadata.name} loses its conversion webhook, which ${bundle.name} does not serve`,
        ),
        ...unknownFields
          .slice(0, maxUnknownFields)
          .map((field) => `${field} is unknown to Kubernetes, and is left out`),
        ...(more > 0 ? [`${more} more unknown fields are left out`] : []),
      ],
    };
  }

  async #newerDefinitions(
    { name, history }: ObservedState,
    { bundle, isRollback }: Step,
  ): Promise<Manifest[]> {
    // A self-certified downgrade asks for the older CRDs, and is checked like any change.
    const isDowngrade =
      !isRollback && !!history.installed && compareBundleVersions(bundle, history.installed) < 0;
    return this.#options.cluster && !isDowngrade
      ? newerDefinitions(this.#options.cluster.client, name, bundle, !!history.mustAdopt)
      : [];
  }

  /** Without a cluster, only the size of a Helm release is checked. */
  async preflight(
    { name, spec, history }: ObservedState,
    { bundle, phases }: RenderedBundle,
  ): Promise<{ crdFindings: CrdFinding[]; blockers: Problem[] }> {
    const [thread, manifests] = [this.#options.bundleWorker, objectsIn(phases)];
    const size = usesHelm(spec) && !history.deployment ? await oversizedRelease(thread, manifests) : [];
    if (!this.#options.cluster) return { crdFindings: [], blockers: size };
    const { client } = this.#options.cluster;
    const earlierDigest = rolledOutAs(history, bundle)[0]?.contentDigest ?? bundle.contentDigest;
    const preflight = {
      client,
      mapper: new ResourceMapper(client),
      name,
      spec,
      manifests,
      rebuilt: earlierDigest === bundle.contentDigest ? undefined : bundle.name,
      thread,
    };
    const [namespaces, objects, { findings, blockers }] = await Promise.all([
      missingNamespaces(preflight),
      unusableObjects(preflight),
      unsafeDefinitions(preflight),
    ]);
    return { crdFindings: findings, blockers: [...size, ...namespaces, ...objects, ...blockers] };
  }
}

/** All that is known of a bundle that is given by name and version. */
export function recordFor({ spec, offers, history }: ObservedState, given: Installed): BundleRecord {
  const listed = findListed(offers, given);
  const known = [history.current?.bundle, ...history.kept, listed && recordOf(listed)].find(
    (other) => other?.name === given.name && other.version === given.version,
  );
  return known ?? { packageName: spec.source.catalog.packageName, ...given };
}

/** What the revisions record of a bundle of this name, newest first. */
function rolledOutAs({ current, kept }: History, { name }: BundleRecord): BundleRecord[] {
  return [...kept, ...(current ? [current.bundle] : [])].filter((other) => other.name === name).reverse();
}

function catalogOf(reader: Reader, { catalog }: Pick<BundleRecord, "catalog">): ClusterCatalog | undefined {
  return catalog ? reader.get(clusterCatalogs, "", catalog) : undefined;
}

/** Every object names its extension and bundle, so that both can be recovered from the cluster. */
function marked(manifest: Manifest, extension: string, bundle: BundleRecord): Manifest {
  const { labels, annotations } = manifest.metadata;
  const own = Object.entries(annotations ?? {}).filter(([key]) => !bundleAnnotationKeys.includes(key));
  return {
    ...manifest,
    metadata: {
      ...manifest.metadata,
      labels: { ...labels, ...ownerLabels(extension) },
      annotations: { ...Object.fromEntries(own), ...annotationsOf({ ...bundle, contentDigest: undefined }) },
    },
  };
}

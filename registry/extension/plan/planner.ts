import { mirrorImage, mirrorPodImages } from "../../../artifacts/sources/oci/image-mirrors.ts";
import type { HostCluster } from "../../../cluster/client.ts";
import { ResourceMapper } from "../../../cluster/resource-mapper.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { compareBundleVersions } from "../../../lib/versions/release.ts";
import type { CatalogContent } from "../../catalog/catalog-content.ts";
import { type ClusterCatalog, clusterCatalogs } from "../../catalog/cluster-catalog.ts";
import type { Reader } from "../../generic/reads/snapshot.ts";
import type { Manifest } from "../../objectdeployment/manifest.ts";
import { type BundleRecord, bundleAnnotationKeys, toAnnotations } from "../annotations.ts";
import type { BundleWorker } from "../bundle-worker-client.ts";
import { Bundles, type LoadedBundle, withSignatureNeed } from "../bundles.ts";
import { type Api, type ClusterRequirements, describeApi, findMissingApis } from "../checks/apis.ts";
import {
  checkReleaseSize,
  nothingFound,
  type Preflight,
  type PreflightResult,
  runPreflight,
} from "../checks/preflight.ts";
import { clusterExtensions, usesHelm } from "../cluster-extension.ts";
import { checkDependencies, type DependencyVerdict } from "../dependencies/check.ts";
import { keepBundles } from "../dependencies/dependents.ts";
import { BundleGraph } from "../dependencies/graph.ts";
import type { Inspect } from "../dependencies/installs.ts";
import { firstBundleAnnotation, type Neighbour, readNeighbours } from "../dependencies/neighbours.ts";
import { SolverClient } from "../dependencies/solver-client.ts";
import type { ExtensionSpec } from "../extension-spec.ts";
import { HelmReleases } from "../history/helm-releases.ts";
import { type History, readHistory } from "../history/history.ts";
import type { LeftOut } from "../history/left-out.ts";
import { readImageMirrors, withPresentMirrors } from "../image-mirrors.ts";
import { ownerLabels } from "../labels.ts";
import { installerAccount } from "../rbac/account.ts";
import { buildInstallerRbac } from "../rbac/installer-rbac.ts";
import { objectsIn, phasesOf, type RenderedPhase } from "../render/phases.ts";
import { isOptionalKind } from "../render/shipped-objects.ts";
import type { CertificateProvider } from "../render/target.ts";
import { findListed, type PackageInCatalogs, toRecord } from "../resolution/packages.ts";
import type { Installed } from "../resolution/resolve.ts";
import type { Revisions } from "./changes.ts";
import { losesConverter, newerDefinitions, withoutConverter } from "./newer-definitions.ts";
import type { PlanStatus } from "./plan-fields.ts";

export interface PlannerOptions {
  /** The planner changes nothing in the cluster. A standalone server has none. */
  cluster?: HostCluster;
  catalogs: CatalogContent;
  bundles: Bundles;
  bundleWorker: BundleWorker;
  helmReleases: HelmReleases;
  certificates: CertificateProvider;
}

/** ObservedState holds all that is known of an extension before a bundle is chosen. */
export interface ObservedState {
  name: string;
  spec: ExtensionSpec;
  reader: Reader;
  /** The reader may be live, but a bundle must keep the keys and mirrors of the catalog that it was chosen from. */
  clusterCatalogs: ClusterCatalog[];
  catalogs: PackageInCatalogs;
  history: History;
  graph: BundleGraph;
  neighbours: Neighbour[];
  /** The signal is aborted when nobody waits for the outcome any more. */
  signal: AbortSignal;
}

export interface Step {
  bundle: BundleRecord;
  isRollback?: boolean;
  /** A refresh pulls the bundle again, in case its tag has moved. */
  isRefresh?: boolean;
}

export interface RenderedBundle {
  /** This record includes the digest of `content`. */
  bundle: BundleRecord;
  content: LoadedBundle;
  phases: RenderedPhase[];
  relatedImages: string[];
  /** Only a bundle that is new to the cluster has requirements to meet. */
  requirements?: ClusterRequirements;
  leftOut: LeftOut;
  warnings: string[];
}

const maxUnknownFields = 10;

/** Works out what installing a bundle takes. Plans and the controller both use it, so they cannot disagree. */
export class Planner {
  readonly #options: PlannerOptions;
  readonly #solver: SolverClient;

  constructor(options: PlannerOptions, solver = new SolverClient(options.catalogs.store)) {
    this.#options = options;
    this.#solver = solver;
  }

  /** Returns a planner that answers as a standalone server would, and so reveals nothing of the cluster. */
  withoutCluster(): Planner {
    return new Planner({ ...this.#options, cluster: undefined }, this.#solver);
  }

  createGraph(catalogs: ClusterCatalog[]): BundleGraph {
    return new BundleGraph(this.#options.catalogs, this.#solver, catalogs);
  }

  /** Lists the changed objects and permissions between two revisions. */
  compare(revisions: Revisions, signal: AbortSignal): Promise<Pick<PlanStatus, "changes" | "permissions">> {
    return this.#options.bundleWorker.run("compare", revisions, { signal });
  }

  async observe(
    reader: Reader,
    name: string,
    spec: ExtensionSpec,
    signal: AbortSignal,
  ): Promise<ObservedState> {
    const present = reader.list(clusterCatalogs);
    const graph = this.createGraph(present);
    const [catalogs, history] = await Promise.all([
      graph.loadPackage(spec.source.catalog.packageName, spec.source.catalog.selector),
      readHistory({ name, spec, reader, host: this.#options.cluster }, this.#options.helmReleases),
    ]);
    const own = reader.get(clusterExtensions, "", name);
    const neighbours = await readNeighbours(graph, reader.list(clusterExtensions), name, reader);
    const observed = {
      name,
      spec,
      reader,
      clusterCatalogs: present,
      catalogs,
      history,
      graph,
      neighbours,
      signal,
    };
    // An extension whose revisions were deleted still must not jump to the newest bundle.
    const remembered = own?.status?.install?.bundle;
    if (remembered && !history.installed)
      observed.history = {
        ...history,
        installed: findRecord(observed, remembered),
        mustAdopt: !history.current,
      };
    // The solver may have chosen an older bundle than resolution would. An edit of the spec overrides that choice.
    const first = own?.metadata.generation === 1 && own.metadata.annotations?.[firstBundleAnnotation];
    if (first && !observed.history.installed && findListed(catalogs, { name: first }))
      observed.catalogs = keepBundles(catalogs, (bundle) => bundle === first);
    return observed;
  }

  checkDependencies(observed: ObservedState, step: Step, inspect?: Inspect): Promise<DependencyVerdict> {
    const { cluster, bundles } = this.#options;
    return checkDependencies({
      ...observed,
      bundle: step.bundle,
      isNew: isNewBundle(observed.history, step),
      client: cluster?.client,
      solver: this.#solver,
      inspect,
      readDocument: (bundle) => bundles.readDocument(bundle, getCatalog(observed, bundle)),
    });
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
    const { name, spec, history, signal } = observed;
    const known = rolledOutAs(history, step.bundle).find(({ image }) => image === step.bundle.image);
    // A catalog may have changed what it embeds. A revision's own record stands for what was approved.
    const isRefresh = step.isRefresh || !(step.bundle.image || step.bundle.contentDigest);
    const catalog = getCatalog(observed, step.bundle);
    const record = withSignatureNeed(withPresentMirrors(observed, step.bundle), catalog);
    const located = { ...record, contentDigest: known?.contentDigest };
    const content = await this.#options.bundles.load(located, catalog, isRefresh, signal);
    const bundle = { ...located, contentDigest: content.digest };
    const {
      manifests: all,
      relatedImages,
      unknownFields,
      requirements,
      warnings,
    } = await this.#options.bundleWorker.run(
      "render",
      {
        bytes: content.bytes,
        options: {
          namespace: history.namespace,
          ownsNamespace: !spec.namespace,
          config: spec.config?.inline,
          userRoles: spec.install?.userRoles,
          avoidsWildcards: !!spec.install?.impersonate,
          webhookConfigurations: spec.install?.webhookConfigurations,
          certificates: this.#options.certificates,
        },
      },
      { signal },
    );
    const mirrors = readImageMirrors(bundle);
    mirrorPodImages(all, mirrors);
    const apis = await this.#findSkippedApis(spec, all);
    const skipped = apis.map(describeApi);
    const manifests = all.filter((manifest) => !skipped.includes(describeApi(manifest)));
    const skipWarnings = skipped.map(
      (api) => `the cluster does not serve ${api}, so those objects are left out until it does`,
    );
    const found = await this.#newerDefinitions(observed, step);
    const unconverted = found.filter((crd) => losesConverter(crd, manifests));
    const newer = found.map((crd) => (unconverted.includes(crd) ? withoutConverter(crd) : crd));
    const more = unknownFields.length - maxUnknownFields;
    return {
      bundle,
      content,
      phases: phasesOf([...manifests.map((manifest) => withOrigin(manifest, name, bundle)), ...newer]),
      relatedImages: relatedImages.map((image) => mirrorImage(image, mirrors)),
      requirements: isNewBundle(history, step) ? requirements : undefined,
      leftOut: { apis, warnings: [...skipWarnings, ...warnings] },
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

  /** Finds the APIs whose objects are left out, because they are optional and the cluster lacks them. */
  async #findSkippedApis({ install }: ExtensionSpec, manifests: Manifest[]): Promise<Api[]> {
    const { cluster } = this.#options;
    if (!cluster || install?.missingAPIs === "Block") return [];
    return findMissingApis(new ResourceMapper(cluster.client), manifests.filter(isOptionalKind), manifests);
  }

  /** Without a cluster, only the size of a Helm release is checked. */
  async preflight(
    { name, spec, history, signal }: ObservedState,
    { bundle, phases, requirements }: RenderedBundle,
    options: Pick<Preflight, "stopsEarly" | "arrivingApis"> = {},
  ): Promise<PreflightResult> {
    const { cluster, bundleWorker: worker } = this.#options;
    const manifests = objectsIn(phases);
    const size = usesHelm(spec) && !history.deployment ? await checkReleaseSize(worker, manifests) : [];
    const account = installerAccount(spec);
    if (!cluster) {
      const installerRbac = account && buildInstallerRbac({ name, account, manifests });
      const warning = "there is no cluster, so namespaces, APIs, collisions and CRDs are not checked";
      return { ...nothingFound, blockers: size, warnings: [warning], installerRbac };
    }
    const earlierDigest = rolledOutAs(history, bundle)[0]?.contentDigest ?? bundle.contentDigest;
    const result = await runPreflight({
      client: cluster.client,
      mapper: new ResourceMapper(cluster.client),
      worker,
      signal,
      name,
      spec,
      bundleName: bundle.name,
      manifests,
      isRebuilt: earlierDigest !== bundle.contentDigest,
      heldManifests: account ? await readHeldManifests(history) : [],
      requirements,
      ...options,
    });
    return { ...result, blockers: [...size, ...result.blockers] };
  }
}

/** A revision whose Secrets were deleted is about to be stored again, and counts as empty meanwhile. */
async function readHeldManifests({ current, lingering = [] }: History): Promise<Manifest[]> {
  const lists = await inParallel([...(current ? [current] : []), ...lingering], (revision) =>
    revision.manifests().catch((error: unknown) => {
      if (error instanceof ReasonError) return [];
      throw error;
    }),
  );
  return lists.flat();
}

/** Requirements stop an install or upgrade, but neither a rollback nor a change of configuration. */
export function isNewBundle({ installed, current }: History, { bundle, isRollback }: Step): boolean {
  return !isRollback && bundle.name !== installed?.name && bundle.name !== current?.bundle.name;
}

/** Finds the full record of a bundle that is given by name and version. */
export function findRecord({ spec, catalogs, history }: ObservedState, given: Installed): BundleRecord {
  const listed = findListed(catalogs, given);
  const known = [history.current?.bundle, ...history.kept, listed && toRecord(listed)].find(
    (other) => other?.name === given.name && other.version === given.version,
  );
  return known ?? { packageName: spec.source.catalog.packageName, ...given };
}

/** Lists what the revisions record of the bundle with this name, newest first. */
function rolledOutAs({ current, kept }: History, { name }: BundleRecord): BundleRecord[] {
  return [...kept, ...(current ? [current.bundle] : [])].filter((other) => other.name === name).reverse();
}

function getCatalog(
  observed: ObservedState,
  { catalog }: Pick<BundleRecord, "catalog">,
): ClusterCatalog | undefined {
  return observed.clusterCatalogs.find(({ metadata }) => metadata.name === catalog);
}

/** Every object names its extension and bundle, so that both can be recovered from the cluster. */
function withOrigin(manifest: Manifest, extension: string, bundle: BundleRecord): Manifest {
  const { labels, annotations } = manifest.metadata;
  const own = Object.entries(annotations ?? {}).filter(([key]) => !bundleAnnotationKeys.includes(key));
  return {
    ...manifest,
    metadata: {
      ...manifest.metadata,
      labels: { ...labels, ...ownerLabels(extension) },
      annotations: { ...Object.fromEntries(own), ...toAnnotations({ ...bundle, contentDigest: undefined }) },
    },
  };
}

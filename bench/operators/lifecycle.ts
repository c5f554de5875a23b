// One package goes through install, upgrade, rollback and uninstall, each after a plan.
import { setTimeout as delay } from "node:timers/promises";
import { type ClusterObject, listMetadata, metadataOnly } from "../../cluster/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Problem } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import type { ClusterExtension } from "../../registry/extension/cluster-extension.ts";
import { ownedBy } from "../../registry/extension/labels.ts";
import type { PlanStatus } from "../../registry/extension/plan/plan-fields.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import { createExamples, findLosses, type LiveObject } from "./live-objects.ts";
import { buildCatalog, type Pair, type Release } from "./pairs.ts";
import type { PackageResult, Step, StepResult } from "./report.ts";
import type { World } from "./world.ts";

const extensionApi = "extension.chandler.dev/v1alpha1";
const catalogApi = "catalog.chandler.dev/v1alpha1";
const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
/** An extension's objects on a plain control plane are all in these collections. */
const collections = [
  definitions,
  ...["configmaps", "secrets", "serviceaccounts", "services"].map((name) => `/api/v1/${name}`),
  ...["clusterroles", "clusterrolebindings", "roles", "rolebindings"].map(
    (name) => `/apis/rbac.authorization.k8s.io/v1/${name}`,
  ),
  ...["mutating", "validating"].map(
    (sort) => `/apis/admissionregistration.k8s.io/v1/${sort}webhookconfigurations`,
  ),
  "/apis/apps/v1/deployments",
  "/apis/networking.k8s.io/v1/networkpolicies",
  "/apis/policy/v1/poddisruptionbudgets",
  "/apis/scheduling.k8s.io/v1/priorityclasses",
];
const timeoutMs = 300_000;
/** A step that stays Stalled this long has failed. */
const stalledMs = 20_000;

/** Polls until `probe` returns true. Any other answer is the reason given at the timeout. */
async function waitFor(probe: () => Promise<true | string>): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 1.5, 1000)) {
    const answer = await probe();
    if (answer === true) return;
    if (Date.now() > deadline) throw new Error(`timed out: ${answer}`);
    await delay(pauseMs);
  }
}

export class Lifecycle {
  readonly #world: World;
  readonly #pair: Pair;
  /** The extension, its catalog and its namespace all have this name. */
  readonly #name: string;
  readonly #path: string;
  readonly #result: PackageResult;
  readonly #liveObjects: LiveObject[] = [];

  constructor(world: World, pair: Pair, number: number) {
    this.#world = world;
    this.#pair = pair;
    this.#name = `operator-${number}`;
    this.#path = `/apis/${extensionApi}/clusterextensions/${this.#name}`;
    this.#result = {
      name: pair.name,
      from: pair.from.version,
      to: pair.to.version,
      steps: {},
      liveObjects: 0,
      refusedExamples: [],
      faults: [],
    };
  }

  async run(): Promise<PackageResult> {
    const { from, to } = this.#pair;
    await this.#attempt("setup", () => this.#setUp());
    if ((await this.#moveTo("install", from)) && (await this.#moveTo("upgrade", to)))
      await this.#moveTo("rollback", from);
    await this.#attempt("uninstall", () => this.#uninstall());
    await this.#attempt("cleanup", () => this.#cleanUp());
    return { ...this.#result, liveObjects: this.#liveObjects.length };
  }

  async #attempt(what: string, work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => this.#result.faults.push(`${what}: ${messageOf(error)}`));
  }

  async #setUp(): Promise<void> {
    const { client, writeCatalog } = this.#world;
    const name = this.#name;
    for (const namespace of [name, `${name}-watched`])
      await client.request("POST", "/api/v1/namespaces", { body: { metadata: { name: namespace } } });
    writeCatalog(`${name}/catalog.json`, buildCatalog(this.#pair));
    const path = `/apis/${catalogApi}/clustercatalogs/${name}`;
    const spec = { source: { type: "Directory", directory: { path: name } } };
    await client.apply(path, { apiVersion: catalogApi, kind: "ClusterCatalog", metadata: { name }, spec });
    await waitFor(async () => {
      const ready = findCondition((await client.request<ClusterExtension>("GET", path)).status, "Ready");
      return ready?.status === "True" || `the catalog is not ready: ${ready?.message}`;
    });
  }

  /** Both releases are installed in one mode where they can be, as a user would leave the configuration alone. */
  #spec(release: Release, enforcement: string): object {
    const { name: packageName, from, to } = this.#pair;
    const modes = ["AllNamespaces", "OwnNamespace", "SingleNamespace"].filter((mode) =>
      release.installModes.includes(mode),
    );
    const mode =
      modes.find((one) => from.installModes.includes(one) && to.installModes.includes(one)) ?? modes[0];
    const watchNamespace = mode === "OwnNamespace" ? this.#name : `${this.#name}-watched`;
    const selector = { matchLabels: { "olm.operatorframework.io/metadata.name": this.#name } };
    return {
      namespace: this.#name,
      source: { sourceType: "Catalog", catalog: { packageName, version: release.version, selector } },
      install: { preflight: { crdUpgradeSafety: { enforcement } } },
      config: mode === "AllNamespaces" ? undefined : { configType: "Inline", inline: { watchNamespace } },
    };
  }

  async #plan(spec: object): Promise<PlanStatus> {
    const body = { apiVersion: extensionApi, kind: "ExtensionPlan", metadata: { name: this.#name }, spec };
    const path = `/apis/${extensionApi}/extensionplans`;
    return (await this.#world.client.request<{ status: PlanStatus }>("POST", path, { body })).status;
  }

  /** Returns whether the release is now installed. */
  async #moveTo(step: Step, release: Release): Promise<boolean> {
    const result: StepResult = { outcome: "Failed", blockers: [], strictBlockers: [], replaced: [] };
    this.#result.steps[step] = result;
    await this.#attempt(step, async () => {
      const spec = this.#spec(release, "LiveObjects");
      const { blockers = [], crdFindings = [], changes = [] } = await this.#plan(spec);
      result.blockers = blockers;
      // The two modes differ only in how they judge findings.
      result.strictBlockers =
        crdFindings.length > 0
          ? ((await this.#plan(this.#spec(release, "Strict"))).blockers ?? [])
          : blockers;
      result.replaced = changes.filter(({ action }) => action === "Replace").map(({ kind }) => kind);
      const before = blockers.length > 0 && (await this.#listVersions());
      await this.#world.client.apply(this.#path, {
        apiVersion: extensionApi,
        kind: "ClusterExtension",
        metadata: { name: this.#name },
        spec,
      });
      await this.#settle(release, blockers);
      if (before && !jsonEqual(before, await this.#listVersions()))
        throw new Error("it was blocked, yet changed objects");
      result.outcome = before ? "Blocked" : "Done";
      await this.#checkLiveObjects(step);
      if (before || step === "rollback") return;
      for (const example of await createExamples(this.#world, release, this.#name)) {
        if (typeof example === "string") this.#result.refusedExamples.push(example);
        else this.#liveObjects.push(example);
      }
    });
    return result.outcome === "Done";
  }

  /** Waits until the extension does what its plan said. */
  async #settle({ version }: Release, blockers: Problem[]): Promise<void> {
    let movingAt = Date.now();
    await waitFor(async () => {
      const { metadata, status } = await this.#world.client.request<ClusterExtension>("GET", this.#path);
      if (!status || status.observedGeneration !== metadata.generation)
        return "the extension is not reconciled";
      const ready = findCondition(status, "Ready");
      const isInstalled = ready?.status === "True" && status.install?.bundle.version === version;
      if (isInstalled && blockers.length > 0) throw new Error("it went ahead, though its plan had blockers");
      if (isInstalled || blockers.some(({ reason }) => reason === ready?.reason)) return true;
      const state = `${ready?.reason}: ${ready?.message}`;
      if (!findCondition(status, "Stalled")) movingAt = Date.now();
      if (Date.now() - movingAt > stalledMs)
        throw new Error(`it is stalled, which its plan did not say: ${state}`);
      return state;
    });
  }

  async #checkLiveObjects(step: string): Promise<void> {
    const losses = await findLosses(this.#world, this.#liveObjects);
    this.#result.faults.push(...losses.map((loss) => `after the ${step}, ${loss}`));
  }

  /** Maps the path of each of the extension's objects to its resourceVersion. */
  async #listVersions(): Promise<Record<string, string | undefined>> {
    const lists = await inParallel(collections, async (path) =>
      (await listMetadata(this.#world.client, `${path}?${ownedBy(this.#name)}`)).map(
        ({ metadata }: ClusterObject) => [`${path}/${metadata.name}`, metadata.resourceVersion] as const,
      ),
    );
    return Object.fromEntries(lists.flat());
  }

  async #delete(path: string): Promise<void> {
    const { client } = this.#world;
    if (await client.find(path, metadataOnly.object)) await client.request("DELETE", path);
    await waitFor(async () => !(await client.find(path, metadataOnly.object)) || `${path} is not gone`);
  }

  /** Only the CRDs that hold objects may stay. */
  async #uninstall(): Promise<void> {
    await this.#delete(this.#path);
    const left = Object.keys(await this.#listVersions()).filter((path) => !path.startsWith(definitions));
    if (left.length > 0) throw new Error(`it left ${left.join(", ")}`);
    await this.#checkLiveObjects("uninstall");
  }

  /** The CRDs that stayed would collide with those of a later package, and slow the cluster down. */
  async #cleanUp(): Promise<void> {
    const { from, to } = this.#pair;
    const names = [...from.content.objects, ...to.content.objects]
      .filter(({ kind }) => kind === "CustomResourceDefinition")
      .map(({ metadata }) => (metadata as ClusterObject["metadata"]).name);
    await inParallel([...new Set(names)], (name) => this.#delete(`${definitions}/${name}`));
    await this.#delete(`/apis/${catalogApi}/clustercatalogs/${this.#name}`);
  }
}

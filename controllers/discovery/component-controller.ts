import type { Verification } from "../../artifacts/formats/ocm/signature.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { decodeText } from "../../lib/text/decode.ts";
import type { TaskThread } from "../../lib/threads/task-thread.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { type Repository, repositories } from "../../registry/discovery/repository.ts";
import { observeFetch } from "../../registry/observability/source-metrics.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, type Reconcile } from "../runtime/controller.ts";
import { readReadiness, retrying, stalled } from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";
import { requeueNow } from "../runtime/work-queue.ts";
import { loadConfiguration, parseInterval } from "./configuration.ts";
import type { StoredGraph, tasks } from "./ocm-worker.ts";

/** A descriptor is looked for in at most this many stored graphs before it is fetched. */
const maxHeldGraphs = 16;

export function startComponentController(context: Context, thread: TaskThread<typeof tasks>): Stoppable {
  const { registry, content, sources, logger } = context;

  const reconcile: Reconcile<Component> = async (component, { signal, status }) => {
    const { metadata, spec } = component;
    const digest = component.status?.graph?.digest;
    if (metadata.deletionTimestamp) return undefined;
    if (digest && !(await content.isWhole(digest))) {
      logger.warn(
        { namespace: metadata.namespace, component: metadata.name, digest },
        "a stored graph is missing or corrupt; resolving it again",
      );
      const message = "the stored graph is missing or corrupt, and must be resolved again";
      status.mark(retrying({ reason: "ContentLost", message })).setFields({ graph: undefined });
      return requeueNow;
    }
    if (spec.suspend) {
      if (!(await holdsDistrustedGraph(component))) return void status.markSuspended();
      const message = "the graph is not verified as spec.verify asks; clear spec.suspend to resolve it again";
      return void status.mark(stalled({ reason: "Suspended", message })).setFields({ graph: undefined });
    }
    await resolve(component, getReadyRepository(component), status, signal);
    return { requeueAfterMs: parseInterval(component) };
  };

  /** The last good graph outlasts a failure, unless it was resolved without `verify` or under other keys. */
  async function holdsDistrustedGraph(component: Component): Promise<boolean> {
    const [graph] = listStoredGraphs([component]);
    if (!graph || !component.spec.verify?.length) return false;
    // A key that cannot be read just now is no evidence against a graph that was verified.
    const keys = await Promise.allSettled(
      component.spec.verify.map((entry) => readVerification(component, entry)),
    );
    const verify = keys.flatMap((key) => (key.status === "fulfilled" ? [key.value] : []));
    return !(await thread.run("isTrusted", { graph, verify }));
  }

  function getReadyRepository({ metadata, spec }: Component): Repository {
    const { name } = spec.repositoryRef;
    const repository = registry.get(repositories, metadata.namespace ?? "", name);
    const problem = repositoryProblem(repository);
    if (repository && !problem) return repository;
    throw new ReasonError("GetResourceFailed", `the Repository ${name} ${problem}`);
  }

  async function resolve(
    component: Component,
    repository: Repository,
    status: StatusWriter<Component>,
    signal: AbortSignal,
  ): Promise<void> {
    const { namespace = "" } = component.metadata;
    const { spec, status: { component: current, graph: currentGraph } = {} } = component;
    const { repositorySpec } = repository.spec;
    const { repositoryAccess, resolvers, effectiveOCMConfig } = await loadConfiguration(
      context,
      component,
      repository,
    );
    const request = {
      repositorySpec,
      resolvers,
      component: spec.component,
      semver: spec.semver,
      semverFilter: spec.semverFilter,
      notBelow:
        spec.downgradePolicy !== "Allow" && current?.component === spec.component
          ? current.version
          : undefined,
      verify: await Promise.all((spec.verify ?? []).map((entry) => readVerification(component, entry))),
      onMissingReference: spec.onMissingReference ?? "Fail",
    };
    const neighbours = registry
      .list(components, namespace)
      .filter((other) => jsonEqual(other.status?.component?.repositorySpec, repositorySpec));
    const held = listStoredGraphs([component, ...neighbours]);
    await content.stage(async (stage) => {
      const run = (): ReturnType<typeof tasks.resolve> =>
        observeFetch(
          components,
          "load",
          signal,
          thread.run(
            "resolve",
            { ...repositoryAccess, request, namespace, held, folder: stage.folder },
            { signal },
          ),
        );
      // A routine poll shows no progress, so that a large graph that has not changed causes no write.
      const progress = { reason: "ResolutionInProgress", message: "fetching the graph" };
      const { file, graph, root } = await (readReadiness(component)
        ? run()
        : status.during(() => status.markReconciling(progress), run));
      if (graph.digest !== currentGraph?.digest) await stage.commit(file, graph.digest);
      signal.throwIfAborted();
      const { unresolved } = graph;
      const missing = unresolved
        ? `, without ${unresolved} that ${unresolved === 1 ? "is" : "are"} missing`
        : "";
      // The stage keeps the graph from being swept only until this function returns.
      status.setFields({ component: { repositorySpec, ...root }, graph, effectiveOCMConfig });
      await status.markReady(`resolved ${root.version}${missing}`).flush();
    });
  }

  function listStoredGraphs(holders: Component[]): StoredGraph[] {
    const namespace = holders[0]?.metadata.namespace ?? "";
    const digests = new Set(holders.flatMap(({ status }) => status?.graph?.digest ?? []));
    return [...digests]
      .slice(0, maxHeldGraphs)
      .map((digest) => ({ namespace, digest, path: content.pathOf(digest) }));
  }

  async function readVerification(
    { metadata }: Component,
    { signature, value = "", secretRef }: NonNullable<Component["spec"]["verify"]>[number],
  ): Promise<Verification> {
    try {
      const publicKey = secretRef
        ? (await sources.read("Secret", secretRef.name, metadata.namespace ?? "")).get(signature)
        : decodeText(Buffer.from(value, "base64"));
      if (!publicKey) throw new Error(`the Secret ${secretRef?.name} has no key ${signature}`);
      return { signature, publicKey };
    } catch (error) {
      throw new ReasonError("GetConfigurationFailed", `verify: ${messageOf(error)}`);
    }
  }

  return controllerFor(context, components, {
    concurrency: 64,
    perNamespace: 16,
    explain: (error) => withReason(error, "GetComponentVersionFailed"),
    async onFailure(component, _error, status) {
      if (await holdsDistrustedGraph(component)) status.setFields({ graph: undefined });
      return { maxBackoffMs: parseInterval(component) };
    },
  })
    .watchesReferenced(
      repositories,
      ({ spec }) => spec.repositoryRef.name,
      (repository) => [repositoryProblem(repository), repository?.status?.effectiveOCMConfig],
    )
    .start(reconcile);
}

function repositoryProblem(repository: Repository | undefined): string | undefined {
  if (!repository) return "does not exist in this namespace; create it";
  const readiness = readReadiness(repository);
  if (!readiness) return "has not been checked yet";
  return readiness.state === "Ready" ? undefined : `is not ready: ${readiness.message}`;
}

import type { Verification } from "../../artifacts/formats/ocm/signature.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError, withReason } from "../../lib/errors/reason-error.ts";
import { decodeText } from "../../lib/text/decode.ts";
import type { TaskThread } from "../../lib/threads/task-thread.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { type Repository, repositories } from "../../registry/discovery/repository.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, type Reconcile } from "../runtime/controller.ts";
import { readReadiness, retrying, stalled } from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";
import { requeueNow } from "../runtime/work-queue.ts";
import { loadConfiguration, parseInterval } from "./configuration.ts";
import { GraphLoader } from "./graph-loader.ts";
import type { tasks } from "./ocm-worker.ts";

export function startComponentController(context: Context, thread: TaskThread<typeof tasks>): Stoppable {
  const { registry, content, sources, logger } = context;
  const loader = new GraphLoader(context, thread);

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
    const digest = component.status?.graph?.digest;
    if (!digest || !component.spec.verify?.length) return false;
    if (!(await content.isWhole(digest))) return true;
    // A key that cannot be read just now is no evidence against a graph that was verified.
    const keys = await Promise.allSettled(
      component.spec.verify.map((entry) => readVerification(component, entry)),
    );
    const verify = keys.flatMap((key) => (key.status === "fulfilled" ? [key.value] : []));
    const { namespace = "" } = component.metadata;
    return !(await content.use(digest, (path) => thread.run("isTrusted", { path, namespace, verify })));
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
    const { spec, status: { component: current } = {} } = component;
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
    await loader.load(
      component,
      { ...repositoryAccess, request },
      { signal, status },
      async ({ graph, root }) => {
        const { unresolved } = graph;
        const missing = unresolved
          ? `, without ${unresolved} that ${unresolved === 1 ? "is" : "are"} missing`
          : "";
        status.setFields({ component: { repositorySpec, ...root }, graph, effectiveOCMConfig });
        await status.markReady(`resolved ${root.version}${missing}`).flush();
      },
    );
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

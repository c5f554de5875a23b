import { withReason } from "../../lib/errors/reason-error.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import { type Repository, repositories } from "../../registry/discovery/repository.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, type Reconcile } from "../runtime/controller.ts";
import { retrying, stalled } from "../runtime/readiness.ts";
import type { StatusWriter } from "../runtime/status.ts";
import { requeueNow } from "../runtime/work-queue.ts";
import {
  getReadyRepository,
  loadConfiguration,
  parseInterval,
  readVerification,
  repositoryKey,
} from "./configuration.ts";
import { GraphLoader } from "./graph-loader.ts";
import { ocmThread } from "./ocm-thread.ts";

export function startComponentController(context: Context): Stoppable {
  const { content, logger } = context;
  const loader = new GraphLoader(context);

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
    await resolve(component, getReadyRepository(context, component, spec.repositoryRef.name), status, signal);
    return { requeueAfterMs: parseInterval(component) };
  };

  /** The last good graph outlasts a failure, unless it was resolved without `verify` or under other keys. */
  async function holdsDistrustedGraph(component: Component): Promise<boolean> {
    const digest = component.status?.graph?.digest;
    if (!digest || !component.spec.verify?.length) return false;
    if (!(await content.isWhole(digest))) return true;
    // A key that cannot be read just now is no evidence against a graph that was verified.
    const keys = await Promise.allSettled(
      component.spec.verify.map((entry) => readVerification(context, component, entry)),
    );
    const verify = keys.flatMap((key) => (key.status === "fulfilled" ? [key.value] : []));
    const { namespace = "" } = component.metadata;
    return !(await content.use(digest, (path) => ocmThread.run("isTrusted", { path, namespace, verify })));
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
      verify: await Promise.all(
        (spec.verify ?? []).map((entry) => readVerification(context, component, entry)),
      ),
      onMissingReference: spec.onMissingReference ?? "Fail",
    };
    await loader.load(
      component,
      { ...repositoryAccess, request },
      { signal, status },
      async ({ digest, components: count, unresolved, root }) => {
        const graph = { digest, components: count, unresolved };
        const missing = unresolved
          ? `, without ${unresolved} that ${unresolved === 1 ? "is" : "are"} missing`
          : "";
        status.setFields({ component: { repositorySpec, ...root }, graph, effectiveOCMConfig });
        await status.markReady(`resolved ${root.version}${missing}`).flush();
      },
    );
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
    .watchesReferenced(repositories, ({ spec }) => spec.repositoryRef.name, repositoryKey)
    .start(reconcile);
}

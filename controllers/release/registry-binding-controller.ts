import { getControllerOf } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { PullAccess } from "../../registry/release/fields.ts";
import { resolvePull } from "../../registry/release/pull-secrets.ts";
import { registries } from "../../registry/release/registry.ts";
import { type RegistryBinding, registryBindings } from "../../registry/release/registry-binding.ts";
import { renderTasks } from "../../registry/release/render-task.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { retrying, stalled } from "../runtime/readiness.ts";
import { namespaceOf, type References } from "./references.ts";

function listBriefly(repositories: string[]): string {
  const rest = repositories.length - 5;
  return `${repositories.slice(0, 5).join(", ")}${rest > 0 ? ` and ${rest} more` : ""}`;
}

function describeLogin({
  pullSecretName,
  serviceAccountName,
  provider = "generic",
}: PullAccess = {}): string {
  if (pullSecretName) return `with the Secret ${pullSecretName}`;
  if (serviceAccountName) return `as the ServiceAccount ${serviceAccountName}`;
  return provider === "generic" ? "anonymously" : `with Flux's ${provider} identity`;
}

export function startRegistryBindingController(context: Context, references: References): Stoppable {
  const targetKeyOf = (binding: RegistryBinding): string =>
    objectKey(namespaceOf(binding), binding.spec.targetRef.name);
  const siblingsOf = (binding: RegistryBinding): RegistryBinding[] =>
    references.registryBindingsByTarget.get(targetKeyOf(binding));

  /** Returns the repositories that the Target's Flux pulls application charts from. */
  function listPulled(target: Target): string[] {
    const repositories = references.tasksOf(target).flatMap(({ spec }) => {
      const input = spec.release?.input;
      return input?.resources[input.entrypoint.resourceName]?.repository ?? [];
    });
    return [...new Set(repositories)].sort();
  }

  const reconcile: Reconcile<RegistryBinding> = async (binding, { status }) => {
    status.setFields({ covers: undefined });
    const registry = references.find(registries, binding, binding.spec.registryRef);
    if (registry.problem) return void status.mark(retrying(registry.problem));
    const target = references.find(targets, binding, binding.spec.targetRef);
    if (target.problem) return void status.mark(retrying(target.problem));
    const { hostname } = registry.object.spec;
    const bound = references.boundRegistries(targetKeyOf(binding));
    const { access, problem } = resolvePull(hostname, bound);
    if (problem) return void status.mark(stalled(problem));
    const pulled = listPulled(target.object);
    const covers = pulled.filter((repository) =>
      resolvePull(repository, bound).registries.some(
        ({ metadata }) => metadata.name === binding.spec.registryRef.name,
      ),
    );
    const elsewhere = pulled.length > 0 ? `; its charts are at ${listBriefly(pulled)}` : "";
    status
      .setFields({ covers })
      .markReady(
        covers.length > 0
          ? `the Target pulls ${listBriefly(covers)} ${describeLogin(access)}`
          : `${hostname} covers nothing that the Target pulls${elsewhere}`,
      );
  };

  return controllerFor(context, registryBindings, { concurrency: 64 })
    .watches(registryBindings, generationKey, siblingsOf)
    .watches(targets, Boolean, (target) => references.registryBindingsByTarget.get(keyOf(target)))
    .watches(registries, generationKey, (registry) =>
      references.registryBindingsByRegistry.get(keyOf(registry)).flatMap(siblingsOf),
    )
    .watches(renderTasks, generationKey, (task) => {
      const owner = task.spec.release && getControllerOf(task);
      return owner ? references.registryBindingsByTarget.get(objectKey(namespaceOf(task), owner.name)) : [];
    })
    .start(reconcile);
}

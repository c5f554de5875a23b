// The controllers of Registries and RegistryBindings never contact a registry.
import { objectKey } from "../../registry/generic/reads/item.ts";
import { pullSecretFor } from "../../registry/release/pull-secrets.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type ChartRegistry, registries } from "../../registry/release/registry.ts";
import { type RegistryBinding, registryBindings } from "../../registry/release/registry-binding.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { controllerFor, generationKey, type Reconcile } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { type Readiness, ready, retrying, stalled } from "../runtime/readiness.ts";
import { intoNamespaceOf, namespaceOf, type References } from "./references.ts";

export function startRegistryController(context: Context, references: References): Stoppable {
  const reconcile: Reconcile<ChartRegistry> = async (registry, { status }) => {
    const users = [
      ...references.targetsByRegistry
        .get(keyOf(registry))
        .filter((target) => references.renderRegistryOf(target).object),
      ...references.registryBindingsByRegistry.get(keyOf(registry)),
    ];
    const waiting = await finalizer.update(registry, users, "targets and registrybindings");
    const { scanInterval, webhookPath } = registry.spec;
    const note =
      scanInterval || webhookPath ? "; it is not scanned, so use a ComponentFeed to find versions" : "";
    status.mark(waiting ?? ready(`Targets can use it${note}`));
  };

  const controller = controllerFor(context, registries, { concurrency: 16 });
  const finalizer = new UseFinalizer(context, controller, registries, "chandler.dev/registry-ref");
  const namedBy = (target: Target): ChartRegistry[] =>
    references.named(registries, target, target.spec.renderRegistryRef);
  return controller
    .watches(targets, generationKey, namedBy)
    .watches(registryBindings, generationKey, (user) =>
      references.named(registries, user, user.spec.registryRef),
    )
    .watches(referenceGrants, generationKey, (grant) =>
      references.targetsByRegistry.get(intoNamespaceOf(grant)).flatMap(namedBy),
    )
    .start(reconcile);
}

export function startRegistryBindingController(context: Context, references: References): Stoppable {
  const targetKeyOf = (binding: RegistryBinding): string =>
    objectKey(namespaceOf(binding), binding.spec.targetRef.name);
  const siblingsOf = (binding: RegistryBinding): RegistryBinding[] =>
    references.registryBindingsByTarget.get(targetKeyOf(binding));

  function checkBinding(binding: RegistryBinding): Readiness {
    const registry = references.find(registries, binding, binding.spec.registryRef);
    if (registry.problem) return retrying(registry.problem);
    const target = references.find(targets, binding, binding.spec.targetRef);
    if (target.problem) return retrying(target.problem);
    const { hostname } = registry.object.spec;
    const { name, problem } = pullSecretFor(hostname, references.boundRegistries(targetKeyOf(binding)));
    if (problem) return stalled(problem);
    return ready(`the Target pulls from ${hostname} ${name ? `with the Secret ${name}` : "anonymously"}`);
  }

  return controllerFor(context, registryBindings, { concurrency: 64 })
    .watches(registryBindings, generationKey, siblingsOf)
    .watches(targets, Boolean, (target) => references.registryBindingsByTarget.get(keyOf(target)))
    .watches(registries, generationKey, (registry) =>
      references.registryBindingsByRegistry.get(keyOf(registry)).flatMap(siblingsOf),
    )
    .start(async (binding, { status }) => void status.mark(checkBinding(binding)));
}

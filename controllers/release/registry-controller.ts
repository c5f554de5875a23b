// Registries and RegistryBindings. Neither contacts the registry.
import type { ConditionState } from "../../registry/generic/conditions.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import { pullSecretFor } from "../../registry/release/pull-secrets.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type ChartRegistry, registries } from "../../registry/release/registry.ts";
import { type RegistryBinding, registryBindings } from "../../registry/release/registry-binding.ts";
import { type Target, targets } from "../../registry/release/target.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, generationKey } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { UseFinalizer } from "../runtime/protection.ts";
import { ready, StatusWriter } from "../runtime/status.ts";
import { stuckOn, waitingFor } from "./conditions.ts";
import { intoNamespaceOf, type Links, namespaceOf } from "./links.ts";

export function startRegistryController(context: Context, links: Links): Stoppable {
  const controller: Controller<ChartRegistry> = new Controller(context, {
    kind: registries,
    concurrency: 16,
    async reconcile(registry) {
      const users = [
        ...links.targetsByRegistry
          .get(keyOf(registry))
          .filter((target) => links.renderRegistryOf(target).object),
        ...links.registryBindingsByRegistry.get(keyOf(registry)),
      ];
      const waiting = await finalizer.update(registry, users, "targets and registrybindings");
      const { scanInterval, webhookPath } = registry.spec;
      const note =
        scanInterval || webhookPath ? "; it is not scanned, so use a ComponentFeed to find versions" : "";
      await new StatusWriter(context, registries, registry).write(
        waiting ?? ready(`Targets can use it${note}`),
      );
      return undefined;
    },
  });
  const finalizer = new UseFinalizer(context, controller, registries, "chandler.dev/registry-ref");
  const namedBy = (target: Target): ChartRegistry[] =>
    links.named(registries, target, target.spec.renderRegistryRef);
  controller.watches(targets, generationKey, namedBy);
  controller.watches(registryBindings, generationKey, (user) =>
    links.named(registries, user, user.spec.registryRef),
  );
  controller.watches(referenceGrants, generationKey, (grant) =>
    links.targetsByRegistry.get(intoNamespaceOf(grant)).flatMap(namedBy),
  );
  return controller;
}

export function startRegistryBindingController(context: Context, links: Links): Stoppable {
  const targetKeyOf = (binding: RegistryBinding): string =>
    objectKey(namespaceOf(binding), binding.spec.targetRef.name);
  const siblingsOf = (binding: RegistryBinding): RegistryBinding[] =>
    links.registryBindingsByTarget.get(targetKeyOf(binding));

  function statesOf(binding: RegistryBinding): ConditionState[] {
    const registry = links.find(registries, binding, binding.spec.registryRef);
    if (registry.problem) return waitingFor(registry.problem);
    const target = links.find(targets, binding, binding.spec.targetRef);
    if (target.problem) return waitingFor(target.problem);
    const { hostname } = registry.object.spec;
    const { name, problem } = pullSecretFor(hostname, links.boundRegistries(targetKeyOf(binding)));
    if (problem) return stuckOn(problem);
    return ready(`the Target pulls from ${hostname} ${name ? `with the Secret ${name}` : "anonymously"}`);
  }

  const controller = new Controller(context, {
    kind: registryBindings,
    concurrency: 64,
    async reconcile(binding) {
      await new StatusWriter(context, registryBindings, binding).write(statesOf(binding));
      return undefined;
    },
  });
  controller.watches(registryBindings, generationKey, siblingsOf);
  controller.watches(targets, Boolean, (target) => links.registryBindingsByTarget.get(keyOf(target)));
  controller.watches(registries, generationKey, (registry) =>
    links.registryBindingsByRegistry.get(keyOf(registry)).flatMap(siblingsOf),
  );
  return controller;
}

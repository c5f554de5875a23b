// Repository and Component share these fields: both are polled, and both name their configuration.
import { parseDuration } from "../../lib/text/duration.ts";
import { forbiddenValue, parseCauses, problemCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import { choice, flag, list, object, optional, type Static, text } from "../generic/schema/fields.ts";

export const discoveryGroupName = "discovery.chandler.dev";

const configReference = object("A source of credentials and resolvers.", {
  apiVersion: optional(text("The API version of the object. Not needed.")),
  kind: choice(
    "A Secret (key .ocmconfig or .dockerconfigjson), a ConfigMap (key .ocmconfig), or a Repository or Component, whose own ocmConfig entries are then used.",
    ["Secret", "ConfigMap", "Repository", "Component"],
  ),
  name: text("The name of the object."),
  namespace: optional(text("If given, this object's own namespace: no other can be used.")),
  policy: optional(
    choice("Whether objects that refer to this one inherit the entry.", ["Propagate", "DoNotPropagate"], {
      default: "Propagate",
    }),
  ),
});

export type ConfigReference = Static<typeof configReference>;

export const polledFields = {
  interval: text("How often to check again, such as 10m. Less than a second counts as one.", {
    maxLength: 64,
  }),
  suspend: optional(flag("Stops checking. What was found so far stays.")),
  ocmConfig: optional(
    list(
      "Credentials, and resolvers, which say in which repository a referenced component lies. A Component without any inherits its Repository's.",
      configReference,
      {
        maxItems: 32,
      },
    ),
  ),
};

export const effectiveOCMConfig = list("The Secrets and ConfigMaps that were last used.", configReference);

const ownNamespaceOnly = "an object may use only the configuration in its own namespace";

export function polledCauses(
  namespace: string | undefined,
  spec: { interval: string; ocmConfig?: ConfigReference[] },
): Cause[] {
  return [
    ...parseCauses("spec.interval", spec.interval, parseDuration),
    ...(spec.ocmConfig ?? []).flatMap((reference, index) => [
      ...problemCauses(`spec.ocmConfig[${index}].name`, reference.name, dnsSubdomainProblem),
      ...(reference.namespace && reference.namespace !== namespace
        ? [forbiddenValue(`spec.ocmConfig[${index}].namespace`, ownNamespaceOnly)]
        : []),
    ]),
  ];
}

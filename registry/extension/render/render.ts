// Rendering turns a bundle into the objects that install it, under the names that OLM v1 gives them.
import {
  type Bundle,
  invalidBundle,
  type KubernetesObject,
} from "../../../artifacts/formats/bundle/model.ts";
import { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import type { JsonObject } from "../../../lib/json/object.ts";
import { dnsLabelProblem } from "../../generic/names.ts";
import { checkBundle } from "./bundle-rules.ts";
import { certificates } from "./certificates.ts";
import { readConfiguration } from "./configuration.ts";
import { deployments } from "./deployments.ts";
import { clusterRoles, roles, serviceAccounts } from "./rbac.ts";
import { shippedObjects } from "./shipped-objects.ts";
import type { CertificateProvider, Generator, Target } from "./target.ts";
import { userRoles } from "./user-roles.ts";
import { admissionWebhooks, definitions, webhookServices } from "./webhooks.ts";

const generators: Generator[] = [
  serviceAccounts,
  roles,
  clusterRoles,
  userRoles,
  definitions,
  shippedObjects,
  deployments,
  admissionWebhooks,
  webhookServices,
  certificates,
];

export interface RenderOptions
  extends Pick<Target, "userRoles" | "avoidsWildcards" | "webhookConfigurations"> {
  /** The namespace defaults to the one that the bundle suggests. */
  namespace?: string;
  /** An owned namespace is rendered as one of the objects. */
  ownsNamespace?: boolean;
  config?: JsonObject;
  certificates: CertificateProvider;
}

/** Throws an InvalidBundle error, or the ReasonError InvalidConfiguration. */
export function renderBundle(bundle: Bundle, options: RenderOptions): KubernetesObject[] {
  checkBundle(bundle);
  const owned = options.ownsNamespace ? renderNamespace(bundle, options.namespace) : undefined;
  const namespace = owned?.metadata.name ?? options.namespace ?? "";
  const target: Target = {
    namespace,
    certificates: options.certificates,
    userRoles: options.userRoles,
    avoidsWildcards: options.avoidsWildcards,
    webhookConfigurations: options.webhookConfigurations,
    ...readConfiguration(bundle, namespace, options.config),
  };
  return [...(owned ? [owned] : []), ...generators.flatMap((generate) => generate(bundle, target))];
}

function renderNamespace({ annotations, packageName }: Bundle, fixedName?: string): KubernetesObject {
  const templateKey = "operatorframework.io/suggested-namespace-template";
  let template: Fields;
  try {
    template = new Fields(JSON.parse(annotations[templateKey] || "{}")).object("metadata");
  } catch {
    throw invalidBundle(`its annotation ${templateKey} is not JSON; set spec.namespace`);
  }
  const name =
    fixedName ??
    (template.text("name") ||
      annotations["operatorframework.io/suggested-namespace"] ||
      `${packageName.replaceAll(".", "-")}-system`);
  const problem = dnsLabelProblem(name);
  if (problem) throw invalidBundle(`the namespace ${name} that it suggests ${problem}; set spec.namespace`);
  const readTexts = (map: Fields): Record<string, string> =>
    Object.fromEntries(Object.keys(map.raw).map((key) => [key, map.text(key)]));
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: {
      name,
      labels: readTexts(template.object("labels")),
      annotations: readTexts(template.object("annotations")),
    },
  };
}

// A registry+v1 bundle that breaks one of these rules cannot be installed.
import { findShippedKind } from "../../../artifacts/formats/bundle/kinds.ts";
import { type Bundle, invalidBundle, type Webhook } from "../../../artifacts/formats/bundle/model.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { dnsSubdomainProblem } from "../../generic/names.ts";
import { maxPhaseObjects, maxPhases } from "../../objectdeployment/rollout-fields.ts";
import { admissionKinds, configurationName, conversionWebhooks } from "./webhooks.ts";

/** A rule returns a sentence for each breach. */
type Rule = (bundle: Bundle) => string[];

const maxObjects = maxPhases * maxPhaseObjects;
/** The versions are limited because the CRD check compares each served version with every other. */
const maxCrdVersions = 32;
const maxBreaches = 20;
const installerGroups =
  /^(\*|olm\.operatorframework\.io|(catalog|extension|objectdeployment)\.chandler\.dev)$/;
const webhookResources = /^(\*|(mutating|validating)webhookconfigurations?$)/i;

function repeated(names: string[]): string[] {
  const seen = new Set<string>();
  return names.filter((name) => seen.has(name) || !seen.add(name));
}

const when = (isBroken: boolean, message: string): string[] => (isBroken ? [message] : []);
const nameProblems = (sort: string, names: string[]): string[] =>
  names.flatMap((name) => {
    const problem = dnsSubdomainProblem(name);
    return problem ? [`the ${sort} name ${JSON.stringify(name)} ${problem}`] : [];
  });

const generalRules: Rule[] = [
  ({ name }) => when(!name, "its ClusterServiceVersion has no name"),
  ({ installModes }) =>
    when(
      !installModes.some((mode) => ["AllNamespaces", "OwnNamespace", "SingleNamespace"].includes(mode)),
      "it supports none of the install modes AllNamespaces, OwnNamespace and SingleNamespace",
    ),
  ({ ownsApiServices }) => when(ownsApiServices, "it owns API services, which are not supported"),
  ({ others }) =>
    others
      .filter((object) => !findShippedKind(object))
      .map(({ kind, metadata }) => `the ${kind} ${metadata.name} is of a kind that a bundle may not hold`),
  ({ deployments }) => {
    const names = deployments.map(({ name }) => name);
    return [
      ...repeated(names).map((name) => `the deployment ${name} is there twice`),
      ...nameProblems("deployment", names),
    ];
  },
  ({ crds, ownedCrds }) => {
    const names = crds.map(({ metadata }) => metadata.name);
    return [
      ...repeated(names).map((name) => `the CRD ${name} is there twice`),
      ...ownedCrds
        .map(({ name }) => name)
        .filter((name) => !names.includes(name))
        .map((name) => `it owns the CRD ${name}, but does not ship it`),
    ];
  },
  ({ crds }) =>
    crds.flatMap((crd) => {
      const [{ name }, versions] = [crd.metadata, valueAt(crd, "spec.versions")];
      return [
        ...when(
          crd.apiVersion !== "apiextensions.k8s.io/v1",
          `the CRD ${name} is not in apiextensions.k8s.io/v1`,
        ),
        ...when(
          Array.isArray(versions) && versions.length > maxCrdVersions,
          `the CRD ${name} has over ${maxCrdVersions} versions`,
        ),
      ];
    }),
];

const webhookRules: Rule[] = [
  ({ webhooks, deployments }) =>
    webhooks.flatMap(({ type, generateName, deploymentName }) => [
      ...when(
        type !== "ConversionWebhook" && !admissionKinds.has(type),
        `the webhook ${generateName} has the unknown type ${JSON.stringify(type)}`,
      ),
      ...when(
        !deployments.some(({ name }) => name === deploymentName),
        `the webhook ${generateName} names the deployment ${JSON.stringify(deploymentName)}, which is not there`,
      ),
    ]),
  ({ webhooks }) => nameProblems("webhook", webhooks.map(configurationName)),
  ({ webhooks }) =>
    repeated(webhooks.map((webhook) => `${webhook.type} ${configurationName(webhook)}`)).map(
      (name) => `the ${name} is there twice`,
    ),
  ({ webhooks }) => webhooks.filter(({ type }) => admissionKinds.has(type)).flatMap(forbiddenRules),
  (bundle) =>
    when(
      conversionWebhooks(bundle).length > 0 && bundle.installModes.some((mode) => mode !== "AllNamespaces"),
      "it has a conversion webhook, so AllNamespaces must be its only install mode",
    ),
  (bundle) => {
    const converted = conversionWebhooks(bundle).flatMap(({ conversionCRDs }) => [
      ...new Set(conversionCRDs),
    ]);
    const owned = new Set(bundle.ownedCrds.map(({ name }) => name));
    return [
      ...repeated(converted).map((name) => `two webhooks convert the CRD ${name}`),
      ...converted
        .filter((name) => !owned.has(name))
        .map((name) => `a webhook converts the CRD ${name}, which it does not own`),
      ...bundle.crds
        .filter((crd) => converted.includes(crd.metadata.name) && valueAt(crd, "spec.preserveUnknownFields"))
        .map(
          ({ metadata }) => `a webhook converts the CRD ${metadata.name}, which sets preserveUnknownFields`,
        ),
    ];
  },
];

/** An operator must not be able to stop its own removal. */
function forbiddenRules({ generateName, settings }: Webhook): string[] {
  return (settings.rules ?? []).flatMap(({ apiGroups = [], resources = [] }) =>
    apiGroups
      .filter(
        (group) =>
          installerGroups.test(group) ||
          (group === "admissionregistration.k8s.io" && resources.some((name) => webhookResources.test(name))),
      )
      .map((group) => `the webhook ${generateName} may not intercept the API group ${group}`),
  );
}

/** Throws an InvalidBundle error that names the breaches. */
export function checkBundle(bundle: Bundle): void {
  const { crds, others, deployments, webhooks, permissions, clusterPermissions } = bundle;
  if ([crds, others, deployments, webhooks, permissions, clusterPermissions].flat().length > maxObjects)
    throw invalidBundle(`it holds over ${maxObjects} objects`);
  const breaches = new Set([...generalRules, ...webhookRules].flatMap((rule) => rule(bundle)));
  if (breaches.size > 0) throw invalidBundle([...breaches].slice(0, maxBreaches).join("; "));
}

// This file picks the parts that rendering needs out of the objects of a bundle.
import type { JsonObject } from "../../../lib/json/object.ts";
import { escapeAsGo, stringifySorted } from "../../../lib/json/sorted.ts";
import { Fields } from "../fbc/fields.ts";
import { findNamesake, findShippedKind } from "./kinds.ts";
import { conform, findModel, textMap } from "./kubernetes-types.ts";
import {
  type Bundle,
  type BundleContent,
  type DeploymentSpec,
  invalidBundle,
  type KubernetesObject,
  type Permission,
  refuseIn,
  type Webhook,
} from "./model.ts";

const csvKind = "ClusterServiceVersion";
const webhookSettings = [
  "rules",
  "failurePolicy",
  "matchPolicy",
  "objectSelector",
  "sideEffects",
  "timeoutSeconds",
  "admissionReviewVersions",
  "reinvocationPolicy",
];

/** Reads a value as a Kubernetes type. `place` names it in messages. */
type Read = <T>(value: unknown, type: string, place: string) => T | undefined;

/** Throws an InvalidBundle error. */
export function parseBundle({ packageName, objects, properties }: BundleContent): Bundle {
  const unknownFields: string[] = [];
  const read: Read = <T>(value: unknown, type: string, place: string) =>
    conform(value, type, "", {
      unknown: (path) => unknownFields.push(`${place}: ${path}`),
      mistyped: (path, expected) => refuseIn(place)(`${path || "it"} must be ${expected}`),
    }) as T | undefined;

  const csvs = objects.filter(({ kind }) => kind === csvKind);
  if (csvs.length !== 1) throw invalidBundle(`it must hold one ${csvKind}, and holds ${csvs.length}`);
  const csv = new Fields(csvs[0], refuseIn(`the ${csvKind}`));
  const [metadata, spec] = [csv.object("metadata"), csv.object("spec")];
  const install = spec.object("install").object("spec");
  const annotations = read<Record<string, string>>(
    metadata.get("annotations"),
    textMap,
    "the CSV's annotations",
  );
  const warnings: string[] = [];
  const shipped = objects
    .filter(({ kind }) => kind !== csvKind)
    .map((object) => matchKind(object, warnings))
    .filter((object) => object !== undefined)
    .map((object) => parseShippedObject(object, read));
  // OLM v1 does not read these fields, so a fault in them must not make the bundle invalid.
  const lenient = new Fields(spec.raw);
  const isCrd = ({ kind }: KubernetesObject): boolean => kind === "CustomResourceDefinition";
  const permissions = (key: string): Permission[] =>
    install.objects(key).map((item) => ({
      serviceAccountName: item.text("serviceAccountName"),
      rules: read(item.get("rules"), "Array<V1PolicyRule>", `the rules in ${key}`),
    }));
  return {
    packageName,
    name: metadata.text("name"),
    annotations: withProperties(annotations ?? {}, properties),
    installModes: spec
      .objects("installModes")
      .filter((mode) => mode.isTrue("supported"))
      .map((mode) => mode.text("type")),
    ownedCrds: spec
      .object("customresourcedefinitions")
      .objects("owned")
      .map((crd) => ({ name: crd.text("name"), version: new Fields(crd.raw).text("version") })),
    ownsApiServices: spec.object("apiservicedefinitions").objects("owned").length > 0,
    minKubeVersion: lenient.text("minKubeVersion"),
    nativeAPIs: lenient
      .objects("nativeAPIs")
      .map((api) => ({ group: api.text("group"), version: api.text("version"), kind: api.text("kind") }))
      .filter(({ version, kind }) => version && kind),
    relatedImages: spec.objects("relatedImages").map((related) => related.text("image")),
    permissions: permissions("permissions"),
    clusterPermissions: permissions("clusterPermissions"),
    deployments: install.objects("deployments").map((deployment) => {
      const place = `the deployment ${deployment.text("name")}`;
      return {
        name: deployment.text("name"),
        labels: read(deployment.get("label"), textMap, place),
        spec: read<DeploymentSpec>(deployment.get("spec"), "V1DeploymentSpec", place) ?? {},
      };
    }),
    webhooks: spec.objects("webhookdefinitions").map((definition) => parseWebhook(definition, read)),
    crds: shipped.filter(isCrd),
    others: shipped.filter((object) => !isCrd(object)),
    unknownFields,
    warnings,
  };
}

/** Returns undefined for a stray, which only shares the name of its kind with one that a bundle may ship. */
function matchKind(object: JsonObject, warnings: string[]): JsonObject | undefined {
  const fields = new Fields(object, refuseIn(`a ${String(object.kind)}`));
  const typed = { apiVersion: fields.text("apiVersion"), kind: fields.text("kind") };
  const subject = `the ${typed.kind} ${fields.object("metadata").text("name")}`;
  const namesake = findNamesake(typed);
  if (!namesake) return object;
  // OLM v0 reads RBAC objects by their kind alone, and every version of them has the same fields.
  const rbac = "rbac.authorization.k8s.io";
  if (namesake.group === rbac && ["", `${rbac}/v1beta1`].includes(typed.apiVersion)) {
    warnings.push(`${subject} has ${typed.apiVersion || "no apiVersion"}, and is read as ${rbac}/v1`);
    return { ...object, apiVersion: `${rbac}/v1` };
  }
  if (!typed.apiVersion) throw invalidBundle(`${subject} has no apiVersion`);
  if (findShippedKind(typed)) return object;
  warnings.push(
    `${subject} of ${typed.apiVersion} is left out, because a bundle may hold only a ${typed.kind} of ${namesake.group || "the core group"}`,
  );
  return undefined;
}

function parseShippedObject({ status: _status, ...object }: JsonObject, read: Read): KubernetesObject {
  const fields = new Fields(object, refuseIn(`a ${String(object.kind)}`));
  const [apiVersion, kind] = [fields.text("apiVersion"), fields.text("kind")];
  const metadata = fields.object("metadata");
  const place = `the ${kind} ${metadata.text("name")}`;
  const model = findModel(apiVersion, kind);
  const annotations = read<Record<string, string>>(metadata.get("annotations"), textMap, place);
  // A Secret that was exported from a cluster repeats its data there, where a plan would show it.
  if (kind === "Secret") delete annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  return {
    ...(model ? read<JsonObject>({ ...object, metadata: null }, model, place) : object),
    apiVersion,
    kind,
    metadata: {
      name: metadata.text("name"),
      namespace: metadata.text("namespace") || undefined,
      labels: read(metadata.get("labels"), textMap, place),
      annotations,
    },
  };
}

function parseWebhook(definition: Fields, read: Read): Webhook {
  const generateName = definition.text("generateName");
  const place = `the webhook ${generateName}`;
  const settings = Object.fromEntries(webhookSettings.map((key) => [key, definition.get(key)] as const));
  const containerPort =
    read<number>(definition.get("containerPort"), "number", `the port of ${place}`) || 443;
  const targetPort = definition.get("targetPort");
  return {
    type: definition.text("type"),
    generateName,
    deploymentName: definition.text("deploymentName"),
    containerPort,
    targetPort: typeof targetPort === "string" || typeof targetPort === "number" ? targetPort : containerPort,
    path: definition.text("webhookPath") || undefined,
    conversionCRDs: definition.texts("conversionCRDs"),
    settings: read(settings, "V1MutatingWebhook", place) ?? {},
  };
}

function withProperties(annotations: Record<string, string>, extra?: JsonObject[]): Record<string, string> {
  if (!extra) return annotations;
  let own: unknown;
  try {
    own = JSON.parse(annotations["olm.properties"] || "[]");
  } catch {}
  if (!Array.isArray(own)) throw invalidBundle("the CSV's annotation olm.properties is not a JSON list");
  return { ...annotations, "olm.properties": escapeAsGo(stringifySorted([...own, ...extra])) };
}

// This file checks spec.config against the bundle that it is for.
import { conform, textMap } from "../../../artifacts/formats/bundle/kubernetes-types.ts";
import type { Bundle } from "../../../artifacts/formats/bundle/model.ts";
import { ReasonError } from "../../../lib/errors/reason-error.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import { dnsLabelProblem } from "../../generic/names.ts";
import type { DeploymentConfig, Target } from "./target.ts";

const deploymentConfigTypes: Record<keyof DeploymentConfig, string> = {
  env: "Array<V1EnvVar>",
  envFrom: "Array<V1EnvFromSource>",
  volumes: "Array<V1Volume>",
  volumeMounts: "Array<V1VolumeMount>",
  imagePullSecrets: "Array<V1LocalObjectReference>",
  tolerations: "Array<V1Toleration>",
  resources: "V1ResourceRequirements",
  nodeSelector: textMap,
  affinity: "V1Affinity",
  annotations: textMap,
};

function refuse(path: string, problem: string): never {
  throw new ReasonError("InvalidConfiguration", `spec.config.inline.${path} ${problem}`);
}

export function readConfiguration(
  bundle: Bundle,
  namespace: string,
  { watchNamespace, deploymentConfig, ...others }: JsonObject = {},
): Pick<Target, "watchNamespace" | "deploymentConfig"> {
  for (const key of Object.keys(others))
    refuse(key, "is unknown; the keys are watchNamespace and deploymentConfig");
  const problem = watchProblem(bundle, namespace, watchNamespace);
  if (problem) refuse("watchNamespace", problem);
  return {
    watchNamespace: typeof watchNamespace === "string" ? watchNamespace : undefined,
    deploymentConfig: deploymentConfig == null ? undefined : readDeploymentConfig(deploymentConfig),
  };
}

function watchProblem(
  { name, installModes }: Bundle,
  namespace: string,
  watched: unknown,
): string | undefined {
  const [all, own, single] = ["All", "Own", "Single"].map((mode) =>
    installModes.some((supported) => supported.startsWith(mode)),
  );
  if (watched == null) {
    const choice = !single ? namespace : `the namespace to watch${own ? "" : `, other than ${namespace}`}`;
    return all ? undefined : `is required, because ${name} cannot watch all namespaces; set it to ${choice}`;
  }
  if (!own && !single) return `cannot be set, because ${name} watches all namespaces only; remove it`;
  if (typeof watched !== "string") return "must be the name of a namespace";
  if (watched === namespace)
    return own
      ? undefined
      : `must differ from spec.namespace, because ${name} cannot watch its own namespace`;
  return single
    ? dnsLabelProblem(watched)
    : `must be ${namespace}, because ${name} can watch no other single namespace`;
}

function readDeploymentConfig(config: unknown): DeploymentConfig {
  if (!isJsonObject(config)) refuse("deploymentConfig", "must be an object");
  const entries = Object.entries(config).map(([key, value]): [string, unknown] => {
    const path = `deploymentConfig.${key}`;
    const type =
      member<string>(deploymentConfigTypes, key) ??
      refuse(path, `is unknown; the keys are ${Object.keys(deploymentConfigTypes).join(", ")}`);
    const conformed = conform(value, type, path, {
      unknown: (field) => refuse(field, "is not a field that Kubernetes knows; remove it"),
      mistyped: (field, expected) => refuse(field, `must be ${expected}`),
    });
    if (conformed && ["env", "volumes", "volumeMounts", "imagePullSecrets"].includes(key)) {
      const unnamed = (conformed as JsonObject[]).findIndex(({ name }) => !name);
      if (unnamed >= 0) refuse(`${path}[${unnamed}].name`, "is required");
    }
    return [key, conformed];
  });
  return Object.fromEntries(entries);
}

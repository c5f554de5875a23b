// This file writes the template of a chart of Flux objects. Helm fills in only their names and namespace.
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import { chartLayerType, checkFileSize } from "./package.ts";
import { Action, stringifyYaml } from "./yaml-text.ts";

/** A FluxRelease becomes an OCIRepository and a HelmRelease of the same name. */
export interface FluxRelease {
  /** This DNS subdomain follows the name of the enclosing Helm release in the objects' name. */
  name: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  source: {
    repository: string;
    ref: { tag?: string; digest?: string; semver?: string };
    interval: string;
    insecure?: boolean;
    pullSecretName?: string;
    certSecretName?: string;
    provider?: string;
    serviceAccountName?: string;
  };
  targetNamespace?: string;
  /** `values` overrides this text of a values file. */
  baseValues?: string;
  values?: JsonObject;
  /** These fields of the HelmRelease's spec are merged over the defaults. */
  settings?: JsonObject & { valuesFrom?: object[] };
  /** Flux installs the FluxReleases of these names first. They must be in the same chart. */
  dependsOn?: string[];
  /** Helm leaves the objects in place when it uninstalls the enclosing release. */
  isKept?: boolean;
}

/** Helm allows a release's name 53 characters. */
const nameTemplate = `{{- define "name" -}}
{{- if gt (len .) 53 -}}
{{ trunc 42 . | trimSuffix "." }}-{{ sha256sum . | trunc 10 }}
{{- else -}}
{{ . }}
{{- end -}}
{{- end -}}
`;

function nameExpression(name: string): string {
  return `include "name" (print .Release.Name ${JSON.stringify(`-${name}`)})`;
}

/** Merges as Flux and Helm do: maps are merged, and anything else is replaced. */
export function mergeValues(base: unknown, override: unknown): unknown {
  if (override === undefined) return base;
  if (!isJsonObject(base) || !isJsonObject(override)) return override;
  const keys = Object.keys({ ...base, ...override });
  return Object.fromEntries(keys.map((key) => [key, mergeValues(member(base, key), member(override, key))]));
}

export function renderFluxTemplate(releases: FluxRelease[]): string {
  let size = nameTemplate.length;
  const parts = releases.map((release, index) => {
    const documents = buildObjects(release).map((object) => `---\n${stringifyYaml(object)}`);
    const text = `{{- $name ${index === 0 ? ":=" : "="} ${nameExpression(release.name)} }}\n${documents.join("")}`;
    size += Buffer.byteLength(text);
    checkFileSize(size);
    return text;
  });
  return nameTemplate + parts.join("");
}

function buildObjects(release: FluxRelease): object[] {
  const { labels, source, targetNamespace, baseValues, values, settings, dependsOn, isKept } = release;
  const annotations = { ...release.annotations, "helm.sh/resource-policy": isKept ? "keep" : undefined };
  const name = new Action("{{ quote $name }}");
  const valuesName = new Action('{{ print $name "-values" | quote }}');
  const metadata = { name, namespace: new Action("{{ quote .Release.Namespace }}"), labels, annotations };
  const remediation = { retries: 3 };
  const repository = {
    apiVersion: "source.toolkit.fluxcd.io/v1",
    kind: "OCIRepository",
    metadata,
    spec: {
      interval: source.interval,
      url: `oci://${source.repository}`,
      ref: source.ref,
      insecure: source.insecure || undefined,
      secretRef: source.pullSecretName ? { name: source.pullSecretName } : undefined,
      certSecretRef: source.certSecretName ? { name: source.certSecretName } : undefined,
      provider: source.provider,
      serviceAccountName: source.serviceAccountName || undefined,
      layerSelector: { mediaType: chartLayerType, operation: "copy" },
    },
  };
  const defaults = {
    interval: "10m",
    chartRef: { kind: "OCIRepository", name },
    releaseName: name,
    targetNamespace,
    install: { remediation, createNamespace: targetNamespace ? true : undefined },
    upgrade: { remediation },
    test: { enable: true },
    driftDetection: { mode: "enabled" },
    dependsOn: dependsOn?.map((other) => ({ name: new Action(`{{ ${nameExpression(other)} | quote }}`) })),
    values,
  };
  const valuesFrom = [
    ...(baseValues ? [{ kind: "ConfigMap", name: valuesName, valuesKey: "values.yaml" }] : []),
    ...(settings?.valuesFrom ?? []),
  ];
  const helmRelease = {
    apiVersion: "helm.toolkit.fluxcd.io/v2",
    kind: "HelmRelease",
    metadata,
    spec: mergeValues(defaults, { ...settings, valuesFrom: valuesFrom.length > 0 ? valuesFrom : undefined }),
  };
  const configMap = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { ...metadata, name: valuesName },
    data: { "values.yaml": baseValues },
  };
  return [repository, helmRelease, ...(baseValues ? [configMap] : [])];
}

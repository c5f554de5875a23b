// This file writes the template of a chart of Flux objects. Helm fills in only their names and namespace.
import type { JsonObject } from "../../../lib/json/object.ts";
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
  };
  targetNamespace?: string;
  /** `values` overrides this text of a values file. */
  baseValues?: string;
  values?: JsonObject;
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

export function renderFluxTemplate(releases: FluxRelease[]): string {
  let size = nameTemplate.length;
  const parts = releases.map((release, index) => {
    const naming = `include "name" (print .Release.Name ${JSON.stringify(`-${release.name}`)})`;
    const documents = buildObjects(release).map((object) => `---\n${stringifyYaml(object)}`);
    const text = `{{- $name ${index === 0 ? ":=" : "="} ${naming} }}\n${documents.join("")}`;
    size += Buffer.byteLength(text);
    checkFileSize(size);
    return text;
  });
  return nameTemplate + parts.join("");
}

function buildObjects(release: FluxRelease): object[] {
  const { labels, annotations, source, targetNamespace, baseValues, values } = release;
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
      layerSelector: { mediaType: chartLayerType, operation: "copy" },
    },
  };
  const helmRelease = {
    apiVersion: "helm.toolkit.fluxcd.io/v2",
    kind: "HelmRelease",
    metadata,
    spec: {
      interval: "10m",
      chartRef: { kind: "OCIRepository", name },
      releaseName: name,
      targetNamespace,
      install: { remediation, createNamespace: targetNamespace ? true : undefined },
      upgrade: { remediation },
      test: { enable: true },
      driftDetection: { mode: "enabled" },
      valuesFrom: baseValues
        ? [{ kind: "ConfigMap", name: valuesName, valuesKey: "values.yaml" }]
        : undefined,
      values,
    },
  };
  const configMap = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { ...metadata, name: valuesName },
    data: { "values.yaml": baseValues },
  };
  return [repository, helmRelease, ...(baseValues ? [configMap] : [])];
}

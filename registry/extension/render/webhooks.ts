// This file renders the Services, admission configurations and CRDs that lead the cluster to an operator's webhooks.
import type { Bundle, Webhook } from "../../../artifacts/formats/bundle/model.ts";
import { requestCertificate } from "./certificates.ts";
import { type Generator, serviceName, type Target, webhookServers } from "./target.ts";

export const admissionKinds: ReadonlyMap<string, string> = new Map([
  ["ValidatingAdmissionWebhook", "ValidatingWebhookConfiguration"],
  ["MutatingAdmissionWebhook", "MutatingWebhookConfiguration"],
]);

export const configurationName = ({ generateName }: Webhook): string => generateName.replace(/-$/, "");

export const conversionWebhooks = ({ webhooks }: Bundle): Webhook[] =>
  webhooks.filter(({ type }) => type === "ConversionWebhook");

function clientConfig({ deploymentName, containerPort, path }: Webhook, { namespace }: Target): object {
  return { service: { namespace, name: serviceName(deploymentName), path, port: containerPort } };
}

export const webhookServices: Generator = (bundle, target) =>
  webhookServers(bundle).map((deployment) => {
    const ports = bundle.webhooks
      .filter(({ deploymentName }) => deploymentName === deployment)
      .map(({ containerPort: port, targetPort }) => ({ name: String(port), port, targetPort }))
      .sort((a, b) => a.port - b.port || Number(a.targetPort) - Number(b.targetPort));
    return {
      apiVersion: "v1",
      kind: "Service",
      metadata: {
        name: serviceName(deployment),
        namespace: target.namespace,
        annotations: requestCertificate(target, deployment).serviceAnnotations,
      },
      spec: {
        ports: [...new Map(ports.map((port) => [`${port.port} ${port.targetPort}`, port])).values()],
        selector: bundle.deployments.find(({ name }) => name === deployment)?.spec.selector?.matchLabels,
      },
    };
  });

export const admissionWebhooks: Generator = ({ webhooks }, target) =>
  webhooks.flatMap((webhook) => {
    const kind = admissionKinds.get(webhook.type);
    if (!kind) return [];
    const { namespace, watchNamespace } = target;
    const { reinvocationPolicy, ...settings } = webhook.settings;
    const name = configurationName(webhook);
    const given = target.webhookConfigurations?.find((one) => one.kind === kind && one.webhook === name);
    const namespaceSelector = watchNamespace && {
      matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: [watchNamespace] }],
    };
    return {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind,
      metadata: {
        name: given?.name ?? name,
        namespace,
        ...requestCertificate(target, webhook.deploymentName).injection,
      },
      webhooks: [
        {
          name,
          clientConfig: clientConfig(webhook, target),
          ...settings,
          ...(kind.startsWith("Mutating") && { reinvocationPolicy }),
          namespaceSelector,
        },
      ],
    };
  });

export const definitions: Generator = (bundle, target) =>
  bundle.crds.map((crd) => {
    const { metadata } = crd;
    const converter = conversionWebhooks(bundle).find(({ conversionCRDs }) =>
      conversionCRDs.includes(metadata.name),
    );
    if (!converter) return crd;
    const { labels, annotations } = requestCertificate(target, converter.deploymentName).injection;
    const webhook = {
      clientConfig: clientConfig({ ...converter, path: converter.path ?? "/" }, target),
      conversionReviewVersions: converter.settings.admissionReviewVersions,
    };
    return {
      ...crd,
      metadata: {
        ...metadata,
        labels: { ...metadata.labels, ...labels },
        annotations: { ...metadata.annotations, ...annotations },
      },
      spec: { ...(crd.spec as object), conversion: { strategy: "Webhook", webhook } },
    };
  });

// These CamelCase strings of the source are no reasons. An X stands for a part that is filled in.
const groups = {
  kinds: `Certificate ClusterExtension ClusterRole ClusterRoleBinding ClusterServiceVersion ComponentVersion ConfigMap
    ConsoleCLIDownload ConsoleLink ConsolePlugin ConsoleQuickStart ConsoleYAMLSample CSIDriver CustomResourceDefinition
    DaemonSet Deployment EndpointSlice IngressClass Issuer Job List MutatingWebhookConfiguration Namespace NetworkPolicy
    Pod PodDisruptionBudget PodMonitor PriorityClass Profile PrometheusRule Registry ReleaseBinding ReplicaSet Role
    RoleBinding RuntimeClass Secret SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview Service
    ServiceAccount ServiceMonitor StatefulSet StorageClass SubjectAccessReview Target TokenReview
    ValidatingWebhookConfiguration VerticalPodAutoscaler XList`,
  conditionTypes: `BootstrapReady BundleDeprecated ChannelDeprecated ComponentVersionResolved Established Installed
    PackageDeprecated PruneFailed Reconciling RegistryResolved ReleasesResolved Serving Stalled`,
  valuesOfFields: `Active AllNamespaces Allow Breaking Bundle Catalog Cluster Deny Fail False IfNoController IfUnused
    Inline Install MutatingAdmissionWebhook Namespaced None OwnNamespace Prevent Replace Strict True Unclassified
    Uninstall Unknown ValidatingAdmissionWebhook Webhook`,
  requests: `All CreateOptions DeleteOptions DoesNotExist Exact Exists FieldsV1 Foreground Gt In ListOptions Lt NotIn
    NotOlderThan Orphan ResourceVersion UpdateOptions`,
  httpErrors: "AlreadyExists BadRequest Conflict Forbidden InsufficientStorage RequestEntityTooLarge Timeout",
  statesOfPods: "CrashLoopBackOff ErrImageNeverPull ErrImagePull ImagePullBackOff InvalidImageName",
  internalStates: "Accepted Inactive NeedsReplace Refused",
  errorClasses: "AbortError BudgetError ExpressionError MissingDataError ParseError ReasonError",
  partsOfNames: `GiB HttpHeaders Items KiB Length Major MiB Minor Mutating MyName MyValue NaN Own Patch Properties Single
    V1Affinity V1DeploymentSpec V1JSONSchemaProps V1MutatingWebhook V1ResourceRequirements XGi XInf XMi`,
};

export const otherWords = new Set(Object.values(groups).flatMap((words) => words.split(/\s+/)));

/** The causes of an HTTP error have a field `reason` too. These are Kubernetes' own, and reach no condition. */
export const errorCauses =
  /^(FieldValue\w+|FieldManagerConflict|NamespaceTerminating|ResourceVersionTooLarge)$/;

import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { clusterExtensions } from "../../registry/extension/cluster-extension.ts";
import { clusterObjectDeployments } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { clusterObjectSets } from "../../registry/objectdeployment/cluster-object-set.ts";
import { type Draft, type Origin, objectsIn, renameKey } from "./draft.ts";

export const olmGroup = "olm.operatorframework.io";

const watchAnnotation = `${olmGroup}/watch-namespace`;

export const olm: Origin = {
  group: olmGroup,
  versions: ["v1"],
  kinds: {
    ClusterCatalog: { to: clusterCatalogs },
    ClusterExtension: { to: clusterExtensions, adapt: adaptExtension },
    ClusterObjectDeployment: {
      to: clusterObjectDeployments,
      adapt: (draft) => adaptPhases(draft, "spec.template.spec"),
    },
    ClusterObjectSet: { to: clusterObjectSets, adapt: adaptSet },
    ClusterExtensionRevision: "Chandler makes the revisions of an extension itself",
  },
};

function adaptExtension(draft: Draft): void {
  draft.drop(
    "spec.serviceAccount",
    "it has no effect; to install as an account, set spec.install.impersonate",
    "note",
  );
  // Before spec.config, an annotation chose the namespace to watch.
  const annotations = draft.objectAt("metadata.annotations");
  const watchNamespace = annotations[watchAnnotation];
  if (!watchNamespace || draft.at("spec.config")) return;
  draft.objectAt("spec").config = { configType: "Inline", inline: { watchNamespace } };
  delete annotations[watchAnnotation];
  if (Object.keys(annotations).length === 0) delete draft.objectAt("metadata").annotations;
}

/** The earlier shape of a set has no group, and holds the deadline itself. */
function adaptSet(draft: Draft): void {
  const spec = draft.objectAt("spec");
  const group = /^(.+)-\d+$/.exec(draft.at("metadata.name") as string)?.[1];
  if (group) spec.group ??= group;
  draft.drop("spec.progressDeadlineMinutes", "only a ClusterObjectDeployment has a deadline");
  adaptPhases(draft, "spec");
}

function adaptPhases(draft: Draft, path: string): void {
  const members = draft.objectsAt(`${path}.phases`).flatMap((phase) => objectsIn(phase.objects));
  for (const one of members) nameType(one);
  if (members.some(({ secretRef }) => isJsonObject(secretRef) && !secretRef.namespace))
    draft.warn(
      "a secretRef without a namespace now means Chandler's namespace, not OLM's; name the namespace",
    );
}

function nameType(one: JsonObject): void {
  if (one.type) return;
  if (one.object) {
    renameKey(one, "object", "inlineManifest");
    one.type = "InlineManifest";
  } else if (one.ref) {
    renameKey(one, "ref", "secretRef");
    one.type = "SecretReference";
  }
}

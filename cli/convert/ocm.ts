import { isJsonObject } from "../../lib/json/object.ts";
import { components } from "../../registry/discovery/component.ts";
import { discoveries } from "../../registry/discovery/discovery.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import { type Draft, type Origin, renameKey } from "./draft.ts";

const group = "delivery.ocm.software";

/** String literals are matched too, so that what they hold is passed over. */
const aliasOrString = /(?<![\w.])identity(?:\.name\b|\[(["'])name\1\])|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/g;

export const ocm: Origin = {
  group,
  versions: ["v1alpha1"],
  kinds: {
    Repository: { to: repositories, adapt: adaptRepository },
    Component: { to: components, adapt: adaptComponent },
    Discovery: { to: discoveries, adapt: adaptDiscovery },
    Resource: "Chandler has no such kind; a Discovery's resource.location gives the address of a resource",
    Deployer: "Chandler has no such kind; a Release or a ClusterObjectDeployment does that job",
  },
};

function adaptConfig(draft: Draft): void {
  for (const reference of draft.objectsAt("spec.ocmConfig"))
    if (reference.apiVersion === `${group}/v1alpha1`) reference.apiVersion = components.apiVersion;
}

function adaptRepository(draft: Draft): void {
  adaptConfig(draft);
  if (draft.at("spec.repositorySpec.filePath"))
    draft.note("spec.repositorySpec.filePath is now a path below the server's --source-root");
}

function adaptComponent(draft: Draft): void {
  adaptConfig(draft);
  if (draft.at("spec.semverFilter"))
    draft.note("spec.semverFilter has no effect in the OCM controller, and does filter here");
  if (draft.objectsAt("spec.verify").length > 0)
    draft.note("with spec.verify, every reference in the graph must carry a digest");
}

/** Two designs share this kind: the first, with discoveryFields, and its successor, with extract. */
function adaptDiscovery(draft: Draft): void {
  const selectors = ["reference", "component", "resource"].map((name) =>
    draft.objectAt(`spec.${name}Selector`),
  );
  const isFirstDesign =
    ["discoveryFields", "recursive"].some((field) => draft.at(`spec.${field}`) != null) ||
    selectors.some(({ matchExpressions }) => matchExpressions);
  if (isFirstDesign) adaptFirstDesign(draft);
  else adaptSuccessor(draft);
  draft.drop("spec.ocmConfig", "the Component fetches the graph, so put it there");
  draft.drop("spec.onResolutionError", "set the Component's spec.onMissingReference instead");
  if (draft.at("spec.suspend") === false) delete draft.objectAt("spec").suspend;
  draft.drop("spec.suspend", "suspend the Component instead");
  draft.note("the answer is the DiscoveryResult of the same name, not this object's status");
}

function adaptFirstDesign(draft: Draft): void {
  draft.drop("spec.recursive", "the whole graph is read; narrow it with componentSelector");
  // Upstream, any referenceSelector leaves the root out. Here only one with a clause does.
  const selector = draft.at("spec.referenceSelector");
  if (
    isJsonObject(selector) &&
    Object.values(selector).every((clause) => Object.keys(clause ?? {}).length === 0)
  )
    selector.matchExpressions = [{ key: "name", operator: "Exists" }];

  const fields = draft.objectAt("spec.discoveryFields");
  for (const [key, path] of Object.entries(fields)) {
    if (typeof path !== "string" || /^(component|resource)\./.test(path)) continue;
    delete fields[key];
    draft.note(`spec.discoveryFields.${key} is left out: it never gave a value`);
  }
  const paths = Object.values(fields).map(String);
  if (paths.length > 0 && !paths.some((path) => path.startsWith("resource.")))
    draft.note("no path starts `resource.`, so there is now a row per component, not per resource");
}

/** In the successor, a reference's `name` is its alias, which is `referenceName` here. */
function adaptSuccessor(draft: Draft): void {
  const selector = draft.objectAt("spec.referenceSelector");
  const identity = draft.objectAt("spec.referenceSelector.matchIdentity");
  // A name with a slash is a component's name, as the first design means it.
  if (typeof identity.name === "string" && !identity.name.includes("/"))
    renameKey(identity, "name", "referenceName");
  if (typeof selector.expression === "string")
    selector.expression = selector.expression.replace(aliasOrString, (text) =>
      text.startsWith("identity") ? text.replace("name", "referenceName") : text,
    );
  if (draft.at("spec.resourceSelector") && !draft.at("spec.extract.byResources"))
    draft.note("a component that resourceSelector leaves without resources stays in the results");
}

// These roles give Kubernetes' admin, edit and view roles access to an operator's kinds. They are named as in OLM v0.
import type { KubernetesObject, PolicyRule } from "../../../artifacts/formats/bundle/model.ts";
import { Fields } from "../../../artifacts/formats/fbc/fields.ts";
import type { Generator } from "./target.ts";

const edit = ["create", "update", "patch", "delete"];
const view = ["get", "list", "watch"];

function aggregatedRole(name: string, level: string, rule: PolicyRule): KubernetesObject {
  const labels = { [`rbac.authorization.k8s.io/aggregate-to-${level}`]: "true" };
  return {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: { name, labels },
    rules: [rule],
  };
}

export const userRoles: Generator = ({ crds, ownedCrds }, target) =>
  (target.userRoles ? crds : []).flatMap((crd) => {
    const [{ name }, spec] = [crd.metadata, new Fields(crd).object("spec")];
    const served = spec
      .objects("versions")
      .filter((version) => version.isTrue("served"))
      .map((version) => version.text("name"));
    // OLM v0 makes the roles for each version that the CSV owns. A CRD that the CSV does not list is the bundle's too.
    const owned = ownedCrds.filter((one) => one.name === name && one.version).map(({ version }) => version);
    const resource = { apiGroups: [spec.text("group")], resources: [spec.object("names").text("plural")] };
    const definition = {
      apiGroups: ["apiextensions.k8s.io"],
      resources: ["customresourcedefinitions"],
      resourceNames: [name],
    };
    const admin = target.avoidsWildcards ? [...view, ...edit, "deletecollection"] : ["*"];
    return (owned.length > 0 ? owned : served).flatMap((version) => [
      ...Object.entries({ admin, edit, view }).map(([level, verbs]) =>
        aggregatedRole(`${name}-${version}-${level}`, level, { ...resource, verbs }),
      ),
      aggregatedRole(`${name}-${version}-crdview`, "view", { ...definition, verbs: ["get"] }),
    ]);
  });

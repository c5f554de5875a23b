// Chandler grants a CSV's permissions under other names than OLM v0, whose roles would outlive every upgrade.
import { type ClusterClient, listPages } from "../../../cluster/client.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { extensionOf } from "../../../registry/extension/labels.ts";
import { permissionChanges } from "../../../registry/extension/plan/permissions.ts";
import type { Manifest } from "../../../registry/objectdeployment/manifest.ts";
import { isHeld } from "../../../registry/objectdeployment/ownership.ts";
import type { Dependent } from "../dependents.ts";
import { remove } from "../disown.ts";

const apiVersion = "rbac.authorization.k8s.io/v1";

export async function listRbac(client: ClusterClient): Promise<Manifest[]> {
  const objects: Manifest[] = [];
  for (const kind of ["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"])
    for await (const { items } of listPages<Manifest>(
      client,
      `/apis/${apiVersion}/${kind.toLowerCase()}s`,
      {},
    ))
      objects.push(...(items ?? []).map((item) => ({ ...item, apiVersion, kind })));
  return objects;
}

const refersTo = (role: Manifest, binding: Manifest): boolean =>
  valueAt(binding, "roleRef.kind") === role.kind &&
  valueAt(binding, "roleRef.name") === role.metadata.name &&
  (role.kind === "ClusterRole" || role.metadata.namespace === binding.metadata.namespace);

/**
 * Deletes each of OLM's generated roles, with its binding, if the extension's own grant all that they do.
 * A role that someone else has bound stays.
 */
export async function removeReplacedRbac(
  client: ClusterClient,
  extension: string,
  unused: Dependent[],
  all: Manifest[],
): Promise<void> {
  const paths = new Map(
    unused
      .filter(({ metadata }) => metadata.labels?.["olm.owner"])
      .map(({ metadata, path }) => [metadata.uid, path]),
  );
  const own = all.filter((one) => extensionOf(one) === extension && isHeld(one));
  const generated = all.filter(({ metadata }) => paths.has(metadata.uid));
  const roles = generated.filter(({ kind }) => kind.endsWith("Role"));
  await inParallel(roles, async (role) => {
    const bindings = all.filter((one) => refersTo(role, one));
    const [replaced, needed] = [[] as Manifest[], [] as Manifest[]];
    for (const binding of bindings) {
      const isReplaced =
        generated.includes(binding) && permissionChanges([role, binding], own)?.lost.length === 0;
      (isReplaced ? replaced : needed).push(binding);
    }
    // The role goes first, since a later run could not tell it from one that never had a binding.
    if (replaced.length > 0 && needed.length === 0) replaced.unshift(role);
    for (const { metadata } of replaced) await remove(client, paths.get(metadata.uid) as string);
  });
  // A binding that has lost its role grants nothing.
  const dangling = generated.filter((one) => one.roleRef && !all.some((role) => refersTo(role, one)));
  await inParallel(dangling, ({ metadata }) => remove(client, paths.get(metadata.uid) as string));
}

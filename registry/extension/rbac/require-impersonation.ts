// With --require-impersonation, writing an extension, object deployment or object set lends its writer no
// more than a service account that the writer may impersonate anyway.
import type { Account } from "../../../cluster/client.ts";
import type { AccessAttributes, Decision, User } from "../../../cluster/reviews.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { forbidden } from "../../generic/errors.ts";
import type { KubeObject } from "../../generic/object-meta.ts";
import { type Admission, type Attributes, admitAll } from "../../generic/writes/admission.ts";
import type { ClusterObjectDeployment } from "../../objectdeployment/cluster-object-deployment.ts";
import { type ClusterObjectSet, clusterObjectSets } from "../../objectdeployment/cluster-object-set.ts";
import type { Rollout } from "../../objectdeployment/rollout-fields.ts";
import { type ClusterExtension, clusterExtensions } from "../cluster-extension.ts";
import { extensionOf } from "../labels.ts";
import { installerAccount } from "./account.ts";

interface Host {
  /** A standalone server has only its admin, whom nothing is refused. */
  reviewAccess?(this: void, user: User, attributes: AccessAttributes): Promise<Decision>;
  /** A Secret of manifests is in this namespace unless it names another. */
  cluster?: { namespace: string };
  admit?: Admission;
}

/** This is what an object asks Chandler to do on its writer's behalf. */
interface Delegation {
  field: string;
  account?: Account;
  rollout?: Rollout;
}

function readDelegation({ kind }: Attributes, object: KubeObject): Delegation | undefined {
  if (kind.apiVersion === clusterExtensions.apiVersion && kind.kind === clusterExtensions.kind)
    return {
      field: "spec.install.impersonate",
      account: installerAccount((object as ClusterExtension).spec),
    };
  if (kind.apiVersion !== clusterObjectSets.apiVersion) return undefined;
  const { spec } = object as ClusterObjectDeployment | ClusterObjectSet;
  return {
    field: "spec.impersonate",
    account: spec.impersonate,
    rollout: "template" in spec ? spec.template.spec : spec,
  };
}

const intentOf = (object: KubeObject): unknown => [(object as { spec?: unknown }).spec, extensionOf(object)];

/** Returns the host's admission, with this check before it. */
export function requireImpersonation(host: Host): Admission {
  const { admit = admitAll } = host;
  return {
    mutate: (write) => admit.mutate(write),
    async validate(write) {
      const problem = await findProblem(host, write);
      if (problem) throw forbidden(write.kind, write.object?.metadata.name ?? "", problem);
      await admit.validate(write);
    },
  };
}

async function findProblem({ reviewAccess, cluster }: Host, write: Attributes): Promise<string | undefined> {
  const { object, old } = write;
  const user = write.options.caller?.user;
  // Controllers only pass on what a user was allowed to ask for.
  const delegation = user && object && readDelegation(write, object);
  if (!delegation || jsonEqual(intentOf(object), old && intentOf(old))) return undefined;
  const { field, account, rollout } = delegation;
  if (!account && (!old || readDelegation(write, old)?.account))
    return `this server runs with --require-impersonation; set ${field}`;

  const may = async (verb: string, resource: string, namespace?: string, name?: string): Promise<boolean> =>
    !reviewAccess ||
    (await reviewAccess(user, { resourceAttributes: { verb, group: "", resource, namespace, name } }))
      .allowed;
  // An extension sets the account of its deployment, which would then apply this writer's template.
  const isOfExtension = rollout && [object, old].some((one) => one && extensionOf(one));
  if (isOfExtension && !(await may("impersonate", "serviceaccounts")))
    return `User "${user.username}" may not impersonate every service account, and so may change it only through its extension`;
  // An object from before the flag still acts with Chandler's own rights, which equal those of every account.
  if (!(await may("impersonate", "serviceaccounts", account?.namespace, account?.serviceAccountName)))
    return account
      ? `User "${user.username}" may not impersonate the service account ${account.namespace}/${account.serviceAccountName}`
      : `User "${user.username}" may not impersonate every service account, and so must set ${field}`;

  // Chandler reads Secrets with its own rights, and would apply their content where the writer can see it.
  const references =
    rollout?.phases.flatMap(({ objects = [] }) => objects.flatMap(({ secretRef }) => secretRef ?? [])) ?? [];
  const secrets = new Set(
    references.map(({ namespace = cluster?.namespace, name }) => `${namespace}/${name}`),
  );
  const unreadable = await inParallel([...secrets], async (secret) =>
    (await may("get", "secrets", ...secret.split("/"))) ? [] : [secret],
  );
  const [first] = unreadable.flat();
  return first && `User "${user.username}" may not get the Secret ${first}`;
}

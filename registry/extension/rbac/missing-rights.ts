// This check compares the rights that an installer account holds with those that it needs.
import type { PolicyRule } from "../../../artifacts/formats/bundle/model.ts";
import { type Account, type ClusterClient, ClusterError } from "../../../cluster/client.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import type { Problem } from "../../../lib/errors/reason-error.ts";
import { groupBy } from "../../objectdeployment/group-by.ts";
import type { Manifest } from "../../objectdeployment/manifest.ts";

/** A Right is one verb on one resource or URL. */
interface Right {
  verb: string;
  group?: string;
  resource?: string;
  name?: string;
  path?: string;
}

interface RulesReview {
  resourceRules?: PolicyRule[];
  nonResourceRules?: PolicyRule[];
  /** The cluster has an authorizer that cannot list its rules. */
  incomplete?: boolean;
}

const reviewsPath = "/apis/authorization.k8s.io/v1";
/** No namespace can have this name, so only cluster-wide bindings apply in it. */
const noNamespace = "cluster.scope";
/** A rule is the product of its lists, which a small bundle can make huge. The dry run judges the rest. */
const maxRights = 50_000;
const maxAccessReviews = 200;
const maxListed = 40;

function* expand({
  verbs = [],
  apiGroups = [],
  resources = [],
  resourceNames,
  nonResourceURLs = [],
}: PolicyRule): Generator<Right> {
  for (const path of nonResourceURLs) for (const verb of verbs) yield { verb, path };
  if (verbs.length === 0 || resources.length === 0) return;
  for (const group of apiGroups)
    for (const resource of resources)
      for (const name of resourceNames?.length ? resourceNames : [undefined])
        for (const verb of verbs) yield { verb, group, resource, name };
}

/** This is the test by which RBAC decides whether one may grant a right. */
function covers(rule: PolicyRule, { verb, group = "", resource = "", name, path }: Right): boolean {
  const has = (list: string[] = [], item = ""): boolean => list.includes("*") || list.includes(item);
  if (!has(rule.verbs, verb)) return false;
  if (path)
    return !!rule.nonResourceURLs?.some(
      (url) => url === path || (url.endsWith("*") && path.startsWith(url.slice(0, -1))),
    );
  const [, subresource] = resource.split("/");
  return (
    has(rule.apiGroups, group) &&
    (has(rule.resources, resource) || (!!subresource && has(rule.resources, `*/${subresource}`))) &&
    (!rule.resourceNames?.length || (!!name && rule.resourceNames.includes(name)))
  );
}

async function review<T>(client: ClusterClient, kind: string, spec: object): Promise<T> {
  const body = { apiVersion: "authorization.k8s.io/v1", kind, spec };
  return (await client.request<{ status: T }>("POST", `${reviewsPath}/${kind.toLowerCase()}s`, { body }))
    .status;
}

async function findMissing(
  client: ClusterClient,
  { metadata: { namespace }, rules }: Manifest,
): Promise<Right[]> {
  const held = await review<RulesReview>(client, "SelfSubjectRulesReview", {
    namespace: namespace ?? noNamespace,
  });
  const heldRules = [...(held.resourceRules ?? []), ...(held.nonResourceRules ?? [])];
  const needed: Right[] = [];
  for (const rule of rules as PolicyRule[])
    for (const right of expand(rule)) if (needed.push(right) >= maxRights) break;
  const missing = needed.filter((right) => !heldRules.some((rule) => covers(rule, right)));
  if (!held.incomplete) return missing;
  const confirmed = await inParallel(missing.slice(0, maxAccessReviews), async (right) => {
    const { verb, path, group, name } = right;
    const [resource, subresource] = right.resource?.split("/") ?? [];
    const spec = path
      ? { nonResourceAttributes: { verb, path } }
      : { resourceAttributes: { verb, namespace, group, resource, subresource, name } };
    return (await review<{ allowed: boolean }>(client, "SelfSubjectAccessReview", spec)).allowed
      ? []
      : [right];
  });
  return confirmed.flat();
}

/** Writes one phrase for each resource and set of verbs, such as `create, patch deployments.apps (web) in apps`. */
function describeRights(rights: Right[], namespace: string | undefined): string[] {
  const targetOf = ({ path, resource, group }: Right): string =>
    path ?? [resource, group].filter(Boolean).join(".");
  const objects = groupBy(rights, (right) => [targetOf(right), right.name]).map((same) => ({
    phrase: `${[...new Set(same.map(({ verb }) => verb))].join(", ")} ${targetOf(same[0])}`,
    name: same[0].name,
  }));
  return groupBy(objects, ({ phrase, name }) => [phrase, !name]).map((same) => {
    const names = same.flatMap(({ name }) => name ?? []);
    const listed = names.slice(0, 3).join(", ") + (names.length > 3 ? `, and ${names.length - 3} more` : "");
    return `${same[0].phrase}${listed && ` (${listed})`}${namespace ? ` in ${namespace}` : ""}`;
  });
}

/** Returns the blocker InsufficientPermissions unless the account holds all that `installerRbac` would grant. */
export async function checkRights(
  client: ClusterClient,
  account: Account,
  installerRbac: Manifest[],
): Promise<Problem[]> {
  const reason = "InsufficientPermissions";
  const subject = `the service account ${account.namespace}/${account.serviceAccountName}`;
  try {
    const roles = installerRbac.filter(({ rules }) => rules);
    const lists = await inParallel(roles, async (role) =>
      describeRights(await findMissing(client.impersonating(account), role), role.metadata.namespace),
    );
    const missing = lists.flat();
    const more = missing.length > maxListed ? [`and ${missing.length - maxListed} more`] : [];
    const list = [...missing.slice(0, maxListed), ...more].join("; ");
    const message = `${subject} lacks these rights: ${list}. chandler plan --rbac prints roles that suffice`;
    return missing.length > 0 ? [{ reason, message }] : [];
  } catch (error) {
    if (!ClusterError.is(error, 403)) throw error;
    return [{ reason, message: `Chandler cannot act as ${subject}: ${(error as Error).message}` }];
  }
}

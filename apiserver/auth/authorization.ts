import type { AccessAttributes, Decision, User } from "../../cluster/reviews.ts";
import { ApiError, forbidden } from "../../registry/generic/errors.ts";
import type { Access } from "../../registry/generic/kind.ts";
import type { RequestInfo } from "../request-info.ts";

export const mastersGroup = "system:masters";

export type ReviewAccess = (user: User, attributes: AccessAttributes) => Promise<Decision>;

/** Lets `system:masters` pass, and asks the cluster about everyone else. Without a cluster they are refused. */
export class Authorizer {
  readonly #review: ReviewAccess;

  constructor(review: ReviewAccess = async () => ({ allowed: false })) {
    this.#review = review;
  }

  async authorizeRequest(user: User, { resource, method, path }: RequestInfo): Promise<void> {
    if (resource) return this.authorize(user, resource);
    const verb = method.toLowerCase();
    const refusal = await this.#findRefusal(user, { nonResourceAttributes: { path, verb } });
    if (refusal === undefined) return;
    const why = `User ${JSON.stringify(user.username)} cannot ${verb} path ${JSON.stringify(path)}${refusal}`;
    throw new ApiError("Forbidden", `forbidden: ${why}`);
  }

  async authorize(user: User, access: Access): Promise<void> {
    const refusal = await this.#findRefusal(user, { resourceAttributes: access });
    if (refusal === undefined) return;
    const { verb, group, resource, subresource, namespace, name = "" } = access;
    const what = subresource ? `${resource}/${subresource}` : resource;
    const scope = namespace ? `in the namespace "${namespace}"` : "at the cluster scope";
    const why = `User ${JSON.stringify(user.username)} cannot ${verb} resource "${what}" in API group "${group}" ${scope}${refusal}`;
    throw forbidden({ group, plural: resource }, name, why);
  }

  /** Returns undefined when access is allowed, and else the cluster's addition to the message. */
  async #findRefusal(user: User, attributes: AccessAttributes): Promise<string | undefined> {
    if (user.groups.includes(mastersGroup)) return undefined;
    const { allowed, reason } = await this.#review(user, attributes);
    if (allowed) return undefined;
    return reason ? `: ${reason}` : "";
  }
}

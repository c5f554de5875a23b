import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { ClusterClient } from "./client.ts";
import { retryTransient } from "./retry.ts";

export interface User {
  username: string;
  uid?: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

export type AccessAttributes =
  { resourceAttributes: object } | { nonResourceAttributes: { path: string; verb: string } };

export interface Decision {
  allowed: boolean;
  reason?: string;
}

const cacheMs = 10_000;
const attempts = 5;
const timeoutMs = 10_000;
/** Anonymous clients can cause token reviews, and must not be able to flood the cluster with them. */
const maxPendingTokenReviews = 100;

/** Asks the cluster who a user is and what they may do. Approvals and denials are cached briefly. */
export class Reviews {
  readonly #client: ClusterClient;
  readonly #answers = new LRUCache<string, Promise<unknown>>({ max: 10_000, ttl: cacheMs });
  #pendingTokenReviews = 0;

  constructor(client: ClusterClient) {
    this.#client = client;
  }

  async reviewToken(token: string): Promise<User | undefined> {
    const { authenticated, user } = await this.#cached(token, async () => {
      if (this.#pendingTokenReviews >= maxPendingTokenReviews)
        throw new Error("too many tokens are waiting for review");
      this.#pendingTokenReviews++;
      try {
        return await this.#review<{ authenticated?: boolean; user: User }>(
          "authentication.k8s.io",
          "TokenReview",
          { token },
        );
      } finally {
        this.#pendingTokenReviews--;
      }
    });
    return authenticated ? { ...user, groups: user.groups ?? [] } : undefined;
  }

  reviewAccess({ username, ...identity }: User, attributes: AccessAttributes): Promise<Decision> {
    const spec = { user: username, ...identity, ...attributes };
    return this.#cached(spec, () => this.#review("authorization.k8s.io", "SubjectAccessReview", spec));
  }

  /** Returns the user that the cluster authenticates Chandler as. */
  async ownUser(): Promise<User> {
    const { userInfo } = await this.#cached({}, () =>
      this.#review<{ userInfo: User }>("authentication.k8s.io", "SelfSubjectReview"),
    );
    return { ...userInfo, groups: userInfo.groups ?? [] };
  }

  #cached<T>(question: string | object, ask: () => Promise<T>): Promise<T> {
    const key = createHash("sha256").update(JSON.stringify(question)).digest("base64");
    let answer = this.#answers.get(key) as Promise<T> | undefined;
    if (!answer) {
      answer = ask();
      this.#answers.set(key, answer);
      answer.catch(() => this.#answers.delete(key));
    }
    return answer;
  }

  async #review<T>(group: string, kind: string, spec?: object): Promise<T> {
    const body = { apiVersion: `${group}/v1`, kind, spec };
    const path = `/apis/${group}/v1/${kind.toLowerCase()}s`;
    const send = (): Promise<{ status: T }> =>
      this.#client.request("POST", path, { body, signal: AbortSignal.timeout(timeoutMs) });
    // A client is waiting for the answer, so the attempts end whatever pause the cluster asks for.
    return (await retryTransient(attempts, send, AbortSignal.timeout(2 * timeoutMs))).status;
  }
}

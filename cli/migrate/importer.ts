// The importer creates Chandler's copies of OLM's objects, and waits for them.
import { setTimeout as delay } from "node:timers/promises";
import { ClusterError } from "../../cluster/client.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { findCondition, type ReconciledStatus } from "../../registry/generic/conditions.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Connection } from "../connection.ts";
import { convertObject, type Outcome } from "../convert/convert-object.ts";
import { withProgress } from "../terminal/progress.ts";
import { tell } from "../terminal/style.ts";
import { fieldManager, migratedAnnotation } from "./disown.ts";
import type { OlmCatalog } from "./olm.ts";

const pollMs = 200;

/** Argo CD, kapp and kubectl prune what bears their label and is not in their files, which uninstalls an operator. */
const pruningLabels = [
  "app.kubernetes.io/instance",
  "argocd.argoproj.io/instance",
  "kapp.k14s.io/app",
  "applyset.kubernetes.io/part-of",
];

type Original = Pick<OlmCatalog, "object" | "peers">;

export function convertCopy<T extends KubeObject>({ object, peers }: Original): Outcome & { copy: T } {
  const copy = cloneJson(object);
  // Whatever owns OLM's object must not take an operator along when it goes.
  delete copy.metadata.ownerReferences;
  delete copy.metadata.finalizers;
  delete copy.metadata.annotations?.[migratedAnnotation];
  delete copy.metadata.annotations?.["argocd.argoproj.io/tracking-id"];
  for (const label of pruningLabels) delete copy.metadata.labels?.[label];
  return { ...convertObject(copy, peers), copy: copy as unknown as T };
}

/** Returns Chandler's copy of an object, and throws if there can be none. */
export function convertForImport<T extends KubeObject>(original: Original): T {
  const { kind, metadata } = original.object;
  const { copy, obstacle, remarks, refusals } = convertCopy<T>(original);
  if (obstacle) throw new Error(obstacle);
  if (refusals.length > 0) throw new Error(`Chandler would refuse it: ${refusals.join("; ")}`);
  // The cluster's reply was parsed into doubles, so the exact value of such a number is lost.
  JSON.stringify(copy, (key, value: unknown) => {
    if (Number.isInteger(value) && !Number.isSafeInteger(value))
      throw new Error(
        `its field ${key} holds an integer beyond 2^53, which would be rounded; write it as a string`,
      );
    return value;
  });
  for (const { level, message } of remarks)
    if (level === "warning") tell(`${kind} ${metadata.name}: ${message}`, level);
  return copy;
}

export class Importer {
  readonly connection: Connection;
  readonly #timeoutMs: number;

  constructor(connection: Connection, timeoutMs: number) {
    this.connection = connection;
    this.#timeoutMs = timeoutMs;
  }

  async create(collection: string, body: object): Promise<void> {
    await this.connection.client.request("POST", `${collection}?fieldManager=${fieldManager}`, { body });
  }

  /** Waits for a condition, across restarts of the server. Throws with the object's message if it stays false. */
  waitForCondition(path: string, what: string, type: string): Promise<void> {
    return withProgress(`Waiting for ${what}`, async () => {
      let lastMessage = "nothing has handled it";
      for (const deadline = Date.now() + this.#timeoutMs; Date.now() < deadline; await delay(pollMs)) {
        try {
          const { metadata, status } = await this.connection.client.request<
            KubeObject & { status: ReconciledStatus }
          >("GET", path);
          if (status.observedGeneration !== metadata.generation) continue;
          if (findCondition(status, type)?.status === "True") return;
          lastMessage = findCondition(status, "Ready")?.message ?? lastMessage;
          if (findCondition(status, "Stalled")?.status === "True")
            throw new Error(`${what} is stalled: ${lastMessage}`);
        } catch (error) {
          if (!(error instanceof ClusterError && error.isTransient)) throw error;
          lastMessage = error.message;
        }
      }
      throw new Error(
        `${what} is not ${type.toLowerCase()} after ${this.#timeoutMs / 1000} s: ${lastMessage}`,
      );
    });
  }
}

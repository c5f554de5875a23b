// Rollouts and plans write and try manifests through this file alone, so they cannot disagree.
import { type ClusterClient, ClusterError } from "../../../cluster/client.ts";
import type { Location } from "../../../cluster/resource-mapper.ts";
import { isSecret, type Manifest } from "../manifest.ts";
import { withKeptTemplate } from "./kept-template.ts";
import { withoutRepeatedKeys } from "./repeated-keys.ts";
import { findReplaceObstacle, isImmutableChange } from "./replace.ts";
import { claimStaleFields, findSwitches, withUnions } from "./unions.ts";

export interface ApplyRequest {
  client: ClusterClient;
  location: Location;
  manifest: Manifest;
  /** The apply holds only for this version of the object or, without one, only while there is none. */
  live: Manifest | undefined;
}

export interface Refusal {
  /** An object needs replacing when only immutable fields stand in the way, and it can safely be created again. */
  outcome: "NeedsReplace" | "Refused";
  /** The message never quotes a Secret. */
  message: string;
  /** The cluster names these fields as causes. */
  fields: string[];
  code: number;
  /** The same manifest will be refused again until a person changes it, or a policy. */
  isFinal: boolean;
}

export type ApplyResult = { outcome: "Accepted"; result: Manifest } | Refusal;

/** Asks the cluster what applying would do. Only a conflict, a 429 or a failure to reach it is thrown. */
export async function dryRunApply(request: ApplyRequest): Promise<ApplyResult> {
  const answer = await settle(request, () => send(request, true));
  const { live } = request;
  if (answer.outcome === "Accepted" || !live || !isImmutableChange(answer)) return answer;
  const obstacle = await findReplaceObstacle({ ...request, manifest: toBody(request), live });
  return obstacle
    ? { ...answer, message: `it cannot be replaced, because ${obstacle}: ${answer.message}` }
    : { ...answer, outcome: "NeedsReplace" };
}

/** Applies the manifest. It throws what `dryRunApply` throws, and never replaces an object. */
export function apply(request: ApplyRequest): Promise<ApplyResult> {
  return settle(request, () => send(request, false));
}

function toBody({ manifest, location }: ApplyRequest): Manifest {
  const namespace = location.isNamespaced ? manifest.metadata.namespace : undefined;
  return { ...manifest, metadata: { ...manifest.metadata, namespace } };
}

async function send(request: ApplyRequest, isDryRun: boolean): Promise<Manifest> {
  const { client, live } = request;
  const { path } = request.location;
  const body = withoutRepeatedKeys(withKeptTemplate(toBody(request), live));
  const applyTo = (current: Manifest | undefined, manifest: Manifest, dryRun: boolean): Promise<Manifest> => {
    // A create ignores version 1 and no object has it, so this never overwrites an object that appeared meanwhile.
    const { uid, resourceVersion = "1" } = current?.metadata ?? {};
    return client.apply(
      path,
      { ...manifest, metadata: { ...manifest.metadata, uid, resourceVersion } },
      dryRun,
    );
  };
  try {
    return await applyTo(live, body, isDryRun);
  } catch (error) {
    const switches = live && ClusterError.is(error, 422) ? findSwitches(body, live) : [];
    if (!live || switches.length === 0) throw error;
    // No dry run of an apply can remove the stale members, so the outcome is tried as a JSON patch.
    const unswitched = await applyTo(live, withUnions(body, switches, "live"), true);
    const outcome = Object.entries(withUnions(unswitched, switches, "desired"));
    const tried = await client.request<Manifest>("PATCH", `${path}?dryRun=All&fieldValidation=Strict`, {
      body: outcome.map(([key, value]) => ({ op: "add", path: `/${key}`, value })),
      contentType: "application/json-patch+json",
    });
    if (isDryRun) return tried;
    // This write changes no content, so a kill after it leaves the object running as it was.
    const managedFields = claimStaleFields(live, switches, "chandler");
    const claimed = await client.request<Manifest>("PATCH", path, {
      body: { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } },
      contentType: "application/merge-patch+json",
    });
    return applyTo(claimed, body, false);
  }
}

async function settle({ manifest }: ApplyRequest, write: () => Promise<Manifest>): Promise<ApplyResult> {
  try {
    return { outcome: "Accepted", result: await write() };
  } catch (error) {
    if (!ClusterError.isAnswer(error) || ClusterError.is(error, 409, 429)) throw error;
    const { code, message, causes } = error;
    // The cluster answers 500 to a manifest that does not fit its schema.
    const isMalformed = code === 400 || (code === 500 && message.startsWith("failed to create typed patch"));
    const mayQuote = isSecret(manifest) && [400, 500].includes(code);
    return {
      outcome: "Refused",
      message: mayQuote ? `the cluster refuses its content (${code})` : message,
      fields: causes.flatMap(({ field }) => field ?? []),
      code,
      isFinal: isMalformed || code === 413 || code === 422,
    };
  }
}

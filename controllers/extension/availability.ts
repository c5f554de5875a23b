import type { ClusterClient } from "../../cluster/client.ts";
import { ownedBy } from "../../registry/extension/labels.ts";
import { type ConditionState, findCondition } from "../../registry/generic/conditions.ts";
import { falseCondition, type Reconciled, trueCondition } from "../runtime/readiness.ts";

/** An operator is available while each of its Deployments is, whichever revision's pods keep it so. */
export async function checkAvailability(
  client: ClusterClient,
  extension: string,
  namespace: string,
): Promise<ConditionState> {
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments?${ownedBy(extension)}`;
  const { items } = await client.request<{ items: Reconciled[] }>("GET", path);
  const down = items.find(({ status }) => findCondition(status, "Available")?.status !== "True");
  if (items.length > 0 && !down)
    return trueCondition("Available", "ProbesSucceeded", "every Deployment is available");
  const message = down
    ? `the Deployment ${namespace}/${down.metadata.name} is not available`
    : "it has no Deployment";
  return falseCondition("Available", { reason: "Unavailable", message });
}

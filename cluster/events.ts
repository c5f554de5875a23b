import type { ClusterClient } from "./client.ts";
import { retryTransient } from "./retry.ts";

export interface KubeEvent {
  apiVersion: "v1";
  kind: "Event";
  metadata: { name: string; namespace: string };
  involvedObject: { apiVersion?: string; kind?: string; namespace?: string; name: string; uid?: string };
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  count: number;
  firstTimestamp: string;
  lastTimestamp: string;
  source: { component: string };
  reportingComponent: string;
}

/** Creates the Event, or updates the one of its name. */
export async function sendEvent(client: ClusterClient, event: KubeEvent): Promise<void> {
  const { namespace, name } = event.metadata;
  await retryTransient(3, () => client.apply(`/api/v1/namespaces/${namespace}/events/${name}`, event));
}

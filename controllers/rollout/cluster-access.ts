import type { Account, ClusterClient, HostCluster } from "../../cluster/client.ts";
import { ResourceMapper } from "../../cluster/resource-mapper.ts";
import { SharedWatches } from "../../cluster/shared-watches.ts";
import { managedSelector } from "../../registry/objectdeployment/ownership.ts";
import type { Context } from "../runtime/context.ts";

export interface ClusterAccess {
  client: ClusterClient;
  mapper: ResourceMapper;
  watches: SharedWatches;
}

/** Returns an access whose writes are made as the account, if there is one. */
export function actingAs(cluster: ClusterAccess, account: Account | undefined): ClusterAccess {
  return { ...cluster, client: cluster.client.impersonating(account) };
}

/** Calls `onChange` with the owner's name when a deployed object changes. The caller stops the watches. */
export function startClusterAccess(
  { logger }: Context,
  { client }: HostCluster,
  onChange: (subscriber: string) => void,
): ClusterAccess {
  const watches = new SharedWatches(client, {
    labelSelector: managedSelector,
    onChange,
    onError: (error) => logger.warn({ cause: error.message }, "lost a watch on deployed objects; retrying"),
  });
  return { client, watches, mapper: new ResourceMapper(client) };
}

import type { ClusterObject } from "../../cluster/client.ts";
import type { Question } from "../../registry/discovery/question.ts";
import type { Connection } from "../connection.ts";
import { ask, ifAllowed, inFlagTerms, listOf } from "../requests.ts";
import { alternativesTo } from "../suggestions.ts";
import { checkNamespace, discoveryApiVersion, flagOfField } from "./question.ts";

export interface ComponentVersion {
  name: string;
  version: string;
}

export interface Answered<Row> {
  status: {
    component: ComponentVersion;
    results: Row[];
    unresolved?: (ComponentVersion & { message: string })[];
    error?: { reason: string; message: string };
  };
}

/** Returns the answered DiscoveryQuery, and throws an answer that is an error. */
export async function askComponent<Row>(connection: Connection, spec: Question): Promise<Answered<Row>> {
  const { namespace } = connection;
  checkNamespace(namespace);
  const { name } = spec.componentRef;
  const base = `${await connection.groupPath("discovery")}/namespaces/${encodeURIComponent(namespace)}`;
  const notFound = async (): Promise<Error> => {
    type Component = ClusterObject & { spec: { component: string } };
    const known = (await ifAllowed(listOf<Component>(connection, `${base}/components`))) ?? [];
    const names = known.map(({ metadata }) => metadata.name);
    const follower = known.find((other) => other.spec.component === name)?.metadata.name;
    const hint = follower ? `; did you mean ${follower}?` : alternativesTo(name, names);
    return new Error(`the namespace ${namespace} has no Component "${name}"${hint}`);
  };
  // People give the OCM name, which no object can have.
  if (name.includes("/")) throw await notFound();
  const answer = await ask<Answered<Row>>(connection, {
    doing: "Reading the graph",
    path: `${base}/discoveryqueries`,
    query: { apiVersion: discoveryApiVersion, kind: "DiscoveryQuery", spec },
    flags: flagOfField,
  });
  const { error } = answer.status;
  if (error?.reason === "ComponentNotFound") throw await notFound();
  if (error) throw new Error(inFlagTerms(error.message, flagOfField));
  return answer;
}

import type { ClusterClient } from "../../../cluster/client.ts";
import { Peers } from "../../convert/draft.ts";
import { findCatalogObstacle, nameCatalog, olmV0Group } from "../../convert/olm-v0.ts";
import { tell } from "../../terminal/style.ts";
import { apiServices, type OlmObject, ownersIn } from "../dependents.ts";
import { isRetired, remove, retire } from "../disown.ts";
import type { Olm, OlmCatalog, Remainder } from "../olm.ts";
import { InstalledOperator, type OperatorContext } from "./installation.ts";
import {
  findOwned,
  groupByPackage,
  isPackageServer,
  listKind,
  listOwnedAPIServices,
  nameOf,
  type Operator,
  placeOf,
  selectDependents,
} from "./operators.ts";
import { listRbac } from "./rbac.ts";

export const olmV0: Olm = {
  name: "OLM v0",
  apiVersion: `${olmV0Group}/v1alpha1`,
  controllers: { deployments: ["olm-operator", "catalog-operator"], leases: [] },
  async read(connection) {
    const { client } = connection;
    const [sources, groups, conditions, { operators }, { dependents, unsearched }] = await Promise.all([
      listKind(client, "v1alpha1", "catalogsources"),
      listKind(client, "v1", "operatorgroups"),
      listKind(client, "v2", "operatorconditions"),
      readOperators(client),
      findOwned(client),
    ]);
    const subscriptions = operators.flatMap((operator) => operator.subscriptions);
    const peers = new Peers([...sources, ...groups, ...subscriptions].map(({ object }) => object));
    let adopted: ReturnType<OperatorContext["readAdopted"]> | undefined;
    const context: OperatorContext = {
      connection,
      peers,
      operators,
      conditions,
      readAdopted: () => (adopted ??= Promise.all([findOwned(client), listRbac(client)])),
    };
    return {
      catalogs: sources.flatMap((source) => toCatalog(source, peers)),
      installations: operators.map(
        (operator) => new InstalledOperator(context, operator, selectDependents(operator, dependents)),
      ),
      staying: [],
      unsearched,
      finish: () => finish(client),
    };
  },
};

async function readOperators(client: ClusterClient): Promise<{ operators: Operator[]; own: OlmObject[] }> {
  const [subscriptions, csvs] = await Promise.all([
    listKind(client, "v1alpha1", "subscriptions"),
    listKind(client, "v1alpha1", "clusterserviceversions"),
  ]);
  const installed = csvs.filter((csv) => !isPackageServer(csv));
  return { operators: groupByPackage(subscriptions, installed), own: csvs.filter(isPackageServer) };
}

function toCatalog(source: OlmObject, peers: Peers): OlmCatalog[] {
  const { name, namespace } = source.object.metadata;
  const obstacle = findCatalogObstacle(source.object);
  if (obstacle) tell(`CatalogSource ${placeOf(source)} is not imported: ${obstacle}`, "warning");
  return obstacle ? [] : [{ ...source, name: nameCatalog(name, namespace, peers) as string, peers }];
}

/** Deletes OLM's records of the migrated operators, so that OLM does them no harm if it is started again. */
async function finish(client: ClusterClient): Promise<Remainder> {
  const [{ operators, own }, { dependents, unsearched }] = await Promise.all([
    readOperators(client),
    findOwned(client),
  ]);
  const done = operators.filter(
    (operator) =>
      [...operator.csvs, ...operator.subscriptions].some(isRetired) &&
      selectDependents(operator, dependents).every(
        ({ metadata }) => ownersIn(olmV0Group, metadata).length === 0,
      ),
  );
  // The garbage collector would take along whatever a CSV owns in an API that could not be searched.
  for (const { packageName, subscriptions, csvs } of unsearched.length > 0 ? [] : done) {
    const records = [...subscriptions, ...csvs];
    const namespace = records[0]?.object.metadata.namespace;
    await remove(client, `/apis/${olmV0Group}/v1/operators/${packageName}.${namespace}`);
    for (const { path } of records) await remove(client, path);
  }
  // An APIService that outlives its server stalls the deletion of every namespace.
  for (const server of done.length === operators.length ? own : []) {
    for (const { group, version } of listOwnedAPIServices(server))
      await remove(client, `${apiServices}/${version}.${group}`);
    await retire(client, server);
  }
  const isOperator = ({ kind, name }: { kind: string; name: string }): boolean =>
    kind !== "CatalogSource" && !own.map(nameOf).includes(name);
  return {
    owners: dependents.flatMap(({ metadata }) => ownersIn(olmV0Group, metadata).find(isOperator) ?? []),
    unsearched,
  };
}

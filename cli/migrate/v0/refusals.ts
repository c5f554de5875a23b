// These checks throw for an operator that cannot be taken over. They run before anything is changed.
import { valueAt } from "../../../lib/json/path.ts";
import type { ExtensionSpec } from "../../../registry/extension/extension-spec.ts";
import type { OlmObject } from "../dependents.ts";
import { isRetired } from "../disown.ts";
import type { Installation } from "../olm.ts";
import { listOwnedAPIServices, listPackages, nameOf, type Operator, placeOf } from "./operators.ts";

const targetsOf = ({ object }: OlmObject): string | undefined =>
  object.metadata.annotations?.["olm.targetNamespaces"];

export function checkOperator({ subscriptions, csvs }: Operator): void {
  const records = [...subscriptions, ...csvs];
  const namespaces = [...new Set(records.map(({ object }) => object.metadata.namespace))];
  if (namespaces.length > 1)
    throw new Error(
      `it is installed in ${namespaces.join(" and ")}, and Chandler installs a package once; keep one`,
    );
  const deleted = records.find(({ object }) => object.metadata.deletionTimestamp);
  if (deleted) throw new Error(`${placeOf(deleted)} is being deleted; let OLM finish that first`);
  if (csvs.length > 1)
    throw new Error(`OLM is between ${csvs.map(nameOf).join(" and ")}; let it finish the upgrade first`);

  const [csv] = csvs;
  const installed = subscriptions[0]?.object.status?.installedCSV as string | undefined;
  if (csv) checkCsv(csv, subscriptions.length > 0);
  else if (installed) throw new Error(`its CSV ${installed} is missing; let OLM install it again`);
}

function checkCsv(csv: OlmObject, isSubscribed: boolean): void {
  const apis = listOwnedAPIServices(csv).map(({ version, group }) => `${version}.${group}`);
  if (apis.length > 0)
    throw new Error(
      `${placeOf(csv)} owns the APIService ${[...new Set(apis)].join(", ")}, and Chandler installs no API services`,
    );
  if (targetsOf(csv)?.includes(","))
    throw new Error(
      `${placeOf(csv)} watches ${targetsOf(csv)}, and Chandler has no MultiNamespace mode; have its OperatorGroup target one namespace, or all`,
    );
  const phase = (csv.object.status?.phase ?? "new") as string;
  if (phase !== "Succeeded")
    throw new Error(`${placeOf(csv)} is ${phase}, not Succeeded; let OLM finish or repair it first`);
  if (!isSubscribed && listPackages(csv, "olm.package").length === 0)
    throw new Error(`${placeOf(csv)} came from no catalog, and Chandler installs only from catalogs`);
}

/** An OperatorGroup that changed while OLM was stopped no longer says what the operator watches. */
export function checkTargets(csv: OlmObject, { config }: ExtensionSpec): void {
  const [running, wanted] = [targetsOf(csv), (config?.inline.watchNamespace ?? "") as string];
  if (running !== undefined && running !== wanted)
    throw new Error(
      `it watches ${running || "all namespaces"}, but its OperatorGroup means ${wanted || "all"}; let OLM settle that first`,
    );
}

/** An extension waits until Chandler has the packages that it requires. */
export function checkProviders(csv: OlmObject, operators: Operator[], chosen: Installation[]): void {
  const left = operators.find(
    ({ packageName, csvs }) =>
      listPackages(csv, "olm.package.required").includes(packageName) &&
      !csvs.some(isRetired) &&
      !chosen.some(({ name }) => name === packageName),
  );
  if (left) throw new Error(`it requires ${left.packageName}, which is skipped; take over both, or neither`);
}

/** Returns a warning if the operator has written to its OperatorCondition, which goes with OLM. */
export function checkCondition(condition: OlmObject | undefined): string[] {
  const written = (valueAt(condition?.object, "spec.conditions") ?? []) as { type: string; status: string }[];
  const states = written.map(({ type, status }) => `${type}=${status}`).join(", ");
  return states
    ? [`it reports ${states} in an OperatorCondition, which goes with OLM; check that it can run without one`]
    : [];
}

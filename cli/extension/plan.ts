import { ClusterError } from "../../cluster/client.ts";
import { groupOf } from "../../cluster/resource-mapper.ts";
import { cloneJson } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import { type ClusterExtension, clusterExtensions } from "../../registry/extension/cluster-extension.ts";
import type { PlanStatus } from "../../registry/extension/plan/plan-fields.ts";
import { pruneUnknown } from "../../registry/generic/schema/structure.ts";
import type { Connection } from "../connection.ts";
import { findInexactIntegers } from "../convert/large-integers.ts";
import { objectsOf, readManifests, titleOf } from "../manifest-files.ts";
import { asData, isDataFormat, print } from "../output.ts";
import { refusalsOf } from "../refusals.ts";
import { askReleasePlan, findReleases, type ReleaseRequest, releasePlanText } from "../release/plan.ts";
import { ifAllowed } from "../requests.ts";
import { tell } from "../terminal/style.ts";
import { askPlan, type BundleName, extensionApiVersion } from "./ask-plan.ts";
import { planText } from "./plan-text.ts";

export interface PlanFlags {
  filename: string[];
  resolveOnly?: boolean;
  installed?: BundleName;
  rbac?: boolean;
  output: string;
}

interface PlanRequest {
  /** The origin names the file, line and object. */
  origin: string;
  name?: string;
  spec: JsonObject;
  /** The same files create these namespaces. */
  namespaces: unknown[];
}

interface Requests {
  extensions: PlanRequest[];
  releases: ReleaseRequest[];
}

const blockedExitCode = 2;

export async function readRequests({ filename, resolveOnly, installed, rbac }: PlanFlags): Promise<Requests> {
  if (rbac && resolveOnly) throw new Error("--rbac needs the bundle, which --resolve-only does not pull");
  const documents = await readManifests(filename);
  for (const { warning } of documents) if (warning) tell(warning, "warning");
  const objects = documents.flatMap(({ place, text, value }) =>
    objectsOf(value).map((object) => ({ object, text, origin: `${place}: ${titleOf(object)}` })),
  );
  const namespaces = objects
    .filter(({ object }) => object.kind === "Namespace")
    .map(({ object }) => valueAt(object, "metadata.name"));
  const requests = objects.flatMap(({ object, text, origin }): PlanRequest[] => {
    const { apiVersion, kind, spec } = object;
    const isOurs = apiVersion === extensionApiVersion;
    if (kind !== "ClusterExtension" && kind !== "ExtensionPlan") {
      if (isOurs) throw new Error(`${origin}: kind must be ClusterExtension`);
      return [];
    }
    if (groupOf(String(apiVersion)) === "olm.operatorframework.io")
      throw new Error(`${origin}: it is OLM's; pipe it through "chandler convert" first`);
    if (!isOurs) throw new Error(`${origin}: apiVersion must be ${extensionApiVersion}`);
    if (!isJsonObject(spec)) throw new Error(`${origin}: it needs a spec`);
    const name = valueAt(object, "metadata.name") ?? undefined;
    // Without its name, an installed extension would be planned as a first install.
    if (name === undefined ? kind === "ClusterExtension" : typeof name !== "string" || !name)
      throw new Error(`${origin}: it needs metadata.name`);
    const [fault] = kind === "ClusterExtension" ? faultsHiddenFromPlan(object) : [];
    if (fault) throw new Error(`${origin}: ${fault}`);
    // The spec would be sent rounded, while applying the file is refused. A List holds other objects too.
    const inexact = findInexactIntegers(text).find(({ value }) =>
      JSON.stringify(spec).includes(String(Number(value))),
    );
    if (inexact)
      throw new Error(
        `${origin}: ${inexact.path}: ${inexact.value} is beyond 2^53, which Chandler refuses; write it as a string`,
      );
    if (rbac && !valueAt(spec, "install.impersonate"))
      throw new Error(`${origin}: --rbac needs spec.install.impersonate.serviceAccountName`);
    const more = { ...(resolveOnly && { resolveOnly }), ...(installed && { installed }) };
    return [{ origin, name: name as string | undefined, spec: { ...spec, ...more }, namespaces }];
  });
  const releases = rbac ? [] : findReleases(documents);
  if (requests.length + releases.length === 0) {
    const input = filename.join(", ").replace(/^-$/, "standard input");
    throw new Error(`there is no ClusterExtension in ${input}${rbac ? "" : ", and no Release"}`);
  }
  if (installed && requests.length > 1) throw new Error("--installed needs a single ClusterExtension");
  return { extensions: requests, releases };
}

/** Finds faults that only applying would show, since the server sees just the spec and reads it as a plan's. */
function faultsHiddenFromPlan(extension: JsonObject): string[] {
  const manifest = cloneJson(extension);
  // An export is applied over its object, so what the server wrote is no fault.
  delete manifest.status;
  const unknown = pruneUnknown(clusterExtensions.schema, manifest).filter(
    (path) => !path.startsWith("spec.") || path === "spec.installed" || path === "spec.resolveOnly",
  );
  return [
    ...unknown.map((path) => `unknown field ${JSON.stringify(path)}`),
    ...refusalsOf(clusterExtensions, manifest)
      .map((refusal) => refusal.replace(/^the request body .*?: /, ""))
      .filter((refusal) => refusal.startsWith("metadata")),
  ];
}

export async function plan(
  connection: Connection,
  { extensions, releases }: Requests,
  { output: format, rbac }: PlanFlags,
): Promise<void> {
  const answers = [];
  for (const request of releases) {
    const answer = await askReleasePlan(connection, request);
    if (answer.status.blockers.length > 0) process.exitCode = blockedExitCode;
    answers.push(answer);
    if (!isDataFormat(format))
      print((answers.length > 1 ? "\n" : "") + releasePlanText(request.name, answer.status));
  }
  const base = extensions.length > 0 ? await connection.groupPath("extension") : "";
  for (const request of extensions) {
    const { origin, name, spec } = request;
    const answer = await askPlan(connection, base, name, spec).catch((error: Error) => {
      if (error instanceof ClusterError && error.code !== 400) throw error;
      throw new Error(`${origin}: ${error.message.replace(/^the request body .*?: (strict .*?: )?/, "")}`);
    });
    if (rbac) {
      const { installerRBAC, blockers = [] } = answer.status;
      if (!installerRBAC)
        throw new Error(`${origin}: ${blockers.map(({ message }) => message).join(". Also, ")}`);
      answers.push(...installerRBAC);
      continue;
    }
    await allowForOwnNamespaces(connection, request, answer.status);
    if (answer.status.blockers?.length) process.exitCode = blockedExitCode;
    answers.push(answer);
    if (isDataFormat(format)) continue;
    const live =
      name &&
      (await ifAllowed(connection.client.find<ClusterExtension>(`${base}/clusterextensions/${name}`)));
    const installed = answer.spec.installed ?? (live ? live.status?.install?.bundle : undefined);
    const title = name ?? answer.spec.source.catalog.packageName;
    print((answers.length > 1 ? "\n" : "") + planText(title, answer.status, installed));
  }
  if (rbac)
    print(
      await asData(isDataFormat(format) ? format : "yaml", {
        apiVersion: "v1",
        kind: "List",
        items: answers,
      }),
    );
  else if (isDataFormat(format))
    print(
      await asData(
        format,
        answers.length > 1 ? { apiVersion: "v1", kind: "List", items: answers } : answers[0],
      ),
    );
}

/** The server sees only the extension, but a namespace in the same files will be there when it is needed. */
async function allowForOwnNamespaces(
  { client }: Connection,
  { spec, namespaces }: PlanRequest,
  status: PlanStatus,
): Promise<void> {
  const others = status.blockers?.filter(({ reason }) => reason !== "NamespaceNotFound");
  if (others?.length === status.blockers?.length) return;
  const missing = [];
  for (const name of new Set([spec.namespace, valueAt(spec, "config.inline.watchNamespace")]))
    if (typeof name === "string" && !(await ifAllowed(client.find(`/api/v1/namespaces/${name}`))))
      missing.push(name);
  if (missing.length === 0 || !missing.every((name) => namespaces.includes(name))) return;
  status.blockers = others;
  status.warnings = [
    ...(status.warnings ?? []),
    ...missing.map((name) => `the namespace ${name} does not exist until these files are applied`),
  ];
}

// A ReleasePlan compares what a Release's spec would give each bound Target with the chart that it has.

import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { jsonEqual } from "../../lib/json/deep.ts";
import { isJsonObject, member } from "../../lib/json/object.ts";
import { pluralize } from "../../lib/text/plural.ts";
import { shorten } from "../../lib/text/shorten.ts";
import { requiredValue } from "../generic/causes.ts";
import { findCondition } from "../generic/conditions.ts";
import { hasReason, invalid } from "../generic/errors.ts";
import { type QueryContext, queryKind, type Reader } from "../generic/kind.ts";
import { getControllerOf } from "../generic/object-meta.ts";
import { Snapshot } from "../generic/reads/snapshot.ts";
import {
  choice,
  integer,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
} from "../generic/schema/fields.ts";
import { chartUrlOf } from "./charts.ts";
import { type ComponentVersion, componentVersions, describeInstallation } from "./component-version.ts";
import { uniqueNameOf } from "./conflicts.ts";
import { releaseGroupName } from "./fields.ts";
import { findNewest, followedRefOf, versionRefOf } from "./follow.ts";
import { isGranted } from "./reference-grant.ts";
import { type Release, releaseSpec, releases } from "./release.ts";
import { type ReleaseBinding, releaseBindings } from "./release-binding.ts";
import { type ReleaseChart, renderTasks } from "./render-task.ts";
import { type Target, targets } from "./target.ts";
import { findTargetValues, layerValues } from "./values.ts";
import { verificationProblem } from "./verification.ts";
import { type Installation, reinstallWarnings } from "./warnings.ts";

const maxChanges = 100;
const maxShownLength = 200;

const change = object("One field that differs.", {
  path: text("Its path, such as values.image.tag."),
  from: optional(text(`Its present value, as JSON of at most ${maxShownLength} characters.`)),
  to: optional(text(`Its new value, as JSON of at most ${maxShownLength} characters.`)),
});

const targetPlan = object("A Target that would get another chart.", {
  name: text("Its name."),
  namespace: text("Its namespace."),
  action: choice("What Flux would do.", ["Install", "Upgrade", "Reinstall"]),
  fromVersion: optional(text("The version that it has.")),
  changes: list(`The first ${maxChanges} differences.`, change),
  reinstall: optional(textList("Why Flux would uninstall the application first.")),
});

const planStatus = object("What would happen once every wave has passed.", {
  version: optional(text("The version that the Release would use.")),
  targets: list("The bound Targets that would change.", targetPlan),
  unchanged: integer("The number of bound Targets that would not change."),
  blockers: list(
    "What would keep the Release from being published.",
    object("A problem.", {
      reason: text("The cause, in one CamelCase word."),
      message: text("What is wrong and what to do."),
    }),
  ),
});

export type ReleasePlanStatus = Static<typeof planStatus>;
type TargetPlan = Static<typeof targetPlan>;

function* diff(path: string, from: unknown, to: unknown): Iterable<Static<typeof change>> {
  if (jsonEqual(from, to)) return;
  const [before, after] = [from ?? {}, to ?? {}];
  if (isJsonObject(before) && isJsonObject(after) && from !== null && to !== null) {
    const keys = Object.keys({ ...before, ...after }).sort();
    for (const key of keys)
      yield* diff(path ? `${path}.${key}` : key, member(before, key), member(after, key));
    // Within the values, an empty map such as `emptyDir: {}` means something.
    if (keys.length > 0 || !path.startsWith("values.")) return;
  }
  const show = (value: unknown): string | undefined =>
    value === undefined ? undefined : shorten(JSON.stringify(value), maxShownLength);
  yield { path: shorten(path, maxShownLength), from: show(from), to: show(to) };
}

async function findVersion(
  reader: Reader,
  release: Release,
  { authorize }: QueryContext,
): Promise<Found<ComponentVersion>> {
  const { namespace = "" } = release.metadata;
  const followed = release.spec.suspend ? undefined : followedRefOf(release);
  const ref = followed ?? versionRefOf(release);
  const source = { kind: componentVersions.kind, namespace: ref?.namespace || namespace };
  // A grant lets the Release use another namespace's version, but does not let the asker read it.
  if (source.namespace !== namespace)
    await authorize({
      ...(followed ? { verb: "list" } : { verb: "get", name: ref?.name }),
      group: releaseGroupName,
      resource: componentVersions.plural,
      namespace: source.namespace,
    });
  if (!isGranted(reader, { kind: "Release", namespace }, source))
    return {
      problem: {
        reason: "NotGranted",
        message: `no ReferenceGrant in the namespace ${source.namespace} lets a Release of ${namespace} refer to a ComponentVersion; create one there`,
      },
    };
  const isFollowed = ({ spec }: ComponentVersion): boolean => spec.componentRef.name === followed?.name;
  const found = followed
    ? findNewest(reader.list(componentVersions, source.namespace).filter(isFollowed), release)
    : reader.get(componentVersions, source.namespace, ref?.name ?? "");
  if (!found)
    return {
      problem: {
        reason: "NotFound",
        message:
          "no ComponentVersion matches the spec; create one, or change spec.follow or spec.componentVersionRef",
      },
    };
  const problem = verificationProblem(found);
  return problem ? { problem } : { object: found };
}

const losesConflict = ({ status }: ReleaseBinding): boolean => !!findCondition(status, "Stalled");

/** Returns each Target that a granted binding ties the Release to, once, unless a conflict still keeps it off. */
function findBound(
  reader: Reader,
  { metadata: { namespace = "", name }, spec }: Release,
): Map<Target, ReleaseBinding> {
  const stored = reader.get(releases, namespace, name)?.spec;
  const mayWin =
    (spec.priority ?? 0) > (stored?.priority ?? 0) || !jsonEqual(spec.antiAffinity, stored?.antiAffinity);
  const bound = new Map<Target, ReleaseBinding>();
  for (const binding of reader.list(releaseBindings, namespace)) {
    const { releaseRef, targetRef } = binding.spec;
    if (releaseRef.name !== name || (losesConflict(binding) && !mayWin)) continue;
    const to = { kind: "Target", namespace: targetRef.namespace || namespace };
    const kinds = [binding.kind, getControllerOf(binding)?.kind === "Profile" ? "Profile" : binding.kind];
    const target =
      kinds.some((kind) => isGranted(reader, { kind, namespace }, to)) &&
      reader.get(targets, to.namespace, targetRef.name);
    if (target && !(bound.has(target) && losesConflict(binding))) bound.set(target, binding);
  }
  return bound;
}

type Content = Omit<ReleaseChart, "chart"> & { dependsOn?: string[] };

function toComparable({
  input,
  targetNamespace,
  values,
  helmRelease,
  deletionPolicy,
  dependsOn = [],
}: Content): object {
  const resources = Object.entries(input.resources).map(
    ([key, { repository, tag, insecure, helm }]) => [key, { repository, tag, insecure, helm }] as const,
  );
  return {
    values,
    helmRelease,
    targetNamespace: targetNamespace || undefined,
    deletionPolicy: deletionPolicy ?? "Uninstall",
    dependsOn: dependsOn.toSorted(),
    entrypoint: input.entrypoint,
    resources: Object.fromEntries(resources),
  };
}

function toInstallation(
  { input, targetNamespace = "", helmRelease }: Content,
  uniqueName: string | undefined,
): Installation {
  const described = describeInstallation({ ...input, componentRef: input.component });
  return {
    "unique name": uniqueName,
    ...described,
    targetNamespace,
    "helmRelease.releaseName": helmRelease?.releaseName ?? "",
  };
}

/** An expression can read a Target's data, so a Target that the asker may not read is not even evaluated. */
async function dropUnreadable(
  bound: Map<Target, ReleaseBinding>,
  { authorize, warn }: QueryContext,
): Promise<void> {
  for (const namespace of new Set(Array.from(bound.keys(), ({ metadata }) => metadata.namespace))) {
    try {
      for (const { group, plural } of [targets, renderTasks])
        await authorize({ verb: "list", group, resource: plural, namespace });
    } catch (error) {
      if (!hasReason(error, "Forbidden")) throw error;
      warn(
        `the Targets in the namespace ${namespace} are left out, because you may not list targets and rendertasks there`,
      );
      for (const target of bound.keys()) if (target.metadata.namespace === namespace) bound.delete(target);
    }
  }
}

async function planRelease(
  reader: Reader,
  release: Release,
  context: QueryContext,
): Promise<ReleasePlanStatus> {
  const status: ReleasePlanStatus = { targets: [], unchanged: 0, blockers: [] };
  const { object: version, problem } = await findVersion(reader, release, context);
  if (problem) return { ...status, blockers: [problem] };
  const bound = findBound(reader, release);
  const tasks = [...new Set(Array.from(bound.keys(), ({ metadata }) => metadata.namespace))].flatMap(
    (namespace) => reader.list(renderTasks, namespace),
  );
  const specs = new Map(tasks.map(({ spec }) => [chartUrlOf(spec), spec]));
  await dropUnreadable(bound, context);
  const { signal, warn } = context;
  const contested = [...bound.values()].filter(losesConflict).length;
  if (contested > 0)
    warn(`the plan assumes that the Release wins its conflict on ${pluralize(contested, "Target")}`);
  const { componentRef: component, resources, entrypoint, tag } = version.spec;
  const uniqueName = uniqueNameOf(release, version);
  for (const [target, binding] of bound) {
    if (isSliceOver()) await yieldToEventLoop();
    signal.throwIfAborted();
    const { name, namespace = "" } = target.metadata;
    // Without its Registry a Target has no RenderTasks, so what it has is unknown.
    const resolved = findCondition(target.status, "RegistryResolved");
    const values =
      resolved?.status === "False"
        ? { problem: { reason: "RegistryNotResolved", message: resolved.message } }
        : await findTargetValues(release, version, target, signal);
    if (values.problem) {
      status.blockers.push({
        reason: values.problem.reason,
        message: `${namespace}/${name}: ${values.problem.message}`,
      });
      continue;
    }
    const next: Content = {
      ...release.spec,
      input: { component, resources, entrypoint },
      values: layerValues(release, values.object),
    };
    const rows = target.status?.releases?.filter(({ published }) => published) ?? [];
    const row =
      rows.find(({ published }) => published?.chartURL === binding.status?.chartURL) ??
      rows.find((other) => other.uniqueName === uniqueName);
    const chart = specs.get(row?.published?.chartURL ?? "")?.release;
    const dependsOn = member(
      specs.get(target.status?.chartURL ?? "")?.bootstrap?.input.releases,
      row?.uniqueName ?? "",
    )?.dependsOn;
    const changes: TargetPlan["changes"] = [];
    for (const found of chart
      ? diff("", toComparable({ ...chart, dependsOn }), toComparable(next))
      : diff("values", undefined, next.values))
      if (changes.push(found) >= maxChanges) break;
    const reinstall = chart
      ? reinstallWarnings(toInstallation(next, uniqueName), toInstallation(chart, row?.uniqueName))
      : [];
    const fromVersion = row?.published?.version;
    if (chart && changes.length + reinstall.length === 0 && fromVersion === tag) status.unchanged++;
    else
      status.targets.push({
        name,
        namespace,
        action: reinstall.length > 0 ? "Reinstall" : row ? "Upgrade" : "Install",
        fromVersion,
        changes,
        reinstall: reinstall.length > 0 ? reinstall : undefined,
      });
  }
  return { version: tag, ...status };
}

export const releasePlans = queryKind({
  group: releaseGroupName,
  kind: "ReleasePlan",
  plural: "releaseplans",
  namespaced: true,
  description:
    "What giving the Release of this name this spec would do. Create it, and read the answer in status; nothing is kept.",
  properties: { spec: releaseSpec, status: optional(planStatus) },
  validate: ({ apiVersion, kind, metadata, spec }) => [
    ...(metadata.name ? [] : [requiredValue("metadata.name", "it names the Release")]),
    ...(releases.validate?.({ apiVersion, kind, metadata, spec }) ?? []),
  ],
  requires: ({ metadata: { namespace } }) =>
    [releases, releaseBindings, componentVersions].map(({ group, plural }) => ({
      verb: "list",
      group,
      resource: plural,
      namespace,
    })),
  async answer({ apiVersion, kind, metadata, spec }, context) {
    const reader = new Snapshot(context.log);
    const stored = reader.get(releases, metadata.namespace ?? "", metadata.name);
    const release = { apiVersion, kind, metadata, spec, status: stored?.status };
    // Some rules hold only for an edit, and they need the stored Release.
    const causes = releases.validate?.(release, stored) ?? [];
    if (causes.length > 0) throw invalid(releases, metadata.name, causes);
    return JSON.stringify(await planRelease(reader, release, context));
  },
});

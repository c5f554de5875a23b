// This file prints a plan for people. All text in a plan is untrusted.

import { pluralize } from "../../lib/text/plural.ts";
import type { CrdFinding } from "../../registry/extension/checks/crd-fields.ts";
import type { Change, Install, Permission, PlanStatus } from "../../registry/extension/plan/plan-fields.ts";
import { describe } from "../../registry/objectdeployment/manifest.ts";
import { paint, type Style } from "../terminal/style.ts";
import { type Cell, table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";
import type { BundleName } from "./ask-plan.ts";

const signs = {
  Create: ["+", "green"],
  Update: ["~", "yellow"],
  Replace: ["-/+", "red"],
  Delete: ["-", "red"],
} as const;
const sweepingVerbs = ["*", "bind", "escalate", "impersonate"];

const line = (text: string, style?: Style): string => paint(style, safeLine(text));
const indented = (lines: string[]): string[] => lines.map((text) => `  ${text}`);

export function planText(name: string, status: PlanStatus, installed: BundleName | undefined): string {
  const { changes, permissions, images, dependencies, crdFindings, warnings, blockers = [] } = status;
  const sections: [string, string[] | undefined][] = [
    [`${name}: ${headline(status, installed)}`, overview(status, installed)],
    ["Changes", changes?.flatMap(changeLines)],
    ["Permissions gained", permissions && permissionLines(permissions.gained)],
    ["Permissions lost", permissions && permissionLines(permissions.lost)],
    ["Images", images?.map((image) => line(image))],
    [
      "Dependencies",
      dependencies?.map(({ met, requirement, message }) =>
        line(`${met ? "met" : "unmet"}: ${requirement}: ${message}`, met ? undefined : "red"),
      ),
    ],
    ["Installed first", status.installs && installLines(status.installs)],
    ["Risky changes to CRDs", crdFindings?.flatMap(findingLines)],
    ["Warnings", warnings?.map((warning) => line(warning, "yellow"))],
    ["Blockers", blockers.map(({ reason, message }) => `${line(`${reason}:`, "red")} ${line(message)}`)],
  ];
  const blocks = sections
    .filter(([, lines], index) => index === 0 || lines?.length)
    .map(([heading, lines = []]) => [line(heading, "bold"), ...indented(lines)].join("\n"));
  return `${[...blocks, verdict(status)].join("\n\n")}\n`;
}

function headline({ path }: PlanStatus, installed: BundleName | undefined): string {
  const [next] = path ?? [];
  if (!path) return "cannot be resolved";
  if (!next) return `stays at ${installed?.name ?? "its bundle"}`;
  return installed ? `from ${installed.name} to ${next.name}` : `install ${next.name}`;
}

function overview({ bundle, path = [], vouchedBy }: PlanStatus, installed: BundleName | undefined): string[] {
  // With a far pin or an approval, the first step may not be what resolution alone gives.
  const source = bundle?.name === (path[0] ?? installed)?.name ? bundle : undefined;
  const versions = [...(installed ? [installed] : []), ...path].map(({ version }) => version);
  const later = path.length > 1 ? " (the rest of this plan is for the first step)" : "";
  const facts = {
    Catalog: source?.catalog,
    Image: source?.image,
    Signed: vouchedBy && `the ${vouchedBy.signature.toLowerCase()}, by ${vouchedBy.key}`,
    Path: versions.length > 1 ? versions.join(" → ") + later : undefined,
  };
  return Object.entries(facts).flatMap(([label, text]) => (text ? [`${label}:`.padEnd(9) + line(text)] : []));
}

/** Draws the dependencies as a tree. A package that several require appears in full only once. */
function installLines(installs: Install[]): string[] {
  const packages = installs.map((install) => install.package);
  const shown = new Set<Install>();
  const draw = (install: Install): string[] => {
    const { name, catalog, namespace = "its own namespace" } = install;
    if (shown.has(install)) return [line(`${name} (see above)`, "dim")];
    shown.add(install);
    const required = installs.filter(({ requiredBy }) => requiredBy.includes(install.package));
    return [
      line(`+ ${name} from ${catalog}, into ${namespace}`, "green"),
      ...indented(required.flatMap(draw)),
    ];
  };
  return installs
    .filter(
      ({ requiredBy }) => !requiredBy.every((name) => packages.includes(name)) || requiredBy.length === 0,
    )
    .flatMap(draw);
}

function findingLines(finding: CrdFinding): string[] {
  const { id, rule, crd, version, field, severity, message, waived, blocking, affected } = finding;
  const { count = 0, examples = [] } = affected ?? {};
  const verdict = blocking
    ? `to accept it, waive ${id} or the rule ${rule}`
    : waived
      ? `waived as ${id}`
      : "it blocks nothing";
  return [
    line(
      `${severity}: ${[crd, version, field].filter(Boolean).join(" ")}: ${message}`,
      blocking ? "red" : undefined,
    ),
    ...indented([
      ...examples.map((example) => line(example)),
      ...(count > examples.length ? [`and ${pluralize(count - examples.length, "more object")}`] : []),
      line(verdict, "dim"),
    ]),
  ];
}

function changeLines(change: Change): string[] {
  const [sign, style] = signs[change.action];
  const fields = (change.fields ?? []).flatMap(({ path, before, after }) => [
    line(path),
    ...indented([
      ...(before === undefined ? [] : [line(`- ${before}`, "red")]),
      ...(after === undefined ? [] : [line(`+ ${after}`, "green")]),
    ]),
  ]);
  // Webhook configurations are cluster-scoped, but are rendered with a namespace as in OLM.
  const namespace = change.kind.endsWith("WebhookConfiguration") ? undefined : change.namespace;
  return [
    line(
      `${sign} ${describe({ ...change, namespace })}${change.action === "Replace" ? " (deleted and created again)" : ""}`,
      style,
    ),
    ...indented(indented(fields)),
  ];
}

function permissionLines(permissions: Permission[]): string[] {
  return [...new Set(permissions.map(({ subject }) => subject))].flatMap((subject) => {
    const rows = permissions.filter((other) => other.subject === subject).map(permissionRow);
    return [
      line(subject, "cyan"),
      ...indented(table(["Resource", "Namespace", "Verbs"], rows).trimEnd().split("\n")),
    ];
  });
}

function permissionRow({
  namespace,
  apiGroup,
  resource,
  resourceName,
  nonResourceURL,
  role,
  verbs = [],
}: Permission): Cell[] {
  // The resource is spelled as kubectl spells it, such as deployments.apps/scale.
  const qualified = resource?.replace(/\/|$/, (slash) => (apiGroup ? `.${apiGroup}` : "") + slash);
  const target = nonResourceURL ?? `${qualified}${resourceName ? ` (${resourceName})` : ""}`;
  const text = role ? `all that ${role} allows` : target;
  const isSweeping =
    role || ["*", "secrets"].includes(resource ?? "") || verbs.some((verb) => sweepingVerbs.includes(verb));
  return [isSweeping ? { text, style: "yellow" } : text, namespace ?? "(all)", verbs.join()];
}

function verdict({ changes, blockers = [] }: PlanStatus): string {
  const tally = Object.keys(signs).flatMap((action) => {
    const count = changes?.filter((change) => change.action === action).length;
    return count || action !== "Replace" ? [`${count} to ${action.toLowerCase()}`] : [];
  });
  const summary = changes ? `${changes.length > 0 ? tally.join(", ") : "No changes"}. ` : "";
  return (
    summary +
    (blockers.length > 0
      ? paint("red", `Blocked by ${pluralize(blockers.length, "problem")}.`)
      : paint("green", "Nothing blocks it."))
  );
}

// A Release passes these fields to Flux's HelmRelease. They follow the CRD of Flux 2.8, and have no defaults.
import type { TObject, TPartial, TProperties, TString } from "typebox";
import { valueAt } from "../../lib/json/path.ts";
import { parseDuration } from "../../lib/text/duration.ts";
import { forbiddenValue, parseCauses, problemCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import {
  choice,
  flag,
  integer,
  list,
  object,
  optional,
  type Static,
  text,
  textList,
  typed,
} from "../generic/schema/fields.ts";
import { sizeCauses } from "./fields.ts";

const maxSettingsBytes = 256 * 1024;
const fluxTimeout = "5m";
const actions = ["install", "upgrade", "test", "rollback", "uninstall"] as const;

/** Builds an object whose fields are all optional. */
function options<P extends TProperties>(description: string, properties: P): TPartial<TObject<P>> {
  return typed({ type: "object", properties, description });
}

const duration = (description: string): TString => text(description, { maxLength: 64 });

const timeout = duration("The time limit of this action, in place of helmRelease.timeout.");
const disableHooks = flag("Skips the chart's hooks.");
const disableWait = flag("Does not wait for the objects.");
const cleanupOnFail = flag("Deletes the objects that a failed attempt created.");
const force = flag("Replaces objects instead of patching them.");
const serverSideApply = choice("Whether Helm uses server-side apply.", ["enabled", "disabled", "auto"]);
const actionFields = {
  timeout,
  disableHooks,
  disableWait,
  disableWaitForJobs: flag("Does not wait for Jobs."),
};

const remediationFields = {
  retries: integer("How often to try again; 3 by default, and without end if negative."),
  ignoreTestFailures: flag("Does not remediate a failed test."),
  remediateLastFailure: flag("Also remediates the last failure, when no retry is left."),
};

const deployFields = {
  ...actionFields,
  crds: choice("What happens to the chart's crds folder. Flux skips it in an upgrade by default.", [
    "Skip",
    "Create",
    "CreateReplace",
  ]),
  disableOpenAPIValidation: flag("Does not check the objects against the cluster's schemas."),
  disableSchemaValidation: flag("Does not check the values against the chart's schema."),
  disableTakeOwnership: flag("Does not adopt objects that exist already."),
  strategy: object("What Flux does after a failure.", {
    name: choice("Whether it remediates, or only tries again.", ["RemediateOnFailure", "RetryOnFailure"]),
    retryInterval: optional(duration("The pause between tries, for RetryOnFailure.")),
  }),
};

const target = options("Selects objects of the chart.", {
  group: text("Their API group."),
  version: text("Their API version."),
  kind: text("Their kind."),
  name: text("Their name."),
  namespace: text("Their namespace."),
  labelSelector: text("A selector on their labels."),
  annotationSelector: text("A selector on their annotations."),
});

const valuesSource = object("A ConfigMap or Secret on the target, in the namespace of Flux's objects.", {
  kind: choice("Its kind.", ["Secret", "ConfigMap"]),
  name: text("Its name."),
  valuesKey: optional(
    text("The key to read; values.yaml by default.", { maxLength: 253, pattern: "^[-._a-zA-Z0-9]+$" }),
  ),
  targetPath: optional(
    text("The path of the one value that the key sets.", {
      maxLength: 250,
      pattern: "^([-a-zA-Z0-9_.\\\\/]|\\[[0-9]{1,5}\\])+$",
    }),
  ),
  optional: optional(flag("Whether it may be missing.")),
});

const kustomize = options("What Kustomize changes.", {
  patches: list(
    "The patches.",
    object("A patch.", { patch: text("A strategic merge patch or a JSON patch."), target: optional(target) }),
  ),
  images: list(
    "The images to replace.",
    object("An image.", {
      name: text("The name to look for, without a tag."),
      newName: optional(text("The name to put in its place.")),
      newTag: optional(text("The new tag.")),
      digest: optional(text("The new digest, which wins over newTag.")),
    }),
  ),
});

export const helmSettings = options("Fields of the application's HelmRelease, merged over Chandler's own.", {
  releaseName: text("The name of the Helm release. Changing it reinstalls the application.", {
    maxLength: 53,
  }),
  timeout: duration(
    `The time limit of each Helm action; ${fluxTimeout} by default. The enclosing HelmRelease gets it too.`,
  ),
  interval: duration("How often Flux reconciles the release; 10m by default."),
  serviceAccountName: text("The ServiceAccount that Flux installs as, in the namespace of Flux's objects."),
  valuesFrom: list(
    "Values that go over the component's valuesTemplate, and under the Release's values.",
    valuesSource,
  ),
  install: options("How Flux installs the release.", {
    ...deployFields,
    remediation: options("What follows a failed install.", remediationFields),
    createNamespace: flag("Creates the targetNamespace; true by default."),
    replace: flag("Reuses the name of a deleted release that is still in Helm's history."),
    serverSideApply: flag("Whether Helm uses server-side apply."),
    skipCRDs: flag("The older spelling of `crds: Skip`."),
  }),
  upgrade: options("How Flux upgrades the release.", {
    ...deployFields,
    remediation: options("What follows a failed upgrade.", {
      ...remediationFields,
      strategy: choice("How it is undone.", ["rollback", "uninstall"]),
    }),
    cleanupOnFail,
    force,
    preserveValues: flag("Starts from the values of the last release."),
    serverSideApply,
  }),
  test: options("How Flux runs the chart's tests.", {
    timeout,
    enable: flag("Runs them; true by default."),
    ignoreFailures: flag("Lets the release succeed although they fail."),
    filters: list(
      "The tests to run or to leave out.",
      object("A test.", {
        name: text("Its name.", { minLength: 1, maxLength: 253 }),
        exclude: optional(flag("Leaves it out.")),
      }),
    ),
  }),
  rollback: options("How Flux rolls the release back.", {
    ...actionFields,
    cleanupOnFail,
    force,
    recreate: flag("Has no effect since Flux 2.8."),
    serverSideApply,
  }),
  uninstall: options("How Flux uninstalls the release.", {
    timeout,
    disableHooks,
    disableWait,
    keepHistory: flag("Keeps the release in Helm's history."),
    deletionPropagation: choice("How the objects' dependents are deleted.", [
      "background",
      "foreground",
      "orphan",
    ]),
  }),
  driftDetection: options("What Flux does when the installed objects are changed.", {
    mode: choice("Whether it corrects, reports or ignores that; enabled by default.", [
      "enabled",
      "warn",
      "disabled",
    ]),
    ignore: list(
      "Changes that do not count.",
      object("A rule.", { paths: textList("JSON pointers to the fields."), target: optional(target) }),
    ),
  }),
  postRenderers: list("Changes to the chart's output, in order.", options("A step.", { kustomize })),
});

export type HelmSettings = Static<typeof helmSettings>;

/** Flux takes fewer units than Go does, and Go holds a duration in 63 bits of nanoseconds. */
export function checkFluxDuration(value: string): void {
  if (!/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(value) || parseDuration(value) >= 2 ** 63 / 1e6)
    throw new Error("must be a duration such as 30s, 10m or 1h30m");
}

const retried = ["install", "upgrade"] as const;
const durationPaths = [
  "interval",
  "timeout",
  ...actions.map((action) => `${action}.timeout`),
  ...retried.map((action) => `${action}.strategy.retryInterval`),
];

export function helmSettingsCauses(field: string, settings: HelmSettings = {}): Cause[] {
  return [
    ...sizeCauses(field, settings, maxSettingsBytes),
    ...problemCauses(`${field}.releaseName`, settings.releaseName, dnsSubdomainProblem),
    ...problemCauses(`${field}.serviceAccountName`, settings.serviceAccountName, dnsSubdomainProblem),
    ...(settings.valuesFrom ?? []).flatMap(({ name }, index) =>
      problemCauses(`${field}.valuesFrom[${index}].name`, name, dnsSubdomainProblem),
    ),
    ...durationPaths.flatMap((path) =>
      parseCauses(`${field}.${path}`, valueAt(settings, path) as string | undefined, checkFluxDuration),
    ),
    ...retried.flatMap((action) => {
      const { name, retryInterval } = settings[action]?.strategy ?? {};
      return retryInterval && name !== "RetryOnFailure"
        ? [forbiddenValue(`${field}.${action}.strategy.retryInterval`, "allowed only for RetryOnFailure")]
        : [];
    }),
  ];
}

/** The enclosing HelmRelease waits for the application's, so it needs the longest timeout of any action. */
export function enclosingTimeout(settings: HelmSettings = {}): string | undefined {
  return actions
    .flatMap((action) => settings[action]?.timeout ?? [])
    .reduce<string | undefined>(
      (longest, next) => (parseDuration(next) > parseDuration(longest ?? fluxTimeout) ? next : longest),
      settings.timeout,
    );
}

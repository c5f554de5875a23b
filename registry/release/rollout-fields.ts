// A Profile declares its rollout, and reports on it, in these fields.
import { parseDuration } from "../../lib/text/duration.ts";
import { parseCauses, problemCauses } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsLabelProblem } from "../generic/names.ts";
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
  timestamp,
} from "../generic/schema/fields.ts";
import { labelSelectorCauses, labelSelectorFields } from "../generic/selectors/label-selector.ts";

const wave = object("A group of Targets that gets a revision together.", {
  name: text("Its name."),
  targetSelector: optional(
    object(
      "Selects the Targets that no earlier wave selects. Without it, the wave takes those that no wave selects.",
      labelSelectorFields,
    ),
  ),
  maxConcurrent: optional(
    integer("How many of its Targets may have the revision without being done. The default is all.", {
      format: "int32",
      minimum: 1,
    }),
  ),
  soak: optional(text("How long the next wave waits once this one is done, such as 30m.")),
  approval: optional(
    choice("A Manual wave starts only when approved equals the revision. Automatic is the default.", [
      "Automatic",
      "Manual",
    ]),
  ),
});

export const rolloutSpec = object("Brings each change of the Release to the Targets wave by wave.", {
  waves: optional(list("The waves, in order. Targets in none of them go last.", wave, { maxItems: 64 })),
  approved: optional(
    text("The revision that waves with approval: Manual may roll out. Copy it from status.rollout.revision."),
  ),
  paused: optional(flag("Holds every Target at the chart that it has.")),
  waitFor: optional(
    choice(
      "When a Target is done: once its chart is pushed, which is the default, or once it reports the installation.",
      ["Pushed", "Installed"],
    ),
  ),
});

const waveStatus = object("How far one wave is.", {
  name: text("Its name, or (rest) for the Targets in no wave."),
  targets: integer("The number of its Targets."),
  updated: integer("How many of them have the revision in their bootstrap chart."),
  installed: integer("How many of those have reported success."),
  failed: integer("How many of those have reported a failure."),
  revision: optional(
    text("The last revision that it finished, which a new Target gets while the wave is held."),
  ),
  doneTime: optional(timestamp("Since when it is done. Its soak counts from then.")),
  waitingFor: optional(
    choice(
      "What it waits for: Resume while the rollout is paused, Fix after a reported failure, and Bindings for a few seconds while more Targets may be created. It is absent once the wave is done and has soaked.",
      ["Resume", "Fix", "Bindings", "PreviousWave", "Approval", "Pushes", "Reports", "Soak"],
    ),
  ),
  message: text("What the wave waits for, in a sentence."),
});

export const rolloutStatus = object("The state of spec.rollout.", {
  revision: text("A hash of the Release's version, values and settings."),
  completedRevision: optional(text("The last revision that passed every wave.")),
  goingBack: optional(
    flag("Whether the Release has returned to completedRevision, which needs no soak, approval or report."),
  ),
  waves: list("The waves, in order.", waveStatus),
  snapshots: optional(textList("The digests under which the waves' revisions are stored.")),
});

export type Wave = Static<typeof wave>;
export type RolloutSpec = Static<typeof rolloutSpec>;
export type WaveStatus = Static<typeof waveStatus>;
export type RolloutStatus = Static<typeof rolloutStatus>;

export function rolloutCauses({ waves = [] }: RolloutSpec = {}): Cause[] {
  return waves.flatMap(({ name, targetSelector = {}, soak }, index) => {
    const field = `spec.rollout.waves[${index}]`;
    const isFirst = waves.findIndex((other) => other.name === name) === index;
    return [
      ...problemCauses(`${field}.name`, name, isFirst ? dnsLabelProblem : () => "must be unique"),
      ...labelSelectorCauses(`${field}.targetSelector`, targetSelector),
      ...parseCauses(`${field}.soak`, soak, parseSoak),
    ];
  });
}

/** Someone who lists several waves without selectors expects each to get a part of the fleet. */
export function rolloutWarnings({ waves = [] }: RolloutSpec = {}): string[] {
  const [first, ...others] = waves.filter(({ targetSelector }) => !targetSelector);
  return others.map(
    ({ name }) =>
      `the wave ${name} can have no Targets, because the wave ${first?.name} already takes those that no wave selects; give one of them a targetSelector`,
  );
}

/** Returns milliseconds. Unlike an interval, a soak may be zero. */
export function parseSoak(soak = "0"): number {
  return /^0[smh]?$/.test(soak) ? 0 : parseDuration(soak);
}

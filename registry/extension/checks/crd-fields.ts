// These are the fields of CRD safety, in an extension's spec and in a plan's answer.
import { unsupportedValue } from "../../generic/causes.ts";
import type { Cause } from "../../generic/errors.ts";
import {
  choice,
  flag,
  integer,
  object,
  optional,
  type Static,
  text,
  textList,
} from "../../generic/schema/fields.ts";
import { toRuleName } from "./crd-schema.ts";

/** These are the classes of finding. Most are named after the keyword of the schema that changed. */
export const ruleNames: string[] =
  `added additionalProperties allOf anyOf default embedded-resource enum exclusiveMaximum
  exclusiveMinimum format int-or-string list-map-keys list-type maximum maxItems maxLength maxProperties
  minimum minItems minLength minProperties multipleOf not nullable oneOf pattern preserve-unknown-fields
  removed required scope storedVersion type validations`.split(/\s+/);

export const crdUpgradeSafety = object("Compares each CRD with the one in the cluster.", {
  enforcement: optional(
    choice(
      "Strict, the default, blocks on any change that could reject or alter an object. LiveObjects blocks only if an object in the cluster would lose a field, become invalid or change its meaning. None accepts every change.",
      ["Strict", "LiveObjects", "None"],
    ),
  ),
  waive: optional(
    textList("The ids of single findings to accept, as an ExtensionPlan lists them in status.crdFindings.", {
      maxItems: 1024,
    }),
  ),
  waiveRules: optional(
    textList("Whole classes of finding to accept, such as format. A finding's rule names its class.", {
      maxItems: 64,
    }),
  ),
});

export const crdFinding = object("A change to a CRD that may harm its objects or clients.", {
  id: text("What to put in spec.install.preflight.crdUpgradeSafety.waive to accept it."),
  rule: optional(text("Its class, which waiveRules accepts as a whole.")),
  crd: text("The name of the CRD."),
  version: optional(text("Its version, or two versions that disagree.")),
  field: optional(text("The path of the field.")),
  severity: choice("Breaking is known to reject or alter objects. Unclassified may be harmless.", [
    "Breaking",
    "Unclassified",
  ]),
  message: text("What changed."),
  added: optional(
    flag("Whether the keyword that rule names is new to this field, and so replaces no value."),
  ),
  waived: optional(flag("Whether the spec accepts it.")),
  blocking: optional(flag("Whether it stops the install.")),
  affected: optional(
    object("Under LiveObjects, the objects in the cluster that it would harm.", {
      count: integer("How many there are."),
      examples: textList("The first few, each with its field and what would happen to it."),
    }),
  ),
});

export type CrdUpgradeSafety = Static<typeof crdUpgradeSafety>;
export type CrdFinding = Static<typeof crdFinding>;

export function crdUpgradeSafetyCauses(field: string, { waiveRules = [] }: CrdUpgradeSafety = {}): Cause[] {
  return waiveRules.flatMap((name, index) =>
    ruleNames.includes(toRuleName(name))
      ? []
      : [unsupportedValue(`${field}.waiveRules[${index}]`, name, ruleNames)],
  );
}

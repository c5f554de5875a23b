import { jsonEqual } from "../../lib/json/deep.ts";
import { referenceGrants } from "../../registry/release/reference-grant.ts";
import { type ReleaseBinding, releaseBindings } from "../../registry/release/release-binding.ts";
import { targets } from "../../registry/release/target.ts";
import type { Context, Stoppable } from "../runtime/context.ts";
import { Controller, controllerFor, generationKey } from "../runtime/controller.ts";
import { keyOf } from "../runtime/object-index.ts";
import { type Readiness, retrying } from "../runtime/readiness.ts";
import { intoNamespaceOf, type References } from "./references.ts";

/** An Outcome is what the reconcile of a Target found for one of its bindings. */
export interface Outcome {
  readiness: Readiness;
  chartURL?: string;
  revision?: string;
  reported?: "Installed" | "Failed";
}

/** Only this controller writes a ReleaseBinding's status, so that a late report cannot hide a lost Target or grant. */
export class BindingController implements Stoppable {
  readonly #controller: Controller<ReleaseBinding>;
  readonly #outcomes = new Map<string, Outcome & { generation?: number }>();
  readonly #context: Context;

  constructor(context: Context, references: References) {
    this.#context = context;
    this.#controller = controllerFor(context, releaseBindings, { concurrency: 64 })
      .onChange(releaseBindings, (current, previous) => {
        if (!current) this.#outcomes.delete(previous?.metadata.uid ?? "");
      })
      // A Profile's grant covers a binding only while the Profile owns it.
      .watches(
        releaseBindings,
        (binding) => binding?.metadata.ownerReferences,
        (binding) => [binding],
      )
      .watches(targets, Boolean, (target) => references.bindingsByTarget.get(keyOf(target)))
      .watches(referenceGrants, generationKey, (grant) =>
        references.bindingsByTarget.get(intoNamespaceOf(grant)),
      )
      .start(async (binding, { status }) => {
        const { uid = "", generation } = binding.metadata;
        const { problem } = references.targetOf(binding);
        const outcome = this.#outcomes.get(uid);
        if (problem) {
          this.#outcomes.delete(uid);
          status
            .mark(retrying(problem))
            .setFields({ chartURL: undefined, revision: undefined, reported: undefined });
        } else if (outcome && outcome.generation === generation)
          status.mark(outcome.readiness).setFields({
            chartURL: outcome.chartURL,
            revision: outcome.revision,
            reported: outcome.reported,
          });
      });
  }

  report(binding: ReleaseBinding, outcome: Outcome): void {
    const { namespace = "", name, uid = "", generation } = binding.metadata;
    const known = { ...outcome, generation };
    if (jsonEqual(this.#outcomes.get(uid), known)) return;
    if (this.#context.registry.get(releaseBindings, namespace, name)?.metadata.uid !== uid) return;
    this.#outcomes.set(uid, known);
    this.#controller.enqueue(namespace, name);
  }

  stop(): Promise<void> {
    return this.#controller.stop();
  }
}

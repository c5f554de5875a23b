import { listPodImages } from "../../../artifacts/formats/oci/pod-images.ts";
import { isInMirror, mirrorImage } from "../../../artifacts/sources/oci/image-mirrors.ts";
import { type Problem, ReasonError } from "../../../lib/errors/reason-error.ts";
import { isSecret, type Manifest } from "../../objectdeployment/manifest.ts";
import { findDependents } from "../dependencies/dependents.ts";
import type { InstallPlan } from "../dependencies/installs.ts";
import { findSuitablePath } from "../dependencies/next-step.ts";
import { nameOf } from "../extension-spec.ts";
import { checkFailedUpgrade, readFailedUpgrade } from "../history/failed-upgrade.ts";
import { readImageMirrors } from "../image-mirrors.ts";
import { objectsIn } from "../render/phases.ts";
import { allMessages, findDeprecations } from "../resolution/deprecations.ts";
import { orFailure, resolveStep } from "../resolution/resolve.ts";
import { createInspector } from "./inspect-dependency.ts";
import type { PlanStatus } from "./plan-fields.ts";
import type { ObservedState, Planner, RenderedBundle, Step } from "./planner.ts";

type Answer = PlanStatus & { warnings: string[]; blockers: Problem[] };

export const toBlocker = ({ reason, message }: ReasonError): Problem => ({ reason, message });

/** Answers as much of a plan as can be worked out. A step that fails becomes a blocker. */
export async function answerPlan(
  planner: Planner,
  observed: ObservedState,
  resolveOnly: boolean,
): Promise<PlanStatus> {
  const { spec, catalogs, history } = observed;
  const answer: Answer = { warnings: [], blockers: [] };
  try {
    const resolved = orFailure(() => resolveStep(catalogs, spec.source.catalog, history.installed));
    if (!(resolved instanceof ReasonError))
      answer.bundle = { ...nameOf(resolved), catalog: resolved.catalog, image: resolved.image };
    const upgrade = findSuitablePath(observed, await findDependents(observed));
    const { bundle, path, isRollback, needsApproval, warnings } = upgrade;
    const step = { bundle, isRollback };
    const inspect = resolveOnly ? undefined : createInspector(planner, observed);
    const { dependencies, blockers, plan } = await planner.checkDependencies(observed, step, inspect);
    Object.assign(answer, {
      path: path.map(nameOf),
      dependencies,
      installs: plan?.installs.map(({ install }) => install),
    });
    answer.blockers.push(
      ...checkFailedUpgrade(upgrade, readFailedUpgrade(history.current?.annotations)),
      ...upgrade.blockers,
      ...(plan?.installs.flatMap((one) => one.blockers) ?? blockers),
    );
    answer.warnings.push(
      ...warnings,
      ...(plan?.warnings ?? []),
      ...(needsApproval
        ? [`${step.bundle.name} waits until spec.upgrade.approvedBundle names it or a later step`]
        : []),
      ...(spec.suspend ? ["nothing happens while spec.suspend is set"] : []),
      ...allMessages(findDeprecations(catalogs, spec.source.catalog, step.bundle)).map(
        (text) => `deprecated: ${text.trim()}`,
      ),
    );
    if (!resolveOnly) await addObjects(planner, observed, step, answer, plan);
  } catch (error) {
    if (!(error instanceof ReasonError)) throw error;
    answer.blockers.push(toBlocker(error));
  }
  return answer;
}

async function addObjects(
  planner: Planner,
  observed: ObservedState,
  step: Step,
  answer: Answer,
  plan: InstallPlan | undefined,
): Promise<void> {
  const rendered = await planner.render(observed, step);
  const { findings, blockers, warnings, replaced, installerRbac } = await planner.preflight(
    observed,
    rendered,
    { arrivingApis: plan?.awaited.flatMap(({ apis }) => apis) },
  );
  answer.phases = rendered.phases.map(({ name, objects }) => ({
    name,
    objects: objects.map(withoutSecretData),
  }));
  answer.images = listImages(rendered);
  answer.installerRBAC = installerRbac?.concat(
    plan?.installs.flatMap((one) => one.installerRbac ?? []) ?? [],
  );
  answer.vouchedBy = rendered.content.vouchedBy;
  answer.warnings.push(...findUnmirrored(rendered, answer.images));
  answer.crdFindings = findings;
  answer.blockers.push(...blockers);
  answer.warnings.push(...rendered.warnings, ...rendered.leftOut.warnings, ...warnings);
  try {
    const [before, after] = [await loadBaseline(planner, observed), objectsIn(rendered.phases)];
    Object.assign(answer, await planner.compare({ before, after, replaced }, observed.signal));
    if (!answer.permissions) answer.warnings.push("the bundle grants too many permissions to list");
  } catch (error) {
    if (!(error instanceof ReasonError)) throw error;
    answer.warnings.push(`changes and permissions cannot be worked out: ${error.message}`);
  }
}

/** Returns the objects of the live revision or, without one, those that the installed bundle renders to. */
async function loadBaseline(planner: Planner, observed: ObservedState): Promise<Manifest[]> {
  const { current, installed } = observed.history;
  if (current) return current.manifests();
  return installed ? objectsIn((await planner.render(observed, { bundle: installed })).phases) : [];
}

function withoutSecretData(manifest: Manifest): Manifest {
  return isSecret(manifest) ? { ...manifest, data: undefined, stringData: undefined } : manifest;
}

function listImages({ phases, relatedImages }: RenderedBundle): string[] {
  return [...new Set([...listPodImages(objectsIn(phases)), ...relatedImages])].filter(Boolean).sort();
}

function findUnmirrored({ bundle }: RenderedBundle, images: string[]): string[] {
  const mirrors = readImageMirrors(bundle);
  if (mirrors.length === 0) return [];
  return [...(bundle.image ? [mirrorImage(bundle.image, mirrors)] : []), ...images]
    .filter((image, index, all) => !isInMirror(image, mirrors) && all.indexOf(image) === index)
    .map((image) => `no rule in the imageMirrors of the catalog ${bundle.catalog} covers the image ${image}`);
}

import { ClusterError, type ClusterObject, type HostCluster, metadataOnly } from "../../cluster/client.ts";
import { ResourceMapper } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import type { ClusterObjectDeployment } from "../../registry/objectdeployment/cluster-object-deployment.ts";
import { readContent } from "../../registry/objectdeployment/content.ts";
import { referenceOf } from "../../registry/objectdeployment/manifest.ts";
import { revisionIn } from "../../registry/objectdeployment/ownership.ts";

/**
 * Finds the highest revision on the template's live objects, where numbering goes on after a lost or restored
 * data folder. Unreadable objects are skipped, because the new revision may be what repairs them.
 */
export async function findRevisionInCluster(
  host: HostCluster,
  { metadata, spec }: ClusterObjectDeployment,
): Promise<number> {
  const content = await readContent(host, spec.template.spec).catch((error: unknown) => {
    if (error instanceof ReasonError) return undefined;
    throw error;
  });
  const mapper = new ResourceMapper(host.client);
  const references =
    content?.phases.flatMap((phase) => phase.objects.map(({ manifest }) => referenceOf(manifest))) ?? [];
  const revisions = await inParallel(references, async (reference) => {
    try {
      const location = await mapper.locate(reference);
      if (!location || (location.isNamespaced && !reference.namespace)) return 0;
      const live = await host.client.find<ClusterObject>(location.path, metadataOnly.object);
      return live ? revisionIn(metadata.name, live) : 0;
    } catch (error) {
      if (ClusterError.isAnswer(error)) return 0;
      throw error;
    }
  });
  return Math.max(0, ...revisions);
}

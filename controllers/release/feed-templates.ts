import { LRUCache } from "lru-cache";
import { DigestVerifier } from "../../artifacts/formats/oci/digest.ts";
import { parseLocation } from "../../artifacts/formats/oci/reference.ts";
import type { ArchiveLocation } from "../../artifacts/formats/ocm/repository-spec.ts";
import { type OciClient, withClient } from "../../artifacts/sources/oci/client.ts";
import type { BlobOutcome } from "../../artifacts/sources/ocm/archive-store.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { decodeText } from "../../lib/text/decode.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import {
  buildVersionSpec,
  type FeedRules,
  type SelectedVersion,
} from "../../registry/release/feed-versions.ts";
import { maxValuesBytes } from "../../registry/release/fields.ts";
import { evaluateValues } from "../../registry/release/values.ts";
import {
  buildTemplateInput,
  findTemplate,
  locateTemplate,
  type TemplateBlob,
  templateFailed,
} from "../../registry/release/values-template.ts";
import { loadConfiguration } from "../discovery/configuration.ts";
import { ocmThread } from "../discovery/ocm-thread.ts";
import type { Context } from "../runtime/context.ts";
import type { FeedSource } from "./feed-source.ts";

/** This reason says that a template could not be had just now. What the feed made of its version stays. */
export const templateUnavailable = "TemplateUnavailable";

const deadlineMs = 120_000;
/** This many templates are in memory at a time, and share one reading of an archive. */
const batchSize = 16;
/** The key has the namespace and repository, because content is reused only within those. */
const templates = new LRUCache<string, Uint8Array>({
  maxSize: 8 * maxValuesBytes,
  sizeCalculation: (bytes) => 256 + bytes.length,
});

/** A Template is one blob, with the versions that have it, each under some resource's name. */
interface Template extends TemplateBlob {
  key: string;
  users: { selected: SelectedVersion; name: string }[];
}

async function pullTemplate(client: OciClient, repository: string, digest: string): Promise<BlobOutcome> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of client.blobChunks(parseLocation(repository), {
    mediaType: "",
    digest,
    size: maxValuesBytes,
  })) {
    if ((size += chunk.length) > maxValuesBytes) return {};
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  new DigestVerifier(digest).update(bytes).verify("the blob");
  return { bytes };
}

/** Returns the templates by the place that holds them. A version whose template is refused gets that problem. */
function collectTemplates(versions: SelectedVersion[], rules: FeedRules, namespace: string): Template[][] {
  const places = new Map<string, Map<string, Template>>();
  for (const selected of versions) {
    const { resources = {}, entrypoint } = buildVersionSpec(selected, rules).object ?? {};
    const resource = entrypoint && findTemplate(selected, resources[entrypoint.resourceName]?.helm?.name);
    if (!resource) continue;
    const { object: blob, problem } = locateTemplate(resource, selected, rules.mustBeSigned);
    if (problem) {
      selected.values = { problem };
      continue;
    }
    const place = typeof blob.place === "string" ? blob.place : blob.place.key;
    const key = `${namespace} ${place}@${blob.digest}`;
    const known = places.get(place) ?? new Map<string, Template>();
    const template = known.get(key) ?? { ...blob, key, users: [] };
    template.users.push({ selected, name: resource.name });
    places.set(place, known.set(key, template));
  }
  return Array.from(places.values(), (known) => [...known.values()]);
}

/** Sets `values` on each version that has a values template. */
export async function renderTemplates(
  context: Context,
  { user, repositoryName }: FeedSource,
  versions: SelectedVersion[],
  rules: FeedRules,
  signal: AbortSignal,
): Promise<void> {
  const { namespace = "" } = user.metadata;
  const limited = AbortSignal.any([signal, AbortSignal.timeout(deadlineMs)]);

  async function pullBlobs(repository: string, digests: string[]): Promise<BlobOutcome[]> {
    const home = context.registry.get(repositories, namespace, repositoryName);
    if (!home) throw new Error(`the Repository ${repositoryName} does not exist`);
    const { access } = (await loadConfiguration(context, user, home)).repositoryAccess;
    return withClient({ ...access, plainHttpHosts: rules.plainHttpHosts }, limited, (client) =>
      inParallel(digests, (digest) => pullTemplate(client, repository, digest).catch(toOutcome)),
    );
  }

  function readBlobs(location: ArchiveLocation, digests: string[]): Promise<BlobOutcome[]> {
    const sourceRoot = context.sources.rootFor(location.filePath);
    const request = { location, sourceRoot, digests, maxBytes: maxValuesBytes };
    return ocmThread.run("readBlobs", request, { signal: limited });
  }

  function toOutcome(error: unknown): BlobOutcome {
    signal.throwIfAborted();
    return { error: messageOf(error) };
  }

  /** All of the templates must lie in one place. */
  async function fetchBatch(batch: Template[]): Promise<BlobOutcome[]> {
    const cached = batch.map(({ key }) => templates.get(key));
    const missing = batch.filter((_, index) => !cached[index]);
    const [place, digests] = [missing[0]?.place, missing.map(({ digest }) => digest)];
    const fetching =
      place && (typeof place === "string" ? pullBlobs(place, digests) : readBlobs(place, digests));
    const fetched = fetching ? await fetching.catch((error) => digests.map(() => toOutcome(error))) : [];
    for (const [index, { key }] of missing.entries()) templates.set(key, fetched[index]?.bytes);
    return cached.map((bytes) => (bytes ? { bytes } : (fetched.shift() as BlobOutcome)));
  }

  async function render(selected: SelectedVersion, { bytes, error }: BlobOutcome): Promise<Found<string>> {
    const fail = (reason: string, message: string): Found<string> => ({ problem: { reason, message } });
    if (error !== undefined) return fail(templateUnavailable, error);
    if (!bytes) return fail(templateFailed, "it is larger than 1 MiB");
    try {
      const input = buildTemplateInput(decodeText(Buffer.from(bytes)), selected);
      const outcome = await evaluateValues(input, namespace, signal);
      return outcome.problem ? fail(templateFailed, outcome.problem.message) : outcome;
    } catch (failure) {
      return render(selected, toOutcome(failure));
    }
  }

  for (const waiting of collectTemplates(versions, rules, namespace)) {
    while (waiting.length > 0) {
      const batch = waiting.splice(0, batchSize);
      const blobs = await fetchBatch(batch);
      const uses = batch.flatMap(({ users }, index) =>
        users.map((use) => ({ ...use, blob: blobs[index] ?? {} })),
      );
      await inParallel(uses, async ({ selected, name, blob }) => {
        const { object, problem } = await render(selected, blob);
        selected.values = problem
          ? { problem: { ...problem, message: `the values template ${name}: ${problem.message}` } }
          : { object };
      });
    }
  }
}

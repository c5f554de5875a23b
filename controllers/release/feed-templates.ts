import { LRUCache } from "lru-cache";
import { DigestVerifier } from "../../artifacts/formats/oci/digest.ts";
import { parseLocation } from "../../artifacts/formats/oci/reference.ts";
import { type OciClient, withClient } from "../../artifacts/sources/oci/client.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { Found } from "../../lib/errors/reason-error.ts";
import { decodeText } from "../../lib/text/decode.ts";
import type { Component } from "../../registry/discovery/component.ts";
import { repositories } from "../../registry/discovery/repository.ts";
import {
  buildVersionSpec,
  type FeedRules,
  type Located,
  type SelectedVersion,
} from "../../registry/release/feed-versions.ts";
import { maxValuesBytes } from "../../registry/release/fields.ts";
import { evaluateValues } from "../../registry/release/values.ts";
import {
  buildTemplateInput,
  findTemplate,
  locateTemplate,
  templateFailed,
} from "../../registry/release/values-template.ts";
import { loadConfiguration } from "../discovery/configuration.ts";
import type { Context } from "../runtime/context.ts";
import { namespaceOf } from "./references.ts";

/** This reason says that a template could not be had just now. What the feed made of its version stays. */
export const templateUnavailable = "TemplateUnavailable";

const deadlineMs = 120_000;
/** The key has the namespace and repository, because content is reused only within those. */
const templates = new LRUCache<string, string>({
  maxSize: 8 * maxValuesBytes,
  sizeCalculation: (text) => 256 + text.length,
});

/** Returns undefined for a blob that is too large. */
async function pullTemplate(
  client: OciClient,
  repository: string,
  digest: string,
): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of client.blobChunks(parseLocation(repository), {
    mediaType: "",
    digest,
    size: maxValuesBytes,
  })) {
    if ((size += chunk.length) > maxValuesBytes) return undefined;
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  new DigestVerifier(digest).update(bytes).verify("the blob");
  return decodeText(bytes);
}

/** Sets `values` on each version that has a values template. */
export async function renderTemplates(
  context: Context,
  component: Component,
  versions: SelectedVersion[],
  rules: FeedRules,
  signal: AbortSignal,
): Promise<void> {
  const namespace = namespaceOf(component);
  const limited = AbortSignal.any([signal, AbortSignal.timeout(deadlineMs)]);

  async function fetchText(repository: string, digest: string): Promise<string | undefined> {
    const home = context.registry.get(repositories, namespace, component.spec.repositoryRef.name);
    if (!home) throw new Error(`the Repository ${component.spec.repositoryRef.name} does not exist`);
    const { access } = (await loadConfiguration(context, component, home)).repositoryAccess;
    const { plainHttpHosts } = rules;
    return withClient({ ...access, plainHttpHosts }, limited, (client) =>
      pullTemplate(client, repository, digest),
    );
  }

  async function render(selected: SelectedVersion, template: Located): Promise<Found<string>> {
    const { object: blob, problem } = locateTemplate(template, rules.mustBeSigned);
    if (problem) return { problem };
    const fail = (reason: string, why: string): Found<string> => ({
      problem: { reason, message: `the values template ${template.name}: ${why}` },
    });
    try {
      const key = `${namespace} ${blob.repository}@${blob.digest}`;
      const text = templates.get(key) ?? (await fetchText(blob.repository, blob.digest));
      if (text === undefined) return fail(templateFailed, "it is larger than 1 MiB");
      templates.set(key, text);
      const outcome = await evaluateValues(buildTemplateInput(text, selected), namespace, signal);
      return outcome.problem ? fail(templateFailed, outcome.problem.message) : outcome;
    } catch (error) {
      signal.throwIfAborted();
      return fail(templateUnavailable, messageOf(error));
    }
  }

  await inParallel(versions, async (selected) => {
    const { resources = {}, entrypoint } = buildVersionSpec(selected, rules).object ?? {};
    const template = entrypoint && findTemplate(selected, resources[entrypoint.resourceName]?.helm?.name);
    if (template) selected.values = await render(selected, template);
  });
}

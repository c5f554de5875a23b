// The real server and log around kinds that a test declares. A bearer token is the name of its user.
import { pino } from "pino";
import { buildApp, useCertificate } from "../../apiserver/app.ts";
import { createAuthority, issueServing } from "../../lib/pki/certificates.ts";
import { Registry } from "../../registry/generic/registry.ts";
import { stateMetrics } from "../../registry/observability/state-metrics.ts";
import { openDataFolder } from "../../storage/data-folder.ts";
import { apiClient } from "./api.ts";
import { scratch } from "./environment.ts";

export const testGroup = "test.chandler.dev";
export const testPath = (plural, namespace = "default") =>
  `/apis/${testGroup}/v1alpha1/namespaces/${namespace}/${plural}`;
export const testNames = (kind, plural) => ({
  group: testGroup,
  kind,
  plural,
  namespaced: true,
  description: kind,
});
export const testObject = (kind, metadata, spec) => ({
  apiVersion: kind.apiVersion,
  kind: kind.kind,
  metadata,
  spec,
});

const authority = await createAuthority("test");
const serving = await issueServing(authority, ["127.0.0.1"]);

/** Returns {as(user), api, registry, storage, lines, url, ca}, where `lines` holds what the server has logged. */
export async function startWithKinds(t, kinds, { actions, registry: registryOptions, ...appOptions } = {}) {
  const storage = await openDataFolder(scratch());
  const lines = [];
  const logger = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const groups = [{ name: testGroup, kinds, subresources: [], actions }];
  const registry = await Registry.open({
    log: storage.log,
    content: storage.content,
    logger,
    groups,
    version: "test",
    ...registryOptions,
  });
  const trust = { clientAuthorities: [] };
  const app = buildApp({
    registry,
    logger,
    authentication: { trust: () => trust, reviewToken: async (username) => ({ username, groups: [] }) },
    reviewAccess: async () => ({ allowed: true }),
    metrics: stateMetrics(registry, storage.content, "test"),
    isReady: () => true,
    ...appOptions,
  });
  useCertificate(app, serving);
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  const clients = new Map();
  const as = (token) => {
    if (!clients.has(token)) clients.set(token, apiClient({ server: url, token, ca: authority.certificate }));
    return clients.get(token);
  };
  t.teardown(async () => {
    for (const client of clients.values()) client.close();
    await app.close();
    await storage.close();
  });
  return { as, api: as("tester"), registry, storage, lines, url, ca: authority.certificate };
}

// This file reads what an object needs to use a Repository: credentials, resolvers and public keys.

import type { Credential } from "../../artifacts/formats/oci/docker-config.ts";
import { parseOcmConfig } from "../../artifacts/formats/ocm/config.ts";
import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import type { Resolver } from "../../artifacts/formats/ocm/resolvers.ts";
import type { Verification } from "../../artifacts/formats/ocm/signature.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { decodeText } from "../../lib/text/decode.ts";
import { parseDuration } from "../../lib/text/duration.ts";
import { type Component, components } from "../../registry/discovery/component.ts";
import type { ConfigReference } from "../../registry/discovery/polled-fields.ts";
import { type Repository, repositories } from "../../registry/discovery/repository.ts";
import type { VerifyEntry } from "../../registry/discovery/verify-fields.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import type { Context } from "../runtime/context.ts";
import { readReadiness } from "../runtime/readiness.ts";
import { parseDockerSecret } from "../runtime/sources.ts";
import type { RepositoryAccess } from "./ocm-worker.ts";

type Configured = Repository | Component;

export interface Configuration {
  repositoryAccess: RepositoryAccess;
  resolvers: Resolver[];
  effectiveOCMConfig: ConfigReference[] | undefined;
}

export function parseInterval({ spec }: { spec: { interval: string } }): number {
  return Math.max(parseDuration(spec.interval), 1000);
}

/** A RepositoryUser is a Repository, or an object that reads from one. */
export type RepositoryUser = Pick<KubeObject, "metadata"> & {
  spec: object & { ocmConfig?: ConfigReference[] };
};

function repositoryProblem(repository: Repository | undefined): string | undefined {
  if (!repository) return "does not exist in this namespace; create it";
  const readiness = readReadiness(repository);
  if (!readiness) return "has not been checked yet";
  return readiness.state === "Ready" ? undefined : `is not ready: ${readiness.message}`;
}

/** The key changes whenever the users of a Repository should read from it again. */
export function repositoryKey(repository: Repository | undefined): unknown {
  return [repositoryProblem(repository), repository?.status?.effectiveOCMConfig];
}

export function getReadyRepository(
  { registry }: Context,
  { metadata }: KubeObject,
  name: string,
): Repository {
  const repository = registry.get(repositories, metadata.namespace ?? "", name);
  const problem = repositoryProblem(repository);
  if (repository && !problem) return repository;
  throw new ReasonError("GetResourceFailed", `the Repository ${name} ${problem}`);
}

export async function readVerification(
  { sources }: Context,
  { metadata }: KubeObject,
  { signature, value = "", secretRef }: VerifyEntry,
): Promise<Verification> {
  try {
    const publicKey = secretRef
      ? (await sources.read("Secret", secretRef.name, metadata.namespace ?? "")).get(signature)
      : decodeText(Buffer.from(value, "base64"));
    if (!publicKey) throw new Error(`the Secret ${secretRef?.name} has no key ${signature}`);
    return { signature, publicKey };
  } catch (error) {
    throw new ReasonError("GetConfigurationFailed", `verify: ${messageOf(error)}`);
  }
}

/** `repository` is the object itself, or the one that it reads from. An object without entries inherits them. */
export async function loadConfiguration(
  context: Context,
  object: RepositoryUser,
  repository: Repository,
): Promise<Configuration> {
  const { sources } = context;
  const { namespace = "" } = object.metadata;
  try {
    const own = object.spec.ocmConfig ?? [];
    const entries =
      own.length > 0 || object === repository
        ? own.flatMap((entry) => expand(context, namespace, entry))
        : propagatedBy(repository);
    const effective = [
      ...new Map(
        entries.map((entry) => [`${entry.kind}/${entry.name}`, { ...entry, apiVersion: "v1", namespace }]),
      ).values(),
    ];
    const parts = await Promise.all(effective.map((entry) => readEntry(context, namespace, entry)));
    const location = parseRepositorySpec(repository.spec.repositorySpec);
    return {
      repositoryAccess: {
        access: await sources.tenantAccess(parts.flatMap((part) => part.credentials)),
        sourceRoot: sources.rootFor(location.type === "CTF" ? location.filePath : "."),
      },
      resolvers: parts.flatMap((part) => part.resolvers),
      effectiveOCMConfig: effective.length > 0 ? effective : undefined,
    };
  } catch (error) {
    throw new ReasonError("GetConfigurationFailed", `ocmConfig: ${messageOf(error)}`);
  }
}

function propagatedBy({ status }: Configured): ConfigReference[] {
  return status?.effectiveOCMConfig?.filter(({ policy }) => policy !== "DoNotPropagate") ?? [];
}

function expand({ registry }: Context, namespace: string, entry: ConfigReference): ConfigReference[] {
  const { kind, name, policy } = entry;
  if (kind === "Secret" || kind === "ConfigMap") return [entry];
  const referenced =
    kind === "Repository"
      ? registry.get(repositories, namespace, name)
      : registry.get(components, namespace, name);
  if (!referenced?.status?.observedGeneration)
    throw new Error(`the ${kind} ${name} does not exist in this namespace, or was not reconciled yet`);
  return propagatedBy(referenced).map((borrowed) => ({ ...borrowed, policy }));
}

/** An entry is always read from the object's own namespace, whichever namespace the entry names. */
async function readEntry(
  { sources }: Context,
  namespace: string,
  { kind, name }: ConfigReference,
): Promise<{ credentials: Credential[]; resolvers: Resolver[] }> {
  const data = await sources.read(kind === "Secret" ? kind : "ConfigMap", name, namespace);
  const logins = kind === "Secret" ? parseDockerSecret(name, data) : undefined;
  const text = data.get(".ocmconfig");
  if (text === undefined && !logins)
    throw new Error(
      `the ${kind} ${name} has no key .ocmconfig${kind === "Secret" ? " or .dockerconfigjson" : ""}`,
    );
  try {
    const { credentials = [], resolvers = [] } = text === undefined ? {} : parseOcmConfig(text);
    return { credentials: [...credentials, ...(logins ?? [])], resolvers };
  } catch (error) {
    throw new Error(`the ${kind} ${name}: ${messageOf(error)}`);
  }
}

// This file reads the credentials and resolvers of an `.ocmconfig`, and skips other types of configuration.
import { type Credential, parseDockerConfig } from "../oci/docker-config.ts";
import { isRegistryHost } from "../oci/reference.ts";
import { ParseError, parseYamlDocuments } from "../yaml/parse.ts";
import { Fields, unversionedType } from "./fields.ts";
import { readRepositorySpec } from "./repository-spec.ts";
import { compileResolvers, type Resolver } from "./resolvers.ts";
import { readSpellings } from "./spelling.ts";

export interface OcmConfig {
  credentials: Credential[];
  resolvers: Resolver[];
}

const maxConfigBytes = 1024 ** 2;
const maxCredentials = 1000;
const maxResolvers = 200;
const registryConsumers = ["ociregistry", "ocirepository"];
const inlineCredentials = ["credentials", "ocicredentials"];

export function parseOcmConfig(text: string): OcmConfig {
  try {
    if (Buffer.byteLength(text) > maxConfigBytes) throw new Error("it is larger than 1 MiB");
    const config: OcmConfig = { credentials: [], resolvers: [] };
    const spellingOf = readSpellings(text);
    for (const [position, document] of parseYamlDocuments(text).entries()) {
      collect(new Fields(document, "", spellingOf(position)), config);
    }
    compileResolvers(config.resolvers);
    return config;
  } catch (error) {
    // The YAML parser may quote what it stumbled over, which could be a password.
    const reason =
      error instanceof ParseError
        ? `line ${error.line} is not valid YAML; check its indentation and quotes`
        : (error as Error).message;
    throw new Error(`invalid .ocmconfig: ${reason}`);
  }
}

/** Unknown types are skipped, so a known type with a stray character is refused instead. */
function readType(fields: Fields): string {
  const type = fields.text("type").trim();
  if (!/^\w+([./-]\w+)*$/.test(type))
    throw new Error(`${fields.pathOf("type")} "${type}" is not a type name`);
  return unversionedType(type.toLowerCase());
}

function collect(configuration: Fields, config: OcmConfig): void {
  switch (readType(configuration)) {
    case "generic.config.ocm.software":
    case "generic.config.ocm.gardener.cloud":
      configuration.list("configurations", (nested) => collect(nested, config));
      break;
    case "credentials.config.ocm.software":
    case "credentials.config.ocm.gardener.cloud":
      config.credentials = config.credentials.concat(
        configuration.list("consumers", readConsumer).flat(),
        configuration
          .list("repositories", (entry) => readCredentialRepository(entry.object("repository")))
          .flat(),
      );
      break;
    case "resolvers.config.ocm.software":
      config.resolvers = config.resolvers.concat(configuration.list("resolvers", readResolver));
      break;
  }
  if (config.credentials.length > maxCredentials)
    throw new Error(`it has more than ${maxCredentials} credentials`);
  if (config.resolvers.length > maxResolvers) throw new Error(`it has more than ${maxResolvers} resolvers`);
}

function readResolver(resolver: Fields): Resolver {
  const versionConstraint = resolver.optionalText("versionConstraint");
  return {
    repository: readRepositorySpec(resolver.object("repository")),
    componentNamePattern: resolver.text("componentNamePattern"),
    ...(versionConstraint && { versionConstraint }),
  };
}

function readConsumer(consumer: Fields): Credential[] {
  const listed = consumer.list("identities", (identity) => identity);
  const identities =
    listed.length > 0 && !consumer.has("identity") ? listed : [consumer.object("identity"), ...listed];
  const scopes = identities
    .filter((identity) => registryConsumers.includes(readType(identity)))
    .map(readScope);
  if (scopes.length === 0) return [];
  const login: Partial<Credential> = Object.assign({}, ...consumer.list("credentials", readLogin));
  if (Object.keys(login).length === 0) {
    throw new Error(`${consumer.pathOf("credentials")} holds no username, password or token`);
  }
  return scopes.map((scope) => ({ ...login, ...scope }));
}

function readScope(identity: Fields): Credential {
  const hostname = identity.text("hostname");
  const port = identity.optionalText("port");
  const registry = port ? `${hostname}:${port}` : hostname;
  if (!isRegistryHost(registry)) {
    throw new Error(
      `${identity.pathOf("hostname")} and port must name one host, with no scheme, path or wildcard`,
    );
  }
  const pathKey = identity.has("path") ? "path" : "pathprefix";
  const segments = (identity.optionalText(pathKey) ?? "").split("/").filter(Boolean);
  while (/^\*+$/.test(segments.at(-1) ?? "")) segments.pop();
  const pathPrefix = segments.join("/");
  if (/[*?[{]/.test(pathPrefix))
    throw new Error(`${identity.pathOf(pathKey)} may have a wildcard only as a last "/*"`);
  return { registry, ...(pathPrefix && { pathPrefix }) };
}

function readLogin(credential: Fields): Partial<Credential> {
  const type = credential.text("type");
  if (!inlineCredentials.includes(readType(credential))) {
    throw new Error(
      `${credential.pathOf("type")} "${type}" is not supported; use Credentials/v1 or OCICredentials/v1`,
    );
  }
  const properties = credential.has("properties") ? credential.object("properties") : credential;
  const login = {
    username: properties.optionalText("username"),
    password: properties.optionalText("password"),
    accessToken: properties.optionalText("accessToken"),
    refreshToken: properties.optionalText("refreshToken") ?? properties.optionalText("identityToken"),
  };
  return Object.fromEntries(Object.entries(login).filter(([, value]) => value));
}

/** `dockerConfigFile` is never read, because it would name a file on the server. */
function readCredentialRepository(repository: Fields): Credential[] {
  const { dockerConfig } = repository.written;
  if (readType(repository) !== "dockerconfig" || !dockerConfig) return [];
  return parseDockerConfig(typeof dockerConfig === "string" ? dockerConfig : JSON.stringify(dockerConfig));
}

// Several kinds of the group share these fields and their rules.
import type { TObject, TSchema, TString, TUnsafe } from "typebox";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { member } from "../../lib/json/object.ts";
import { invalidValue, parseCauses, problemCauses, tooLong } from "../generic/causes.ts";
import type { Cause } from "../generic/errors.ts";
import { dnsLabelProblem, dnsSubdomainProblem } from "../generic/names.ts";
import {
  choice,
  flag,
  integer,
  object,
  optional,
  type Static,
  text,
  textList,
  typed,
} from "../generic/schema/fields.ts";

export const releaseGroupName = "release.chandler.dev";

export const maxValuesBytes = 2 ** 20;

export function localReference(description: string): TObject<{ name: TString }> {
  return object(description, { name: text("Its name.") });
}

const referenceFields = {
  name: text("Its name."),
  namespace: optional(
    text(
      "Its namespace; this object's own by default. Another one must hold a ReferenceGrant that allows it.",
    ),
  ),
};

export function reference(description: string): TObject<typeof referenceFields> {
  return object(description, referenceFields);
}

export type Reference = Static<TObject<typeof referenceFields>>;

export function referenceCauses(field: string, ref: Reference | undefined): Cause[] {
  return [
    ...problemCauses(`${field}.name`, ref?.name, dnsSubdomainProblem),
    ...problemCauses(`${field}.namespace`, ref?.namespace || undefined, dnsLabelProblem),
  ];
}

export function referenceText({ name, namespace }: Reference): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function mapOf<T extends TSchema>(description: string, values: T): TUnsafe<Record<string, Static<T>>> {
  return typed({ type: "object", description, additionalProperties: values });
}

export function sizeCauses(field: string, value: object | string | undefined, limit: number): Cause[] {
  const size = Buffer.byteLength(typeof value === "object" ? JSON.stringify(value) : (value ?? ""));
  return size > limit ? [tooLong(field, limit)] : [];
}

export const failedJobTTL = optional(
  integer("Has no effect, since rendering needs no Job.", { format: "int32", minimum: 0 }),
);

export const deletionPolicy = optional(
  choice(
    "What becomes of the application when it leaves a Target. Uninstall is the default; Orphan leaves it running.",
    ["Uninstall", "Orphan"],
  ),
);

export const dependsOn = optional(
  textList("The unique names, on the same Target, that Flux must have installed first.", {
    "x-kubernetes-list-type": "set",
    maxItems: 64,
  }),
);

/** Checks names of objects, of which any may be unset or empty. */
export function nameCauses<T extends object>(field: string, object: T, keys: (keyof T & string)[]): Cause[] {
  return keys.flatMap((key) =>
    problemCauses(`${field}.${key}`, (object[key] as string) || undefined, dnsSubdomainProblem),
  );
}

export function dependsOnCauses(field: string, names: string[] = []): Cause[] {
  return names.flatMap((name, index) => problemCauses(`${field}[${index}]`, name, dnsSubdomainProblem));
}

export const resourceFields = {
  repository: text("The OCI repository, with its host, such as registry.example:5000/charts/app."),
  tag: text("A tag, `@` and a digest, or both. A `+` stands for the `_` that Helm writes in tags."),
  insecure: optional(flag("Whether the target pulls it over plain HTTP.")),
  helm: optional(
    object("What is known of a Helm chart.", {
      name: optional(text("The chart's name.")),
      version: optional(text("The chart's version.")),
      description: optional(text("The chart's description.")),
      appVersion: optional(text("The version of the application in it.")),
      valuesTemplate: optional(
        text("A values file that a Release's values override. It is passed on verbatim, not as a template."),
      ),
    }),
  ),
};

export type Resource = Static<TObject<typeof resourceFields>>;

export const providers = ["generic", "aws", "azure", "gcp"] as const;

export const pullAccessFields = {
  pullSecretName: optional(text("The Secret on the target cluster that Flux pulls with.")),
  certSecretName: optional(
    text("The Secret on the target cluster with the registry's CA, or a client certificate."),
  ),
  provider: optional(choice("The cloud whose identity Flux logs in with.", [...providers])),
  serviceAccountName: optional(
    text("The ServiceAccount on the target cluster whose identity or pull secrets Flux uses."),
  ),
};

/** PullAccess says how Flux logs in to a registry. */
export type PullAccess = Static<TObject<typeof pullAccessFields>>;

export const entrypoint = object("The resource to install.", {
  resourceName: text("Its key in resources."),
  type: choice("What it installs. In both cases the resource is a Helm chart.", ["helm", "kro"]),
});

/** Throws unless the text is `host[:port]/path`, with no scheme, tag or digest. */
export function checkRepository(repository: string): void {
  if (/:\/\/|\s/.test(repository)) throw new Error("must be given without a scheme or spaces");
  const { tag, digest } = parseImageReference(`oci://${repository}`);
  if (tag ?? digest) throw new Error("must be given without a tag or digest");
}

/** Checks as `checkRepository` does, but the path is optional. */
export function checkRegistryAddress(address: string): void {
  try {
    checkRepository(`${address}/chart`);
  } catch {
    throw new Error(
      "must be host[:port], without a scheme, and may go on with a lower-case path, as in registry.example:5000/team",
    );
  }
}

/** Splits a resource's `tag` into a tag and a digest, as registries spell them. */
export function parseResourceTag(value: string): { tag?: string; digest?: string } {
  const separator = value.startsWith("@") ? "" : /^sha\d+:/.test(value) ? "@" : ":";
  const { tag, digest } = parseImageReference(
    `registry.example/chart${separator}${value.replaceAll("+", "_")}`,
  );
  if (!tag && !digest) throw new Error("must be a tag, @DIGEST or TAG@DIGEST");
  return { tag, digest };
}

export function resourceCauses(field: string, resource: Resource & PullAccess): Cause[] {
  return [
    ...parseCauses(`${field}.repository`, resource.repository, checkRepository),
    ...problemCauses(`${field}.tag`, resource.tag, tagProblem),
    ...nameCauses(field, resource, ["pullSecretName", "certSecretName", "serviceAccountName"]),
    ...sizeCauses(`${field}.helm.valuesTemplate`, resource.helm?.valuesTemplate, maxValuesBytes),
  ];
}

function tagProblem(tag: string): string | undefined {
  try {
    parseResourceTag(tag);
    return undefined;
  } catch {
    return "must be a tag such as 1.2.0+build.7, a digest such as @sha256:HEX, or TAG@DIGEST";
  }
}

export function contentCauses(
  field: string,
  content: { resources: Record<string, Resource>; entrypoint: Static<typeof entrypoint> },
): Cause[] {
  const { resourceName } = content.entrypoint;
  return [
    ...Object.entries(content.resources).flatMap(([name, resource]) =>
      resourceCauses(`${field}.resources.${name}`, resource),
    ),
    ...(member(content.resources, resourceName)
      ? []
      : [invalidValue(`${field}.entrypoint.resourceName`, resourceName, "must be a key of resources")]),
  ];
}

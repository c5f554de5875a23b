import { posix } from "node:path";
import { parseImageReference } from "../../artifacts/formats/oci/reference.ts";
import { validateGitRef, validateGitUrl } from "../../artifacts/sources/git/validate.ts";
import { forbiddenValue, invalidValue, parseCauses, problemCauses, unionCauses } from "../generic/causes.ts";
import { findCondition, readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import type { Cause } from "../generic/errors.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { dnsSubdomainProblem } from "../generic/names.ts";
import {
  choice,
  integer,
  object,
  optional,
  type Static,
  text,
  textList,
  timestamp,
} from "../generic/schema/fields.ts";
import { imageMirrorCauses, imageMirrors, verification, verify, verifyCauses } from "./trust-fields.ts";

export const catalogGroupName = "catalog.chandler.dev";

const nameLabel = "olm.operatorframework.io/metadata.name";
const sourceType = choice("Where the catalog comes from.", ["Image", "Git", "Directory"]);
const pollIntervalMinutes = optional(
  integer("How often to look for new content. Without it, there is no polling.", { minimum: 1 }),
);

const source = object("Where the file-based catalog is read from. Set the field that type names.", {
  type: sourceType,
  image: optional(
    object("A catalog image, or a plain OCI artifact that holds the catalog's files.", {
      ref: text("The reference, with its registry and a tag or a digest.", { maxLength: 1000 }),
      pollIntervalMinutes,
      pullSecretRef: optional(
        object("A Docker config Secret in Chandler's namespace.", { name: text("The Secret's name.") }),
      ),
    }),
  ),
  git: optional(
    object("A Git repository.", {
      url: text("The HTTPS URL of the repository."),
      ref: optional(text("A branch, a tag or a full commit id. The default is the repository's HEAD.")),
      path: optional(
        text("The catalog's folder in the repository. The default is its root.", { maxLength: 1000 }),
      ),
      pollIntervalMinutes,
    }),
  ),
  directory: optional(
    object("A folder on the server, reloaded when it changes.", {
      path: text("The folder, relative to the server's --source-root.", { minLength: 1, maxLength: 1000 }),
    }),
  ),
});

const resolvedSource = object("Exactly what is being served.", {
  type: sourceType,
  image: optional(object("The image.", { ref: text("The reference, by digest.") })),
  git: optional(
    object("The commit.", {
      url: text("The repository's URL, without credentials."),
      ref: text("The commit id."),
      path: optional(text("The catalog's folder in the repository.")),
    }),
  ),
  directory: optional(object("The folder.", { path: text("Its path below --source-root.") })),
});

export type CatalogSource = Static<typeof source>;
export type ResolvedSource = Static<typeof resolvedSource>;

export const clusterCatalogs = storedKind({
  group: catalogGroupName,
  kind: "ClusterCatalog",
  plural: "clustercatalogs",
  namespaced: false,
  description:
    "A file-based operator catalog. Its content appears as catalogpackages, catalogchannels and catalogbundles.",
  properties: {
    spec: object("Which catalog to serve.", {
      source,
      verify: optional(verify),
      imageMirrors: optional(imageMirrors),
      priority: optional(
        integer("When several catalogs offer a package, the highest priority wins.", {
          format: "int32",
          default: 0,
        }),
      ),
      availabilityMode: optional(
        choice("Unavailable drops the content but keeps this object.", ["Available", "Unavailable"], {
          default: "Available",
        }),
      ),
    }),
    status: optional(
      reconciledStatus(
        "Serving says whether there is content; Progressing and Ready, how the last load went.",
        {
          resolvedSource,
          verification,
          contentDigest: text(
            "The digest of the whole catalog as JSON Lines, under which Chandler stores it.",
          ),
          lastUnpacked: timestamp("When the content was loaded."),
          urls: object("Where the raw documents are served, in the form of OLM v1's catalogd.", {
            base: text("Append /api/v1/all or /api/v1/metas."),
          }),
          summary: object("How much the catalog holds.", {
            packages: integer("The number of packages."),
            channels: integer("The number of channels."),
            bundles: integer("The number of bundles."),
          }),
          problems: textList("The first 20 breaches of the `opm validate` rules. They do not stop serving."),
        },
      ),
    ),
  },
  selectableFields: ["spec.source.type"],
  columns: [
    { name: "Type", description: "The type of the source.", value: ({ spec }) => spec.source.type },
    {
      name: "Packages",
      type: "integer",
      description: "The number of packages.",
      value: ({ status }) => status?.summary?.packages,
    },
    {
      name: "Bundles",
      type: "integer",
      description: "The number of bundles.",
      value: ({ status }) => status?.summary?.bundles,
    },
    {
      name: "LastUnpacked",
      type: "date",
      description: "The time since the content was loaded.",
      value: ({ status }) => status?.lastUnpacked,
    },
    {
      name: "Serving",
      description: "Whether there is content.",
      value: ({ status }) => findCondition(status, "Serving")?.status,
    },
    readyColumn,
    ageColumn,
    {
      name: "Priority",
      type: "integer",
      wide: true,
      description: "The catalog's priority.",
      value: ({ spec }) => spec.priority,
    },
    { ...statusColumn, wide: true },
  ],
  prepare({ metadata }) {
    metadata.labels = { ...metadata.labels, [nameLabel]: metadata.name ?? "" };
  },
  validate: ({ spec }) => [
    ...sourceCauses(spec.source),
    ...verifyCauses(spec.verify, spec.source.type === "Image"),
    ...imageMirrorCauses(spec.imageMirrors),
  ],
  content: ({ status }) => [status?.contentDigest],
});

export type ClusterCatalog = ObjectOf<typeof clusterCatalogs>;

/** Serving is False with this reason between the loss of the stored content and its reload. */
export const contentLost = "ContentLost";

/**
 * Says why the catalog's content cannot be read although it should be there. A list of all catalogs waits
 * for one attempt to load it again, and no longer: a source that fails must not hide the others.
 */
export function describeOutage({ metadata, status }: ClusterCatalog, isNamed = true): string | undefined {
  const isLost = findCondition(status, isNamed ? "Serving" : "Ready")?.reason === contentLost;
  return isLost
    ? `the content of the catalog ${metadata.name} was lost and is being loaded again; see its conditions`
    : undefined;
}

function sourceCauses(source: CatalogSource): Cause[] {
  const { image, git, directory } = source;
  const isPollingDigest = image?.pollIntervalMinutes && image.ref.includes("@");
  // The URL may hold a password, so it is not echoed.
  const urlProblem = git && validateGitUrl(git.url);
  return [
    ...unionCauses("spec.source", source, ["image", "git", "directory"]),
    ...parseCauses("spec.source.image.ref", image?.ref, checkImageReference),
    ...(isPollingDigest
      ? [
          forbiddenValue(
            "spec.source.image.pollIntervalMinutes",
            "a digest never changes, so it cannot be polled",
          ),
        ]
      : []),
    ...problemCauses("spec.source.image.pullSecretRef.name", image?.pullSecretRef?.name, dnsSubdomainProblem),
    ...(urlProblem ? [invalidValue("spec.source.git.url", "(not shown)", urlProblem)] : []),
    ...problemCauses("spec.source.git.ref", git?.ref || undefined, validateGitRef),
    ...problemCauses("spec.source.git.path", git?.path, relativePathProblem),
    ...problemCauses("spec.source.directory.path", directory?.path, relativePathProblem),
  ];
}

function checkImageReference(ref: string): void {
  if (ref.includes("://"))
    throw new Error("must have no scheme; for a registry without TLS, start Chandler with --plain-http");
  const { tag, digest } = parseImageReference(ref);
  if (!ref.includes("/")) throw new Error("must start with a registry, as in quay.io/team/catalog:latest");
  if (!tag && !digest) throw new Error("must end in a tag or a digest");
}

function relativePathProblem(path: string): string | undefined {
  const isInside =
    !posix.isAbsolute(path) && posix.normalize(path).split("/")[0] !== ".." && !path.includes("\0");
  return isInside ? undefined : "must be a relative path that does not lead upwards";
}

import { parseRepositorySpec } from "../../artifacts/formats/ocm/repository-spec.ts";
import { messageOf } from "../../lib/errors/message.ts";
import type { JsonObject } from "../../lib/json/object.ts";
import { invalidValue } from "../generic/causes.ts";
import { readyColumn, reconciledStatus, statusColumn } from "../generic/conditions.ts";
import type { Cause } from "../generic/errors.ts";
import { ageColumn, type ObjectOf, storedKind } from "../generic/kind.ts";
import { freeObject, object, optional } from "../generic/schema/fields.ts";
import { discoveryGroupName, effectiveOCMConfig, polledCauses, polledFields } from "./polled-fields.ts";

export const repositories = storedKind({
  group: discoveryGroupName,
  kind: "Repository",
  plural: "repositories",
  namespaced: true,
  description: "A place that holds OCM components: an OCI registry, or a transport archive on the server.",
  properties: {
    spec: object("Where the repository is.", {
      repositorySpec: freeObject(
        "Either {type: OCIRegistry, baseUrl, subPath}, or {type: CommonTransportFormat, filePath} with a path below the server's --source-root.",
      ),
      ...polledFields,
    }),
    status: optional(
      reconciledStatus("Ready says whether the repository can be reached.", { effectiveOCMConfig }),
    ),
  },
  columns: [
    {
      name: "Location",
      description: "The registry or archive.",
      value: ({ spec }) => parseRepositorySpec(spec.repositorySpec).key,
    },
    readyColumn,
    statusColumn,
    ageColumn,
  ],
  validate: ({ metadata, spec }) => [
    ...locationCauses(spec.repositorySpec),
    ...polledCauses(metadata.namespace, spec),
  ],
});

export type Repository = ObjectOf<typeof repositories>;

function locationCauses(repositorySpec: JsonObject): Cause[] {
  try {
    parseRepositorySpec(repositorySpec);
    return [];
  } catch (error) {
    // Only the type is echoed: a rejected URL may hold a password.
    return [invalidValue("spec.repositorySpec", { type: repositorySpec.type }, messageOf(error))];
  }
}

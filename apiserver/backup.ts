import type { Backups } from "../registry/backup/backups.ts";
import { apiVersionName, type Group } from "../registry/generic/kind.ts";
import { audit } from "../registry/observability/audit.ts";
import type { Authorizer } from "./auth/authorization.ts";
import type { App } from "./http.ts";
import { sendStream } from "./responses.ts";

/**
 * Each group serves the backup of the whole store, since the aggregator passes on only the paths of groups.
 * The aggregator cuts replies after 60 s, but not those of a subresource named `log`.
 */
export function backupRoutes(
  app: App,
  groups: readonly Group[],
  authorizer: Authorizer,
  backups: Backups,
): void {
  for (const { name } of groups) {
    app.post(`/apis/${name}/${apiVersionName}/backups/new/log`, async ({ user, log }, reply) => {
      for (const { group, plural } of backups.kinds)
        await authorizer.authorize(user, { verb: "list", group, resource: plural });
      // A backup writes nothing, but is audited because it hands out every object.
      audit(log, {
        user: user.username,
        groups: user.groups,
        verb: "create",
        group: name,
        resource: "backups",
      });
      await backups.write((bytes) => sendStream(reply.type("application/gzip"), bytes, false));
    });
  }
}

import { isHeld } from "../../../registry/objectdeployment/ownership.ts";
import { olmGroup } from "../../convert/olm.ts";
import { ownersIn } from "../dependents.ts";
import type { Installation, Olm } from "../olm.ts";
import { InstalledExtension } from "./installation.ts";
import { findOwned, readObjects } from "./state.ts";

/** An object deployment that was written by hand is moved by hand, and only released here. */
const isHandedOver = ({ dependents }: Installation): boolean => dependents.every(isHeld);

export const olmV1: Olm = {
  name: "OLM v1",
  apiVersion: `${olmGroup}/v1`,
  controllers: {
    deployments: ["operator-controller", "catalogd", "object-controller"].map(
      (name) => `${name}-controller-manager`,
    ),
    leases: ["9c4404e7.operatorframework.io", "catalogd-operator-lock"],
  },
  async read({ client }) {
    const { catalogs, trees, unsearched } = await readObjects(client);
    const ofKind = (isExtension: boolean): Installation[] =>
      trees
        .filter(({ object }) => (object.kind === "ClusterExtension") === isExtension)
        .map((tree) => new InstalledExtension(client, tree));
    const others = ofKind(false);
    return {
      catalogs: catalogs.map((one) => ({ ...one, name: one.object.metadata.name })),
      installations: ofKind(true),
      staying: others.filter((one) => !isHandedOver(one)).map(({ title }) => title),
      unsearched,
      async finish() {
        for (const other of others.filter(isHandedOver)) {
          await other.release([]);
          await other.retire();
        }
        const left = await findOwned(client);
        const owners = left.dependents.flatMap(({ metadata }) => ownersIn(olmGroup, metadata).slice(0, 1));
        return { owners, unsearched: left.unsearched };
      },
    };
  },
};

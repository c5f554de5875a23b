import type { ClusterClient, ClusterObject } from "../../cluster/client.ts";
import { Informer } from "../../cluster/informer.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { forbidden, notFound, unavailable } from "../generic/errors.ts";
import type { StoredKind } from "../generic/kind.ts";

const path = "/api/v1/namespaces";

export class Namespaces {
  readonly informer: Informer<ClusterObject>;
  readonly #client: ClusterClient;

  constructor(client: ClusterClient, onError: (error: Error) => void) {
    this.#client = client;
    this.informer = new Informer(client, { path, onError });
  }

  /** Refuses new objects in a namespace that is missing or being deleted, where nothing would ever remove them. */
  async checkOpen(kind: StoredKind, name: string, objectName: string): Promise<void> {
    const known = this.informer.objects.get(name);
    if (known && !known.metadata.deletionTimestamp) return;
    const namespace = await this.#fetch(name);
    if (!namespace) throw notFound({ group: "", plural: "namespaces" }, name);
    if (namespace.metadata.deletionTimestamp) {
      const cause = {
        reason: "NamespaceTerminating",
        message: `namespace ${name} is being terminated`,
        field: "metadata.namespace",
      };
      throw forbidden(
        kind,
        objectName,
        `unable to create new content in namespace ${name} because it is being terminated`,
        [cause],
      );
    }
  }

  /** A namespace that has gone is no error here, so that what was left in it can still be removed. */
  async find(name: string): Promise<ClusterObject | undefined> {
    return this.informer.objects.get(name) ?? this.#fetch(name);
  }

  /** Returns the `namespaceObject` of a policy. */
  async describe(name: string): Promise<object> {
    return (await this.find(name)) ?? { metadata: { name } };
  }

  /** The informer's copy may lag behind a namespace that was created a moment ago. */
  #fetch(name: string): Promise<ClusterObject | undefined> {
    return this.#client.find<ClusterObject>(`${path}/${encodeURIComponent(name)}`).catch((error: unknown) => {
      throw unavailable(`cannot check the namespace ${name}: ${messageOf(error)}`);
    });
  }
}

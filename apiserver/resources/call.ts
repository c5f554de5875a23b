import type { Access, Kind } from "../../registry/generic/kind.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { Reply, Request } from "../http.ts";
import type { Ticket } from "../ticket.ts";
import type { Traffic } from "../traffic.ts";

/** A Call is an authorized request for one kind, as its handler gets it. */
export interface Call<K extends Kind = Kind> {
  request: Request;
  reply: Reply;
  kind: K;
  /** `name` is "" on a collection. */
  target: { namespace: string; name: string };
  parameters: URLSearchParams;
  registry: Registry;
  traffic: Traffic;
  ticket: Ticket;
  /** Throws unless the caller has this further permission. */
  authorize(this: void, access: Access): Promise<void>;
}

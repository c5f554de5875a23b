// No operator runs here, so this server answers in place of every operator's webhooks. kube-apiserver is given
// it as its HTTPS proxy. It forwards nothing, so an address in a bundle is never contacted.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { json } from "node:stream/consumers";
import { TLSSocket } from "node:tls";
import type { JsonObject } from "../../lib/json/object.ts";

export interface WebhookStandIn {
  url: string;
  /** Finds the files of the serving certificate that the Service's pods would mount. */
  findCertificate?(service: string, namespace: string): Promise<{ cert: Buffer; key: Buffer } | undefined>;
  stop(): void;
}

interface Review {
  request: { uid: string; desiredAPIVersion?: string; objects?: JsonObject[] };
}

/** Admits every request, and converts an object by changing its apiVersion alone. */
async function answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
  const { request, ...review } = (await json(incoming)) as Review;
  const { uid, desiredAPIVersion: apiVersion, objects } = request;
  const response = objects
    ? {
        uid,
        result: { status: "Success" },
        convertedObjects: objects.map((object) => ({ ...object, apiVersion })),
      }
    : { uid, allowed: true };
  // The next call connects again, and so meets the certificate of that time.
  outgoing.writeHead(200, { "content-type": "application/json", connection: "close" });
  outgoing.end(JSON.stringify({ ...review, response }));
}

export async function startWebhookStandIn(): Promise<WebhookStandIn> {
  const server = createServer(
    (request, response) => void answer(request, response).catch(() => response.destroy()),
  );
  async function accept({ url = "" }: IncomingMessage, socket: Duplex): Promise<void> {
    socket.on("error", () => {});
    const [, service, namespace] = /^([^.]+)\.([^.]+)\.svc:\d+$/.exec(url) ?? [];
    const files = service && namespace && (await standIn.findCertificate?.(service, namespace));
    if (!files) return void socket.end("HTTP/1.1 502 No such webhook\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    server.emit("connection", new TLSSocket(socket, { isServer: true, ...files }));
  }
  server.on("connect", (request, socket) => void accept(request, socket).catch(() => socket.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const standIn: WebhookStandIn = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
  return standIn;
}

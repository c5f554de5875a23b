// These admission webhooks listen on loopback.
import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { createAuthority, issueServing } from "../../lib/pki/certificates.ts";

export const patchResponse = (...operations) => ({
  patchType: "JSONPatch",
  patch: Buffer.from(JSON.stringify(operations)).toString("base64"),
});

/**
 * Serves /NAME with `handlers[NAME](request, response)`, which gives what to add to an allowing answer, or
 * null once it has dealt with the response itself. `calls` has {name, request} for each call.
 */
export async function startWebhooks(address, names) {
  const authority = await createAuthority("webhooks");
  const { certificate: cert, key } = await issueServing(authority, [address, ...names]);
  const [handlers, calls] = [{}, []];
  async function answer(incoming, outgoing) {
    const { apiVersion, kind, request } = await json(incoming);
    const name = incoming.url.slice(1).split("?")[0];
    calls.push({ name, apiVersion, request });
    const answer = handlers[name]?.(request, outgoing);
    if (answer === null) return;
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(
      JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true, ...answer } }),
    );
  }
  const server = createServer({ cert, key }, (incoming, outgoing) => void answer(incoming, outgoing));
  await once(server.listen(0, address), "listening");
  const { port } = server.address();
  const caBundle = Buffer.from(authority.certificate).toString("base64");
  return {
    port,
    calls,
    /** Returns an entry of a configuration's `webhooks`. A `service` takes the place of the URL. */
    declare(name, { handle, service, clientConfig, ...fields }) {
      handlers[name] = handle;
      const target = service
        ? { service: { port, path: `/${name}`, ...service } }
        : { url: `https://${address}:${port}/${name}` };
      return {
        name: `${name}.test.example`,
        clientConfig: { ...target, caBundle, ...clientConfig },
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
        ...fields,
      };
    },
    stop: () => server.close().closeAllConnections(),
  };
}

// These clients do the same over HTTP/1.1 and HTTP/2, for tests in which the connection itself matters.
import { once } from "node:events";
import { connect } from "node:http2";
import { request } from "node:https";
import { connectionOf } from "./api.ts";

const ignore = () => {};

function http1({ server, ...tls }) {
  return {
    begin(method, path, headers) {
      const outgoing = request(server + path, { method, headers, agent: false, ...tls }).on("error", ignore);
      outgoing.flushHeaders();
      const response = once(outgoing, "response").then(([body]) => ({
        status: body.statusCode,
        body: body.on("error", ignore),
      }));
      response.catch(ignore);
      return { outgoing, response };
    },
    close: ignore,
  };
}

function http2({ server, ...tls }) {
  const session = connect(server, tls).on("error", ignore);
  return {
    begin(method, path, headers) {
      const outgoing = session.request({ ":method": method, ":path": path, ...headers }).on("error", ignore);
      const response = once(outgoing, "response").then(([head]) => ({
        status: head[":status"],
        body: outgoing,
      }));
      response.catch(ignore);
      return { outgoing, response };
    },
    close: () => session.destroy(),
  };
}

function clientOver(transport) {
  return (kubeconfig) => {
    const client = transport(connectionOf(kubeconfig));
    /** Returns {status, body, abort()}, where the body is a stream that nothing reads yet. */
    async function open(path, method = "GET") {
      const { outgoing, response } = client.begin(method, path);
      outgoing.end();
      return { ...(await response), abort: () => outgoing.destroy() };
    }
    return { ...client, open };
  };
}

/** Each client takes a kubeconfig. `begin(method, path, headers)` leaves the request's body open. */
export const protocols = Object.entries({ "HTTP/1.1": clientOver(http1), "HTTP/2": clientOver(http2) });

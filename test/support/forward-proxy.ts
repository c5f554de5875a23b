import { connect } from "node:net";
import { startProxy } from "./registry.ts";

/** Starts an HTTP proxy that lists its `requests`, and takes them all to `host` whatever the name. */
export async function startForwardProxy(t, host) {
  const proxy = await startProxy(host);
  const tunnels = [];
  proxy.server.on("connect", ({ method, url }, client) => {
    proxy.requests.push({ method, url });
    const [address, port] = host.split(":");
    const upstream = connect(port, address, () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    tunnels.push(client, upstream);
    client
      .on("error", () => {})
      .pipe(upstream)
      .on("error", () => {})
      .pipe(client);
  });
  t.teardown(() => {
    for (const socket of tunnels) socket.destroy();
    return proxy.stop();
  });
  return proxy;
}

/** Sets environment variables until the test ends. */
export function setVariables(t, variables) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  t.teardown(() => {
    for (const name of Object.keys(variables)) delete process.env[name];
    Object.assign(process.env, before);
  });
}

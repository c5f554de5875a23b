// A query stops when its client goes.
import { once } from "node:events";
import { connect } from "node:http2";
import { request } from "node:https";
import t from "tap";
import { queryKind } from "../../registry/generic/kind.ts";
import { startWithKinds, testNames, testObject, testPath } from "../support/api-kinds.ts";
import { until } from "../support/environment.ts";

const signals = [];
const endless = queryKind({
  ...testNames("Endless", "endless"),
  properties: {},
  requires: () => [],
  async answer(_, { signal }) {
    signals.push(signal);
    await once(signal, "abort");
    throw signal.reason;
  },
});
const { url, ca, lines } = await startWithKinds(t, [endless]);
const headers = { authorization: "Bearer tester", "content-type": "application/json" };
const session = connect(url, { ca }).on("error", () => {});
t.teardown(() => session.destroy());

for (const [protocol, begin] of Object.entries({
  "HTTP/1.1": (path) => request(url + path, { method: "POST", headers, ca }),
  "HTTP/2": (path) => session.request({ ":method": "POST", ":path": path, ...headers }),
})) {
  t.test(`a client that leaves over ${protocol} aborts its query, which logs no error`, async (t) => {
    const outgoing = begin(testPath("endless")).on("error", () => {});
    outgoing.end(JSON.stringify(testObject(endless, {})));
    const signal = await until("the query to run", () => signals.pop());
    t.equal(signal.aborted, false);
    outgoing.destroy();
    await once(signal, "abort");
    await new Promise(setImmediate);
    t.strictSame(
      lines.filter(({ level }) => level >= 50),
      [],
    );
  });
}

import t from "tap";
import { ClusterError } from "../../cluster/client.ts";
import { ClusterCollection } from "../../registry/admission/cluster-collection.ts";
import { until } from "../support/environment.ts";

/** Starts a collection on a cluster whose lists fail with `fault.code` until the test clears it. */
function startCollection(t, fault) {
  const client = {
    async request() {
      if (fault.code) throw new ClusterError(fault.code, "injected");
      return {
        metadata: { resourceVersion: "1" },
        items: [{ metadata: { name: "b" } }, { metadata: { name: "a" } }],
      };
    },
    async *stream() {},
  };
  const collection = new ClusterCollection(client, "/apis/x/v1/policies", () => {});
  collection.start();
  t.teardown(() => collection.stop());
  return () => collection.select("", (objects) => objects.map(({ metadata }) => metadata.name).join());
}

t.test("a cluster that does not serve the resource has no objects, until it is upgraded", async (t) => {
  const fault = { code: 404 };
  const names = startCollection(t, fault);
  t.equal(await names(), "");
  fault.code = undefined;
  t.equal(await until("the objects", names), "a,b");
});

t.test("a write waits for a first list that fails for a moment", async (t) => {
  const fault = { code: 500 };
  const names = startCollection(t, fault);
  const waiting = names();
  fault.code = undefined;
  t.equal(await waiting, "a,b");
});

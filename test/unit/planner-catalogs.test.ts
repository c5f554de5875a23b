// A controller's reader is live, so a catalog can be deleted between two steps of one reconcile.
import t from "tap";
import { clusterCatalogs } from "../../registry/catalog/cluster-catalog.ts";
import { createServices } from "../../server/services.ts";
import { ContentStore } from "../../storage/content-store.ts";
import { scratch } from "../support/environment.ts";

const { planner } = createServices(await ContentStore.open(scratch()), "test", {
  certificates: "chandler",
  accessFor() {
    throw new Error("this test has no registry");
  },
});
const bundle = { packageName: "a", name: "a.v1", version: "1.0.0", image: "far.example/a:1", catalog: "hub" };

/** Without a spec, the catalog is gone before the reconcile begins. */
async function renderAfterDeletion(spec, recorded) {
  const catalogs = spec ? [{ metadata: { name: "hub" }, spec }] : [];
  const reader = {
    list: (kind) => (kind === clusterCatalogs ? [...catalogs] : []),
    get: (kind) => reader.list(kind)[0],
  };
  const extension = { namespace: "default", source: { catalog: { packageName: "a" } } };
  const observed = await planner.observe(reader, "a", extension, new AbortController().signal);
  catalogs.pop();
  return planner.render(observed, { bundle: { ...bundle, ...recorded } });
}

t.test("a bundle keeps the mirror of the catalog that it was chosen from", (t) =>
  t.rejects(
    renderAfterDeletion({ imageMirrors: [{ from: "far.example", to: "near.example" }] }),
    /cannot be pulled from near.example\/a:1/,
  ),
);

t.test("a bundle is held to the keys of the catalog that it was chosen from", (t) =>
  t.rejects(renderAfterDeletion({ verify: { secretRef: { name: "keys" } } }), /hub is not verified/),
);

t.test("a tag that needed a signature is not pulled without its catalog's keys", async (t) => {
  await t.rejects(renderAfterDeletion(undefined, { needsSignature: "true" }), {
    reason: "VerificationFailed",
    message: /the catalog hub, which has the keys, is gone/,
  });
  await t.rejects(renderAfterDeletion(undefined), /this test has no registry/, "but any other tag is");
});

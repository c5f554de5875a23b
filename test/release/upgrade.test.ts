import { readdirSync } from "node:fs";
import t from "tap";
import { startChandler } from "../support/chandler.ts";
import { needs, until } from "../support/environment.ts";
import { fluxModel } from "../support/flux.ts";
import { manifestPushes, releaseClient } from "../support/releases.ts";
import { fixtures, openFixture, signedDigest } from "./upgrade-fixture.ts";

for (const name of readdirSync(fixtures)) {
  await t.test(
    `the data folder ${name} pushes only what corrects a forged digest`,
    needs({ tools: ["crane", "helm"] }),
    async (t) => {
      const { dataDir, registry, proxy } = await openFixture(t, name);
      const flux = fluxModel(registry.host, "forged/bootstrap-edge");
      await flux.sync();
      const digests = () => [...flux.applications.values()].map(({ ref }) => ref.digest);
      t.notSame(digests(), [signedDigest], "the released build had pinned the forged digest");

      const { api, stop, process } = await startChandler({
        dataDir,
        flags: ["--groups", "release,discovery"],
      });
      t.teardown(() => stop("SIGKILL"));
      const [plain, signed, forged] = ["plain", "signed", "forged"].map((namespace) =>
        releaseClient(api, namespace),
      );
      await until("the correction", async () => (await flux.sync()).number === 1);
      t.same(digests(), [signedDigest]);
      t.same(
        (await flux.news()).map((event) => event.split(" ")[0]),
        ["install", "upgrade"],
      );
      await forged.until(
        "ComponentFeed",
        "shop",
        ({ status }) => status.skipped?.[0].reason === "DigestMismatch",
      );

      // A second Target shows that each namespace has been worked through, and renders the charts that are there.
      await signed.until("Release", "shop", ({ status }) => status.history);
      await signed.add("Target", "probe", { renderRegistryRef: { name: "charts" } });
      await signed.ready("Target", "probe");
      await plain.add("ReleaseBinding", "probe", {
        releaseRef: { name: "green" },
        targetRef: { name: "edge" },
      });
      await plain.says("ReleaseBinding", "probe", "UniqueNameConflict");
      for (const client of [plain, signed]) await client.nextBootstrap();
      t.same(
        manifestPushes(proxy)
          .map((url) => url.split("/v2/")[1].split("/manifests")[0])
          .sort(),
        ["forged/bootstrap-edge", "forged/forged/release-shop", "signed/bootstrap-probe"],
      );
      t.notMatch(process.stderr, "reconciling failed");
    },
  );
}

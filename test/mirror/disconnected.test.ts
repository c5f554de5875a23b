// Two packages travel in a folder to a site that cannot reach their registry, on a real control plane.
import { join } from "node:path";
import t from "tap";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import {
  applyCatalog,
  catalogPath,
  imageSource,
  namesIn,
  pushCatalog,
  statesOf,
  untilFailed,
} from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";
import { clusterTools } from "../support/cluster.ts";
import { commandsFor } from "../support/commands.ts";
import { startCosign } from "../support/cosign.ts";
import { needs, scratch, toolPath } from "../support/environment.ts";
import { deploymentPath, imageOf, inline, specOf, startExtensionWorld } from "../support/extensions.ts";
import { fetchManifest, publishOperator } from "../support/mirror.ts";
import { run } from "../support/processes.ts";
import { startRegistry } from "../support/registry.ts";

const plainHttp = ["--plain-http", "127.0.0.1"];

t.test("a disconnected site", needs({ tools: [...clusterTools, "crane", "cosign"] }), async (t) => {
  const [world, first, connected, cosign] = await Promise.all([
    startExtensionWorld(t, { flags: plainHttp }),
    startRegistry(),
    startInProcess({ plainHttp: ["127.0.0.1"] }),
    startCosign(t),
  ]);
  t.teardown(() => Promise.all([first.stop(), connected.stop()]));
  const { api, cluster } = world;
  const crane = async (...args) => (await run(toolPath("crane"), args, { env: { HOME: scratch() } })).trim();
  const site = `${world.host}/site`;
  const copies = `${site}/${first.host.replace(":", "_")}`;

  const documents = [
    ...(await publishOperator(first.host, "alpha", ["1.0.0", "1.1.0", "1.2.0"])),
    ...(await publishOperator(first.host, "beta", ["1.0.0", "2.0.0"], { byTag: true })),
  ];
  await pushCatalog(first.host, "catalog:latest", documents);
  const operand = await fetchManifest(first.host, "alpha/operand", "1.1.0");
  const signed = [
    ["tag", `alpha/manager@${await crane("digest", `${first.host}/alpha/manager:1.1.0`)}`],
    ["bundle", `alpha/operand@${operand.descriptor.digest}`],
    ["tag", `alpha/operand@${operand.manifests[1].digest}`],
  ];
  const [vendor, own] = await Promise.all([cosign.key("vendor"), cosign.key("site")]);
  await Promise.all(signed.map(([format, image]) => cosign.sign(vendor, `${first.host}/${image}`, format)));
  await applyCatalog(connected.api, "hub", { source: imageSource(`${first.host}/catalog:latest`) });

  const folder = join(scratch(), "usb");
  const packages = ["--package", "alpha@>=1.0.0", "--package", "beta"];
  await commandsFor(connected.kubeconfig)(
    "mirror",
    "--catalog",
    "hub",
    ...packages,
    "--to-dir",
    folder,
    ...plainHttp,
  );
  await first.stop();
  const load = () => commandsFor(undefined)("mirror", "--from-dir", folder, "--to", site, ...plainHttp);
  const printed = await load();
  await cluster.kubectl("apply", "-f", "-", { input: printed });
  await api.ready(catalogPath("hub"));

  await t.test("crane finds the same digests, and cosign the signatures", async (t) => {
    t.equal(`alpha/manager@${await crane("digest", `${copies}/alpha/manager:1.1.0`)}`, signed[0][1]);
    t.equal(
      `alpha/operand@${await crane("digest", "--platform=linux/arm64", `${copies}/${signed[1][1]}`)}`,
      signed[2][1],
    );
    await cosign.sign(own, `${copies}/${signed[0][1]}`, "tag");
    await load();
    for (const [format, image] of signed)
      await t.resolves(cosign.verify(vendor, `${copies}/${image}`, format), image);
    await t.resolves(
      cosign.verify(own, `${copies}/${signed[0][1]}`, "tag"),
      "the site's own signature outlasts a load",
    );
  });

  const config = inline({ deploymentConfig: { imagePullSecrets: [{ name: "site" }] } });
  await t.test(
    "both packages install and upgrade, and no object pulls from the first registry",
    async (t) => {
      await world.install("alpha", specOf("alpha", { version: "1.0.0" }, config), "1.0.0");
      await world.install("beta", specOf("beta"), "2.0.0");
      const chandler = commandsFor(cluster.kubeconfig);
      const listed = await chandler(
        "mirror",
        "--catalog",
        "hub",
        "--installed",
        "--to-dir",
        folder,
        "--dry-run",
        ...plainHttp,
      );
      t.same(
        listed.match(/\w+\/manager:\S+/g),
        ["alpha/manager:1.0.0", "alpha/manager:1.1.0", "alpha/manager:1.2.0", "beta/manager:2.0.0"],
        "--installed takes the way to the head",
      );
      await world.install("alpha", specOf("alpha", { version: "1.1.0" }, config), "1.1.0");

      const { spec } = (await api.get(deploymentPath("alpha"))).spec.template;
      t.match(spec, {
        imagePullSecrets: [{ name: "site" }],
        containers: [
          {
            image: `${copies}/alpha/manager:1.1.0`,
            env: [{ value: `${copies}/${signed[1][1]}` }, { value: "always" }],
          },
        ],
      });
      for (const name of ["alpha", "beta"])
        t.notMatch(JSON.stringify((await api.get(deploymentPath(name))).spec), first.host);
      t.same(
        world.kubelet.images.filter((image) => !image.startsWith(copies)),
        [],
      );
    },
  );

  await t.test("the site signs its catalog, with the key in a Secret", async (t) => {
    const [{ spec }] = parseYamlDocuments(printed);
    await cosign.sign(own, spec.source.image.ref, "bundle");
    const secret = "/api/v1/namespaces/chandler-system/secrets/keys";
    const trust = ({ pem }) =>
      api.apply(secret, {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "keys" },
        stringData: { "cosign.pub": pem, other: "x" },
      });
    await trust(own);
    await api.patch(catalogPath("hub"), { spec: { verify: { secretRef: { name: "keys" } } } });
    t.equal((await api.ready(catalogPath("hub"))).status.verification.key, "cosign.pub of the Secret keys");
    await world.install("alpha", specOf("alpha", {}, config), "1.2.0");

    await trust(vendor);
    t.has(statesOf(await untilFailed(api, "hub", /by another key/)), { Serving: "False/VerificationFailed" });
    t.same(await namesIn(api, "packages"), []);
  });

  await t.test("changed rules move what runs, and a deleted catalog does not", async (t) => {
    const imageMirrors = [{ from: first.host, to: "moved.example" }];
    await api.patch(catalogPath("hub"), { spec: { verify: null, imageMirrors } });
    await api.until(
      deploymentPath("beta"),
      (deployment) => imageOf(deployment) === "moved.example/beta/manager:2.0.0",
    );
    await world.installed("beta", "2.0.0");
    await api.delete(catalogPath("hub"));
    await world.install("beta", specOf("beta", {}, config), "2.0.0");
    const deployment = await api.get(deploymentPath("beta"));
    t.same(
      [imageOf(deployment), deployment.spec.template.spec.imagePullSecrets],
      ["moved.example/beta/manager:2.0.0", [{ name: "site" }]],
    );
  });

  await t.test("rules that are still rolling out outlast their catalog too", async (t) => {
    const [{ spec }] = parseYamlDocuments(printed);
    const image = "last.example/beta/manager:2.0.0";
    world.kubelet.broken.add(image);
    await applyCatalog(api, "hub", { ...spec, imageMirrors: [{ from: first.host, to: "last.example" }] });
    await api.until(deploymentPath("beta"), (deployment) => imageOf(deployment) === image);
    await api.delete(catalogPath("hub"));
    await world.apply("beta", specOf("beta"));
    const deployment = await api.until(
      deploymentPath("beta"),
      ({ spec }) => !spec.template.spec.imagePullSecrets,
    );
    t.equal(imageOf(deployment), image);
  });
});

// A server with the examples does what the pages on discovery show.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { parseOcmConfig } from "../../artifacts/formats/ocm/config.ts";
import { startChandler } from "../support/chandler.ts";
import { discoveryClient } from "../support/discovery.ts";
import { needs, projectRoot } from "../support/environment.ts";
import { releaseClient } from "../support/releases.ts";

const pageOf = (name) => readFileSync(join(projectRoot, "docs/guides", name), "utf8");
const blocksOf = (name, language) =>
  Array.from(
    pageOf(name).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm")),
    ([, text]) => text,
  );

t.test("the pages on discovery", needs({ tools: ["kubectl"] }), async (t) => {
  const { api, kubectl, stop } = await startChandler({ flags: ["--examples"] });
  t.teardown(() => stop());
  const client = discoveryClient(api);
  await api.ready(client.component("service-catalog"));
  const create = (input, ...flags) => kubectl("create", "--validate=strict", "-f", "-", ...flags, { input });

  await t.test("discovery.md", async (t) => {
    const [charts, images, query, ...untested] = blocksOf("discovery.md", "yaml");
    t.same(untested, []);
    await create(`${charts}---\n${images}`);
    const [command, ...output] = blocksOf("discovery.md", "console")[0].split("\n");
    t.equal(await kubectl(...command.split(" ").slice(2)), output.join("\n"));
    t.strictSame((await api.get(client.result("supported-images"))).results[0], {
      image: "registry.example/images/flux:v2.6.4",
    });
    t.strictSame(JSON.parse(await create(query, "-o", "jsonpath={.status.results}")), [
      { components: ["", "/flux", "/kro"].map((part) => `ocm.software/service-catalog${part}`) },
    ]);
  });

  await t.test("components.md", async (t) => {
    const [objects, ocmConfig, ...untested] = blocksOf("components.md", "yaml");
    t.same(untested, []);
    t.equal(
      await create(objects, "--dry-run=server", "-o", "name"),
      "repository.discovery.chandler.dev/releases\ncomponent.discovery.chandler.dev/platform\n",
    );
    t.match(parseOcmConfig(ocmConfig), {
      credentials: [{ registry: "partner.example", pathPrefix: "ocm", username: "reader" }],
      resolvers: [{ repository: { key: "https://partner.example/ocm" } }],
    });
  });

  await t.test("feeds.md", async (t) => {
    await create(blocksOf("feeds.md", "yaml")[0]);
    await api.ready(releaseClient(api).path("ComponentFeed", "services"));
    for (const step of blocksOf("feeds.md", "console")[0]
      .split(/^\$ kubectl /m)
      .slice(1)) {
      const [command, ...output] = step.trim().split("\n");
      t.equal((await kubectl(...command.split(" "))).trim(), output.join("\n"), command);
    }
  });

  await t.test("expressions.md", async (t) => {
    const examples = [
      ...pageOf("../reference/expressions.md").matchAll(/^\| `([^`]+)` +\| `([^`]+)` +\|$/gm),
    ];
    t.equal(examples.length, 6);
    const { results } = await client.ask("service-catalog", {
      componentSelector: { matchIdentity: { version: "v2.6.4" } },
      extract: { byComponents: Object.fromEntries(examples.map(([, source]) => [source, source])) },
    });
    t.strictSame(results, [
      Object.fromEntries(examples.map(([, source, value]) => [source, JSON.parse(value)])),
    ]);
  });
});

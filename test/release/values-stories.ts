// These stories follow values from a component's template, through a Release, to each Target.
import { conditionOf } from "../support/api.ts";
import { signingKey } from "../support/discovery.ts";
import { until } from "../support/environment.ts";
import { digestOf, pushBlob } from "../support/registry.ts";
import { objectsAt } from "../support/releases.ts";
import { shop, skippedBy, startFeed } from "./feed-stories.ts";
import { awkwardValues } from "./publishing-stories.ts";

export const imageTemplate = `image:
  {{- $web := index .OCIResources "web" }}
  repository: {{ $web.Host }}/{{ $web.Repository }}
  tag: "{{ $web.Tag }}"
`;

/** Pushes a template as a local blob of example.org/shop, and returns its resource. */
export async function pushTemplate(host, subPath, text, fields) {
  const { digest } = await pushBlob(host, `${subPath}/component-descriptors/example.org/shop`, text);
  return {
    name: "values",
    type: "yaml",
    labels: { "opendefense.cloud/helm/values-for": "chart" },
    access: { type: "localBlob", localReference: digest },
    digest: {
      hashAlgorithm: "SHA-256",
      normalisationAlgorithm: "genericBlobDigest/v1",
      value: digest.slice(7),
    },
    ...fields,
  };
}

export const valuesStories = {
  async "a feed renders signed values templates, and skips the others"(t, world) {
    const client = await world.tenant("templates");
    const proxy = await world.proxy(t);
    const key = signingKey();
    const spec = { verify: [{ signature: "vendor", value: key.value }] };
    const publish = await startFeed(world, client, "feed", { key, spec, host: proxy.host });
    const web = { name: "web", access: { type: "relativeOciReference", reference: "shop/web:1.10" } };
    const versionWith = async (version, text, fields) =>
      shop(version, {}, web, await pushTemplate(proxy.host, "templates/feed", text, fields));
    const more =
      'of: {{ .Component.Name }} {{ .Component.Provider.Name }}\nweb: {{ $web }}\nhub: {{ (parseRef "nginx").Repository }}\n';
    await publish(
      await versionWith("1.0.0", `\ufeff${imageTemplate}${more}`),
      await versionWith("2.0.0", 'a: 1\nb: {{ (index .OCIResources "absent").Host }}'),
      await versionWith("2.1.0", "a: {{ randAlpha 5 }}"),
      await versionWith("2.2.0", "- {{ .Component.Name }}"),
      await versionWith("3.0.0", "a: 1", { digest: undefined }),
      await versionWith("3.1.0", "a: 2", { access: { type: "localBlob", localReference: digestOf("a: 1") } }),
    );
    const templateOf = async () =>
      (await client.get("ComponentVersion", "example-org-shop-1-0-0")).spec.resources.chart.helm
        .valuesTemplate;
    t.equal((await client.ready("ComponentFeed", "feed")).status.componentVersions, 6);
    t.equal(await templateOf(), undefined, "templates are ignored by default");

    proxy.intercept = (req, _res, forward) =>
      forward(req.url.includes("/blobs/") ? () => "evil: true" : undefined);
    await client.change("ComponentFeed", "feed", { valuesTemplates: "Render" });
    const tampered = await client.ready("ComponentFeed", "feed");
    t.match(tampered.status.skipped[0], {
      version: "1.0.0",
      reason: "TemplateUnavailable",
      message: /wrong digest/,
    });
    t.equal(await templateOf(), undefined, "a version whose template cannot be had stays as it is");
    proxy.intercept = undefined;
    const feed = await client.until(
      "ComponentFeed",
      "feed",
      (object) => !skippedBy(object).join().includes("Unavailable"),
    );
    t.equal(
      await until("the template", templateOf),
      `image:\n  repository: ${proxy.host}/shop/web\n  tag: "1.10"\nof: example.org/shop example.org\nweb: ${proxy.host}/shop/web:1.10\nhub: library/nginx\n`,
    );
    t.same(skippedBy(feed), [
      "2.0.0 TemplateFailed",
      "2.1.0 TemplateFailed",
      "2.2.0 TemplateFailed",
      "3.0.0 Unsigned",
      "3.1.0 DigestMismatch",
    ]);
    t.match(
      feed.status.skipped.map(({ message }) => message),
      [/line 2: there is no "absent"/, /line 1: randAlpha is not supported/, /not a YAML map/],
    );
  },

  async "each Target gets its own values, and equal ones share a chart"(t, world) {
    const client = await world.tenant("layers");
    await client.add("Registry", "charts", { hostname: world.registry.host, plainHTTP: true });
    const sites = { a: [{ size: "big" }, awkwardValues], b: [{}, "plain"], c: [{}, "plain"] };
    for (const [name, [labels, note]] of Object.entries(sites))
      await client.add(
        "Target",
        name,
        { renderRegistryRef: { name: "charts" }, userdata: { note } },
        { labels },
      );
    await client.addVersion("shop", "1.0.0");
    await client.add("Release", "shop", {
      follow: { component: "shop" },
      values: { limits: { cpu: 1, memory: 1 }, zones: [1, 2], note: "none", drop: 1 },
      overrides: [
        { targetSelector: {}, values: { limits: { cpu: 2 } } },
        {
          targetSelector: { matchLabels: { size: "big" } },
          values: { limits: { cpu: 8 }, zones: [3], drop: null },
        },
      ],
      computedValues:
        '{"note": target.userdata.note, "from": resources.chart.repository + ":" + component.version}',
    });
    for (const name of Object.keys(sites))
      await client.add("ReleaseBinding", name, { releaseRef: { name: "shop" }, targetRef: { name } });
    const chartOf = async (name) => (await client.ready("ReleaseBinding", name)).status.chartURL;
    const valuesOf = async (name) => (await objectsAt(await chartOf(name))).HelmRelease[0].spec.values;
    const from = "registry.example/charts/shop:1.0.0";
    t.strictSame(await valuesOf("a"), {
      limits: { cpu: 8, memory: 1 },
      zones: [3],
      drop: null,
      note: awkwardValues,
      from,
    });
    t.strictSame(await valuesOf("b"), {
      limits: { cpu: 2, memory: 1 },
      zones: [1, 2],
      drop: 1,
      note: "plain",
      from,
    });
    const shared = await chartOf("b");
    t.equal(await chartOf("c"), shared);

    await client.change("Target", "b", { userdata: null });
    const failed = await client.says("ReleaseBinding", "b", "ValuesFailed");
    t.match(conditionOf(failed, "Ready").message, /spec.computedValues: .*note/);
    t.equal(failed.status.chartURL, shared, "a failure holds only that binding");
    await world.api.patch(client.path("Target", "c"), { metadata: { labels: { size: "big" } } });
    await client.until("ReleaseBinding", "c", ({ status }) => status.chartURL !== shared);
    t.equal((await valuesOf("c")).limits.cpu, 8);
    await t.rejects(
      client.change("Release", "shop", { computedValues: "cluster.name" }),
      /spec.computedValues.*cluster/,
    );
  },
};

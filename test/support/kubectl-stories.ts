// Everyday kubectl must work alike standalone and through the aggregator.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { manifests, paths } from "./chandler.ts";
import { scratch, until } from "./environment.ts";

/** The server must run with the examples. */
export async function kubectlStories(t, kubectl) {
  const discovery = (name, discoveryFields) =>
    manifests.discovery(name, { componentRef: { name: "service-catalog" }, discoveryFields });
  const input = (object) => ({ input: JSON.stringify(object) });
  const fieldsOf = async (name) =>
    JSON.parse(await kubectl("get", "discovery", name, "-o", "jsonpath={.spec.discoveryFields}"));

  await t.test("apply, diff and wait", async (t) => {
    const first = input(discovery("mine", { a: "component.name", b: "component.version" }));
    const second = input(discovery("mine", { a: "component.provider" }));
    t.match(await kubectl("apply", "-f", "-", first), /mine created/);
    t.match(await kubectl("apply", "-f", "-", first), /mine unchanged/);
    t.match(await kubectl("wait", "--for=condition=Ready", "discovery/mine"), /condition met/);
    t.match(await kubectl.attempt("diff", "-f", "-", second), {
      code: 1,
      stdout: /- +b: component.version\n\+ +a: component.provider/,
    });
    t.same(await fieldsOf("mine"), { a: "component.name", b: "component.version" });
    await kubectl("apply", "-f", "-", second);
    t.same(await fieldsOf("mine"), { a: "component.provider" });
    t.match(
      await kubectl("wait", "--for=jsonpath={.observedGeneration}=2", "discoveryresult/mine"),
      /condition met/,
    );
  });

  await t.test("server-side apply takes over from client-side, and conflicts with others", async (t) => {
    await kubectl(
      "apply",
      "--server-side",
      "-f",
      "-",
      input(discovery("mine", { a: "component.name", c: "component.name" })),
    );
    await kubectl("apply", "--server-side", "-f", "-", input(discovery("mine", { c: "component.name" })));
    t.same(await fieldsOf("mine"), { c: "component.name" });
    const rival = ["apply", "--server-side", "--field-manager=rival", "-f", "-"];
    const change = input(discovery("mine", { c: "component.version" }));
    t.match(await kubectl.attempt(...rival, change), {
      code: 1,
      stderr: 'conflict with "kubectl": .spec.discoveryFields.c',
    });
    await kubectl(...rival, "--force-conflicts", change);
    t.same(await fieldsOf("mine"), { c: "component.version" });
  });

  await t.test("edit, patch and label show in a watch", async (t) => {
    const watching = kubectl.launch("get", "discoveries", "-l", "team=a", "-w", "--output-watch-events");
    t.teardown(() => watching.stop());
    await kubectl("label", "discovery", "mine", "team=a");
    await until("the label to show", () => /^ADDED +mine/m.test(watching.stdout));
    const editor = join(scratch(), "editor");
    writeFileSync(
      editor,
      '#!/bin/sh\nsed "s/c: component.version/edited: component.version/" "$1" >"$1.new" && mv "$1.new" "$1"\n',
      { mode: 0o755 },
    );
    await kubectl("edit", "discovery", "mine", { env: { KUBE_EDITOR: editor } });
    await kubectl(
      "patch",
      "discovery",
      "mine",
      "--type=merge",
      "-p",
      '{"spec":{"discoveryFields":{"merged":"component.name"}}}',
    );
    await kubectl(
      "patch",
      "discovery",
      "mine",
      "--type=json",
      "-p",
      '[{"op":"move","from":"/spec/discoveryFields/merged","path":"/spec/discoveryFields/moved"}]',
    );
    t.same(await fieldsOf("mine"), { edited: "component.version", moved: "component.name" });
    t.match(await kubectl.attempt("patch", "discovery", "mine", "-p", "{}"), {
      code: 1,
      stderr: /strategic-merge-patch\+json is not supported/,
    });
    await kubectl("label", "discovery", "mine", "team-");
    await until("the object to leave the watch", () =>
      /^MODIFIED +mine[\s\S]*^DELETED +mine/m.test(watching.stdout),
    );
  });

  await t.test("explain, describe and mistakes teach", async (t) => {
    t.match(await kubectl("explain", "component.spec.semver"), /whose highest match is taken/);
    t.match(await kubectl("explain", "catalogbundle", "--recursive"), /requiredPackages/);
    t.match(await kubectl("describe", "discovery", "mine"), /Type: +Ready/);
    const typo = manifests.discovery("typo", { componentRef: { name: "x" }, discoveryFeilds: {} });
    t.match(await kubectl.attempt("apply", "-f", "-", input(typo)), {
      code: 1,
      stderr: 'unknown field "spec.discoveryFeilds"',
    });
    t.match(await kubectl.attempt("get", "discovery", "absent", "-n", "kube-system"), {
      code: 1,
      stderr: '"absent" not found',
    });
    t.match(await kubectl.attempt("delete", "discoveryresult", "mine"), {
      code: 1,
      stderr: "they are computed from discoveries",
    });
  });

  await t.test("a raw request's body is read, though it has no type or length", async (t) => {
    t.match(
      await kubectl("create", "--raw", paths.discoveries, "-f", "-", input(discovery("raw"))),
      /"name":"raw"/,
    );
    const remove = (options) =>
      kubectl("delete", "--raw", `${paths.discoveries}/raw`, "-f", "-", input(options));
    await remove({ dryRun: ["All"] });
    t.match(await remove({}), /"status":"Success"/, "the dry run left it");
  });

  await t.test("a List applies, a query answers, and delete waits", async (t) => {
    await kubectl(
      "apply",
      "-f",
      "-",
      input({ apiVersion: "v1", kind: "List", items: [discovery("one"), discovery("two")] }),
    );
    const query = manifests.catalogQuery("ask", { package: "drydock", latest: true });
    for (const verb of ["create", "apply"])
      t.equal(
        await kubectl(verb, "-f", "-", "-o", "jsonpath={.status.bundles[*].version}", input(query)),
        "0.4.0",
      );
    await kubectl("delete", "discovery", "one", "two", "mine");
    t.same((await kubectl("get", "chandler", "-o", "name")).match(/^discovery\..*/gm), [
      "discovery.discovery.chandler.dev/images",
      "discovery.discovery.chandler.dev/kro-charts",
    ]);
  });
}

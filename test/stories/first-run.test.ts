// A newcomer's first minutes: installing, starting, trying the printed commands, and mistyping flags.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { apiClient, CATALOG, connectionOf } from "../support/api.ts";
import { chandlerBin, paths, readyUrl, startChandler } from "../support/chandler.ts";
import { needs, projectRoot, scratch } from "../support/environment.ts";
import { kubectlStories } from "../support/kubectl-stories.ts";
import { attempt, launch, run } from "../support/processes.ts";

t.test("standalone, with kubectl", needs({ tools: ["kubectl"] }), async (t) => {
  const chandler = await startChandler({ flags: ["--examples"] });
  t.teardown(() => chandler.stop());
  const { kubectl } = chandler;

  await t.test("the printed commands work, and the README shows what they print", async (t) => {
    const printed = chandler.process.stdout.match(/kubectl .*/g);
    t.equal(printed.length, 4);
    t.match(chandler.process.stdout, `export KUBECONFIG=${chandler.kubeconfig}\n`);
    for (const line of printed) t.match(await kubectl(...line.split(" ").slice(1)), /^NAME .*\n\S+/, line);
    const shown = [
      ...readFileSync(join(projectRoot, "README.md"), "utf8").matchAll(
        /^\$ kubectl (.*)\n((?:[^$`\n].*\n)+)/gm,
      ),
    ];
    t.equal(shown.length, 2);
    for (const [, command, output] of shown)
      t.equal((await kubectl(...command.split(" "))).replace(/ +$/gm, ""), output, command);
  });

  await kubectlStories(t, kubectl);

  await t.test("the admin is the only user, and every namespace exists", async (t) => {
    t.equal(statSync(chandler.kubeconfig).mode & 0o777, 0o600);
    t.match(await kubectl("auth", "whoami"), /Username +admin/);
    t.equal(await kubectl("auth", "can-i", "create", "clustercatalogs"), "yes\n");
    t.match(await kubectl("get", "namespace", "anything"), /anything/);
    t.match(await kubectl("version"), /Server Version: v1\.34\.0\+chandler/);
    const { server, ca } = connectionOf(chandler.kubeconfig);
    t.equal((await apiClient({ server, ca, token: "guess" }).request("GET", paths.catalogs)).status, 401);
  });
});

t.test("a mistake on the command line gives one line that names it", async (t) => {
  const taken = await startChandler();
  t.teardown(() => taken.stop());
  const junk = join(scratch(), "junk");
  writeFileSync(junk, "not: [what is expected");
  const mistakes = [
    [["--port", "https"], /Expected a number from 0 to 65535/],
    [["--port", String(taken.port)], /it is in use; choose another with --port/],
    [["--data-dir", taken.dataDir], /another process is using it/],
    [["--groups", "catalogue"], /There is no group "catalogue"/],
    [["--register", "localhost"], /--register needs --kubeconfig/],
    [["--kubeconfig", junk], /cannot use the kubeconfig .*junk/],
    [["--kubeconfig", "/dev/null"], /cannot use the kubeconfig \/dev\/null: it is empty/],
    [["--source-root", junk], /--source-root .*junk is not a folder/],
    [["--registry-auth", junk], /--registry-auth .*junk: /],
    [["--registry-ca", junk], /--registry-ca .*junk: it holds no PEM certificate/],
    [["--registry-mirror", "quay.io"], /Expected FROM=TO/],
    [["--plain-http", "http://localhost:5000"], /Expected HOST or HOST:PORT/],
  ];
  for (const [flags, message] of mistakes) {
    const { code, stderr } = await attempt(process.execPath, [
      chandlerBin,
      "serve",
      "--data-dir",
      scratch(),
      "--port",
      "0",
      ...flags,
    ]);
    t.match(
      { code, stderr, lines: stderr.trim().split("\n").length },
      { code: 1, stderr: message, lines: 1 },
      flags[0],
    );
  }
  t.ok(existsSync(taken.kubeconfig), "a refused second server leaves the first one's files alone");
});

t.test("installed outside the checkout", needs({ tools: ["git"] }), async (t) => {
  // A repository of the files as they are now, so that the test does not depend on what is committed.
  const clone = scratch();
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: projectRoot,
    encoding: "utf8",
  });
  for (const file of files.split("\0").filter((name) => name && existsSync(join(projectRoot, name))))
    cpSync(join(projectRoot, file), join(clone, file));
  for (const args of [
    ["init"],
    ["add", "."],
    ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Snapshot"],
  ])
    await run("git", args, { cwd: clone });
  const options = (cwd) => ({
    cwd,
    timeout: 400_000,
    env: { ...process.env, npm_config_prefer_offline: "true", npm_config_audit: "false" },
  });

  async function servesExamples(t, program, args, cwd) {
    const running = launch(program, [...args, "--examples", "--port", "0"], options(cwd));
    await readyUrl(running);
    const api = apiClient(connectionOf(join(cwd, ".chandler/kubeconfig")));
    t.equal((await api.get(`${CATALOG}/catalogbundles`)).items.length, 6);
    t.equal((await api.get(`${paths.results}/kro-charts`)).total, 2);
    t.equal(await running.stop(), 0);
  }

  await t.test("npm start in a fresh clone", (t) => servesExamples(t, "npm", ["start", "--"], clone));

  await t.test("into a project, from npm pack", async (t) => {
    const project = scratch();
    writeFileSync(join(project, "package.json"), "{}");
    const tarball = (await run("npm", ["pack", "--silent"], options(clone))).trim();
    await run("npm", ["install", join(clone, tarball)], options(project));
    await servesExamples(t, join(project, "node_modules/.bin/chandler"), ["serve"], project);
  });

  await t.test("globally, from a git URL", async (t) => {
    const prefix = scratch();
    await run("npm", ["install", "--global", "--prefix", prefix, `git+file://${clone}`], options(prefix));
    t.ok(lstatSync(join(prefix, "lib/node_modules/chandler")).isDirectory(), "it is no link to npm's clone");
    await servesExamples(t, join(prefix, "bin/chandler"), ["serve"], prefix);
  });
});

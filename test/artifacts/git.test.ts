import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import t from "tap";
import { checkoutGit, resolveGitRef } from "../../artifacts/sources/git/repository.ts";
import { validateGitRef, validateGitUrl } from "../../artifacts/sources/git/validate.ts";
import { basic, privateTls } from "../support/auth-registry.ts";
import { freePort, needs, scratch } from "../support/environment.ts";
import { setVariables, startForwardProxy } from "../support/forward-proxy.ts";
import { startGitServer } from "../support/git-server.ts";
import { contentsOf, loopbackAccess } from "../support/source-access.ts";

const withGit = needs({ tools: ["git"] });
const access = loopbackAccess();

async function start(t, files, options) {
  const server = await startGitServer(options);
  t.teardown(server.stop);
  const repository = await server.repository("catalog.git");
  return { server, repository, url: repository.url, first: await repository.commit(files) };
}

async function checkout(source, sourceAccess = access, options = {}) {
  const destination = join(scratch(), "out");
  try {
    const commit = await checkoutGit(source, sourceAccess, { destination, ...options });
    return { commit, files: contentsOf(destination) };
  } catch (error) {
    const left = existsSync(destination) ? readdirSync(destination) : [];
    throw left.length > 0 ? new Error(`stray files: ${left.join(", ")}`) : error;
  }
}

t.test("URLs and refs are checked before git sees them", async (t) => {
  const goodUrls = ["https://example.com/a/b.git", "http://127.0.0.1:8080/a", "https://me:pw@example.com/a"];
  const badUrls = [
    "",
    "-u",
    "/srv/a",
    "file:///srv/a",
    "git@example.com:a/b",
    "ssh://example.com/a",
    "ext::true",
    "https:///a",
    "https://a b/c",
    "https://example.com/a\n",
    "https://example.com/a#main",
    "https://example.com:port/a",
  ];
  const goodRefs = [
    "main",
    "HEAD",
    "release/1.x",
    "refs/pull/1/head",
    "v1.0.0+build",
    "größe",
    "a".repeat(40),
  ];
  const badRefs = [
    "",
    "--all",
    "a b",
    "a:b",
    "a*",
    "a..b",
    "a^{}",
    "a~1",
    "@",
    "a@{1}",
    "/a",
    "a/",
    "a.lock",
    ".a",
    "a.",
    "a\n",
    "a".repeat(256),
  ];
  t.strictSame(
    [...goodUrls, ...badUrls].filter((url) => !validateGitUrl(url)),
    goodUrls,
  );
  t.strictSame(
    [...goodRefs, ...badRefs].filter((ref) => !validateGitRef(ref)),
    goodRefs,
  );
  await t.rejects(resolveGitRef({ url: "--version" }, access), /the Git URL must start with https/);
  await t.rejects(
    resolveGitRef({ url: "http://127.0.0.1/a", ref: "--all" }, access),
    /the Git ref must not start with '-'/,
  );
  await t.rejects(
    resolveGitRef({ url: "http://127.0.0.1/a" }, loopbackAccess({ plainHttpHosts: [] })),
    /not a --plain-http host/,
  );
});

t.test("every sort of ref resolves to its commit and checks out", withGit, async (t) => {
  const { repository, url, first } = await start(t, { "a.json": "1" });
  await repository.git("tag", "--annotate", "--message=One", "annotated");
  await repository.git("tag", "both");
  await repository.git("branch", "nested/main");
  const second = await repository.commit({ "a.json": "2" });
  await repository.git("tag", "light");
  await repository.git("branch", "both");
  const unnamed = await repository.commit({ "a.json": "3" });
  const head = await repository.commit({ "a.json": "4" });
  const cases = [
    [undefined, head, "4"],
    ["main", head, "4"],
    ["nested/main", first, "1"],
    ["annotated", first, "1"],
    ["light", second, "2"],
    ["both", second, "2"],
    ["refs/tags/both", first, "1"],
    [unnamed.toUpperCase(), unnamed, "3"],
  ];
  for (const [ref, commit, content] of cases) {
    t.equal(await resolveGitRef({ url, ref }, access), commit, `resolves ${ref}`);
    t.strictSame(await checkout({ url, ref }), { commit, files: { "a.json": content } });
  }
  await t.rejects(resolveGitRef({ url, ref: "gone" }, access), /has no branch or tag "gone"$/);
  await t.rejects(checkout({ url, ref: head.slice(0, 8) }), /all 40 digits/);
  await t.rejects(checkout({ url, ref: "1".repeat(40) }), /does not have that commit/);
});

t.test("only the path is kept, exactly as it was committed", withGit, async (t) => {
  const { repository, url, first } = await start(t, {
    "top.txt": { symlink: "/outside/the/path" },
    "c[1]/a.yaml": "a: $Id$ $Format:%H$\n",
    "c[1]/é/b.json": "{}",
    "c[1]/link": { symlink: "é/b.json" },
    "c[1]/.wh.a.yaml": "no whiteout",
    "c1/other": "x",
  });
  await repository.commit({
    ".gitattributes": "*.json export-ignore\n*.yaml export-subst ident text eol=crlf\n",
  });
  await repository.git("update-index", "--add", "--cacheinfo", `160000,${first},c[1]/module`);
  await repository.git("commit", "--message=Submodule");
  t.strictSame((await checkout({ url, path: "./c[1]/" })).files, {
    "a.yaml": "a: $Id$ $Format:%H$\n",
    "é/b.json": "{}",
    link: { symlink: "é/b.json" },
    ".wh.a.yaml": "no whiteout",
    module: { directory: true },
  });
  await t.rejects(checkout({ url, path: "nowhere" }), /the repository has no folder "nowhere"$/);
  await t.rejects(checkout({ url, path: "c1/other" }), /has no folder "c1\/other": it is a file/);
  await t.rejects(checkout({ url, path: "../c1" }), /the path "..\/c1" leaves/);
  await t.rejects(checkout({ url }), /the symlink "top.txt" leaves the repository/);
  await repository.commit({ "c1/up": { symlink: "../.gitattributes" } });
  await t.rejects(checkout({ url, path: "c1" }), /the symlink "c1\/up" leaves the folder "c1"/);
});

t.test("the download and the files are capped", withGit, async (t) => {
  const { repository, url } = await start(t, { zeros: Buffer.alloc(4 << 20) });
  await t.rejects(
    checkout({ url }, access, { maxBytes: 1 << 20 }),
    /unpacks to more than the limit of 1 MiB/,
  );
  await repository.commit({ zeros: null, noise: randomBytes(2 << 20), "small/a": "a" });
  await t.rejects(
    checkout({ url, path: "small" }, access, { maxBytes: 1 << 20 }),
    /is larger than the limit of 1 MiB/,
  );
  await repository.commit({ noise: null });
  t.strictSame(
    (await checkout({ url }, access, { maxBytes: 1 << 20 })).files,
    { "small/a": "a" },
    "history is not fetched",
  );
});

t.test("the server's own Git configuration plays no part", withGit, async (t) => {
  const { url, first } = await start(t, { a: "1" });
  const home = scratch();
  writeFileSync(join(home, ".gitconfig"), `[url "${url}-wrong"]\ninsteadOf = ${url}\n`);
  setVariables(t, { HOME: home, GIT_CONFIG_GLOBAL: join(home, ".gitconfig"), GIT_ALLOW_PROTOCOL: "ssh" });
  t.strictSame(await checkout({ url }), { commit: first, files: { a: "1" } });
});

t.test("credentials in the URL log in, and show up nowhere else", withGit, async (t) => {
  const { server, url, first } = await start(t, { a: "1" });
  server.intercept = (req, res, forward) => {
    if (req.headers.authorization !== basic("me", "s3cr@t"))
      res.writeHead(401, { "www-authenticate": "Basic" }).end();
    else if (req.url.startsWith("/moved"))
      res.writeHead(302, { location: req.url.replace("moved", "catalog.git") }).end();
    else if (req.url.startsWith("/echo"))
      res.writeHead(500, { "content-type": "text/plain" }).end("fatal: s3cr@t");
    else forward();
  };
  const failure = (address) => resolveGitRef({ url: address }, access).catch((error) => error.message);
  const base = `http://me:s3cr%40t@${server.host}`;
  t.equal((await checkout({ url: `${base}/catalog.git` })).commit, first);
  const denied = `cannot read ${url}: access was denied; check the URL and its credentials`;
  t.equal(await failure(url), denied);
  t.equal(await failure(url.replace("//", "//me:wrong@")), denied);
  t.equal(await failure(url.replace("//", "//only-a-token@")), denied);
  t.equal(
    await failure(`${base}/gone`),
    `cannot read http://${server.host}/gone: there is no such repository`,
  );
  t.equal(
    await failure(`${base}/echo`),
    `cannot read http://${server.host}/echo: The requested URL returned error: 500`,
  );
  t.match(await failure(`${base}/moved`), /it redirects elsewhere/);
});

t.test("HTTPS with a private CA, directly and through a proxy", withGit, async (t) => {
  const { server, url, first } = await start(t, { a: "1" }, { tls: privateTls() });
  const trusting = loopbackAccess({ caCertificates: [privateTls().ca] });
  await t.rejects(resolveGitRef({ url }, access), /--registry-ca/);
  t.strictSame(await checkout({ url }, trusting), { commit: first, files: { a: "1" } });

  const plain = await start(t, { a: "2" });
  server.intercept = (req, res) =>
    res.writeHead(302, { location: `http://${plain.server.host}${req.url}` }).end();
  await t.rejects(resolveGitRef({ url }, trusting), /redirects from HTTPS to plain HTTP/);
  t.strictSame(plain.server.requests, []);
  server.intercept = undefined;

  const proxy = await startForwardProxy(t, server.host);
  setVariables(t, { HTTPS_PROXY: proxy.host, NO_PROXY: "127.0.0.0/8" });
  t.equal(await resolveGitRef({ url }, trusting), first);
  t.equal(await resolveGitRef({ url: "https://git.example.test/catalog.git" }, trusting), first);
  t.strictSame(proxy.requests, [{ method: "CONNECT", url: "git.example.test:443" }]);
});

t.test("a restriction keeps git from loopback unless a flag names the host", withGit, async (t) => {
  const { server, url, first } = await start(t, { a: "1" });
  const restricted = (namedHosts) => loopbackAccess({ restriction: { namedHosts } });
  await t.rejects(resolveGitRef({ url }, restricted([])), /loopback or link-local/);
  t.strictSame(server.requests, []);
  t.equal(await resolveGitRef({ url }, restricted([server.host])), first);
});

t.test("a dead server, a missing program and an abort each end with their cause", withGit, async (t) => {
  await t.rejects(
    resolveGitRef({ url: `http://127.0.0.1:${await freePort()}/a` }, access),
    /connection refused/,
  );

  const { server, url } = await start(t, { a: "1" });
  const stop = new AbortController();
  const hungUp = new Promise((resolve) => {
    server.intercept = (_req, res) => {
      res.on("close", resolve);
      stop.abort(new Error("no longer wanted"));
    };
  });
  await t.rejects(checkout({ url }, access, { signal: stop.signal }), /no longer wanted/);
  await hungUp;

  setVariables(t, { PATH: scratch() });
  await t.rejects(checkout({ url }), /need the git program/);
});

import { gunzipSync } from "node:zlib";
import t from "tap";
import { CATALOG } from "../support/api.ts";
import {
  applyCatalog,
  catalogFolders,
  catalogPath,
  documentsIn,
  folderSource,
  packageOf,
} from "../support/catalogs.ts";
import { startInProcess } from "../support/chandler.ts";

const folders = catalogFolders();
const { api, stop } = await startInProcess({ sourceRoot: folders.root });
t.teardown(stop);

const picture = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0xff]);
const iconOf = (mediatype) => ({ icon: { mediatype, base64data: picture.toString("base64") } });
const documents = [
  { schema: "example.notes", text: "é".repeat(200_000), b: 1, a: [null] },
  ...packageOf("a/b", ["1.0.0", "1.1.0"], iconOf("image/png")),
  ...packageOf("page", ["1.0.0"], iconOf("text/html\r\nx: y")),
  ...packageOf("plain", ["1.0.0"]),
];
folders.write("c/catalog.json", documents);
const { status } = await applyCatalog(api, "c", { source: folderSource("c") });
const get = (path, headers) => api.request("GET", path, { headers });

for (const base of [catalogPath("c"), `${new URL(status.urls.base).pathname}/api/v1`]) {
  t.test(base, async (t) => {
    const all = await get(`${base}/all`);
    const size = all.bytes.length;
    const modified = new Date(status.lastUnpacked).toUTCString();
    t.same(documentsIn(all.body), JSON.parse(JSON.stringify(documents)));
    t.match(all.body, /^\{"a":\[null\],"b":1,"schema"/, "compact, with sorted keys");
    const headers = {
      "content-type": "application/jsonl",
      "content-length": `${size}`,
      "last-modified": modified,
    };
    t.has(all.headers, headers);
    t.has(await api.request("HEAD", `${base}/all`), { status: 200, headers, body: "" });
    t.equal((await api.request("POST", `${base}/all`, { body: {} })).status, 405);

    t.has(await get(`${base}/all`, { "if-modified-since": modified }), { status: 304, body: "" });
    t.equal(
      (await get(`${base}/all`, { "if-modified-since": new Date(Date.parse(modified) - 1000).toUTCString() }))
        .status,
      200,
    );

    const gzip = { "accept-encoding": "gzip" };
    t.ok(gunzipSync((await get(`${base}/all`, gzip)).bytes).equals(all.bytes));
    t.equal(
      (await get(`${base}/metas?name=plain`, gzip)).headers["content-encoding"],
      undefined,
      "a small reply is left as it is",
    );

    for (const [range, start, end] of [
      ["3-9", 3, 10],
      ["100-", 100, size],
      ["-7", size - 7, size],
      ["5-9999999", 5, size],
    ]) {
      const part = await get(`${base}/all`, { range: `bytes=${range}`, ...gzip });
      t.same([part.status, part.headers["content-range"]], [206, `bytes ${start}-${end - 1}/${size}`]);
      t.ok(part.bytes.equals(all.bytes.subarray(start, end)), range);
    }
    t.equal((await get(`${base}/all`, { range: `bytes=${size}-` })).status, 416);
    t.equal(
      (await get(`${base}/all`, { range: "bytes=0-1", "if-range": new Date(0).toUTCString() })).status,
      200,
    );

    for (const [query, names] of Object.entries({
      "schema=olm.package": ["a/b", "page", "plain"],
      "package=a%2Fb": ["stable", "a/b.v1.0.0", "a/b.v1.1.0"],
      "schema=olm.channel&package=plain&name=stable": ["stable"],
      "name=none": [],
    }))
      t.same(
        documentsIn(await api.get(`${base}/metas?${query}`)).map(({ name }) => name),
        names,
        query,
      );
    const channels = await api.get(`${base}/metas?schema=olm.channel`);
    t.equal(
      (await get(`${base}/metas?schema=olm.channel`, { range: "bytes=20-300" })).body,
      channels.slice(20, 301),
      "a range across documents",
    );
    t.equal((await get(`${base}/metas?version=1`)).status, 400);
    t.equal((await get(`${base.replace(/\/c(?=\/|$)/, "/none")}/all`)).status, 404);
    t.equal((await get(`${base.replace(/\/c(?=\/|$)/, "/Not_A_Name")}/all`)).status, 400);
  });
}

t.test("icons", async (t) => {
  const icon = (name) => get(`${CATALOG}/catalogpackages/${name}/icon`);
  const png = await icon("c:a~2Fb");
  t.same([png.headers["content-type"], png.bytes], ["image/png", picture]);
  t.equal((await icon("c:page")).headers["content-type"], "application/octet-stream");
  for (const name of ["c:plain", "c:none", "none:plain", "c"]) t.equal((await icon(name)).status, 404, name);
});

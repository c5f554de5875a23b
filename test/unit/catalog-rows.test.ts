import t from "tap";
import { LoadedCatalog } from "../../registry/catalog/loaded-catalog.ts";

t.test("a read of the index that fails once is tried again", async (t) => {
  const faults = [new Error("EIO: i/o error, read")];
  const file = {
    read() {
      if (faults.length > 0) throw faults.pop();
      return Buffer.from('{"package":"a"}\n');
    },
  };
  const catalog = new LoadedCatalog("hub", [{ name: "a", blocks: { packages: [0, 16] } }], 0, { file });
  await t.rejects(catalog.rows("packages"), /EIO/);
  t.match(await catalog.rows("packages"), [{ name: "hub:a" }]);
});

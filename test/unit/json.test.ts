import t from "tap";
import { stringifySorted } from "../../lib/json/sorted.ts";

t.test("stringifySorted treats undefined as JSON.stringify does", async (t) => {
  t.equal(stringifySorted({ a: undefined }), "{}");
  t.equal(stringifySorted({ a: undefined, b: [undefined] }), '{"b":[null]}');
  t.equal(stringifySorted({ c: 1, b: [undefined, 2n], a: undefined }), '{"b":[null,2],"c":1}');
});

import t from "tap";
import { losesDigits } from "../../lib/json/integers.ts";
import { stringifySorted } from "../../lib/json/sorted.ts";

t.test("stringifySorted treats undefined as JSON.stringify does", async (t) => {
  t.equal(stringifySorted({ a: undefined }), "{}");
  t.equal(stringifySorted({ a: undefined, b: [undefined] }), '{"b":[null]}');
  t.equal(stringifySorted({ c: 1, b: [undefined, 2n], a: undefined }), '{"b":[null,2],"c":1}');
});

t.test("an integer loses digits when JSON would write it back as another", async (t) => {
  const kept = [0n, 2n ** 53n, -(10n ** 19n), 9223372036854776000n, 10n ** 21n, -125n * 10n ** 30n];
  const lost = [2n ** 53n + 1n, -(2n ** 53n) - 1n, 2n ** 62n, 2n ** 63n - 1n, 10n ** 21n + 1n, 10n ** 400n];
  t.same(
    [...kept, ...lost].filter((value) => losesDigits(value, ["id"])),
    lost,
  );
  const paths = [
    ["openAPIV3Schema", "items", "maximum"],
    ["openAPIV3Schema", "default"],
    ["values", "maximum"],
  ];
  t.same(
    paths.map((path) => losesDigits(2n ** 63n - 1n, path)),
    [false, true, true],
  );
});

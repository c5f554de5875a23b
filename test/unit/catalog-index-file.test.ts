import t from "tap";
import { encodeLines, readSeal, verifyIndex, writeIndex } from "../../artifacts/sources/fbc/index-file.ts";
import { BlockReader, DamagedBlockError } from "../../lib/files/blocks.ts";

async function isAccepted(bytes, version = "v1") {
  const file = new BlockReader(bytes);
  try {
    await verifyIndex(file, readSeal(file, version));
    return true;
  } catch (error) {
    if (error instanceof DamagedBlockError) return false;
    throw error;
  }
}

t.test("an index with any byte changed, cut off or added is not read", async (t) => {
  const parts = [];
  const only = {
    name: "é",
    providedAPIs: [],
    documents: [["olm.package", "", "é", 0, 40]],
    readSection: (section) => encodeLines([section]),
  };
  writeIndex({ version: "v1", packages: [only] }, (bytes) => parts.push(bytes));
  const whole = Buffer.concat(parts);
  t.ok(await isAccepted(whole));
  t.notOk(await isAccepted(whole, "v2"), "nor is one of another version");

  const damaged = [...whole.keys()].flatMap((at) => [
    whole.subarray(0, at),
    whole.map((byte, index) => (index === at ? byte ^ 0x80 : byte)),
  ]);
  const accepted = [];
  for (const bytes of [...damaged, Buffer.concat([whole, Buffer.alloc(1)]), Buffer.alloc(4096)])
    if (await isAccepted(bytes)) accepted.push(bytes);
  t.same(accepted, []);
});
